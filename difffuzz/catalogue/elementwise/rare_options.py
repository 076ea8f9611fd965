"""Options that one library alone has: those of NumPy's ufuncs, and `jax.lax`'s accuracy."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from difffuzz.generate.scope import Scope
from difffuzz.model.case import Case
from difffuzz.model.dtypes import COMPLEXES, INTEGERS, kind, numpy_dtype
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op, ResultDtype
from difffuzz.ops.options import Choices

CONVERSIONS = ("float64", "float32", "float16", *COMPLEXES, "int64", "int32", "int16", "uint64")
_WITH_ACCURACY = {
    f"jax.lax.{name}"
    for name in "cbrt cos exp exp2 expm1 log log1p rsqrt sin sqrt tan tanh".split()  # noqa: SIM905
}
_ONE_IN_SIX = st.sampled_from([False] * 5 + [True])


class WithRareOptions(Op):
    """It seldom draws its `choices`, as most of its APIs sit out a case that has one."""

    def cases(self, scope: Scope) -> st.SearchStrategy[Case]:
        @st.composite
        def perhaps_with_one(draw: st.DrawFn, case: Case) -> Case:
            if not draw(_ONE_IN_SIX):
                return case
            name = draw(st.sampled_from(list(self.choices)))
            values = draw(st.permutations(self.choices[name]))
            given = (replace(case, options={**case.options, name: x}) for x in values)
            return next((x for x in given if self.is_valid(x)), case)

        plain = Op.cases(replace(self, choices={}), scope)
        return plain.flatmap(perhaps_with_one) if self.choices else plain


def with_rare_options(api: Api, result_dtype: ResultDtype) -> Api:
    module, _, name = api.path.rpartition(".")
    if api.template or api.item is not None:
        return api
    if module == "numpy" and isinstance(getattr(np, name, None), np.ufunc):
        names = ["order"] if result_dtype is ResultDtype.BOOL else ["dtype", "order"]
        return replace(api, options={**api.options, **{each: each for each in names}})
    if api.path in _WITH_ACCURACY:
        highest = f"{api.path}(a, accuracy=jax.lax.AccuracyMode.HIGHEST)"
        return replace(api, template=f"{highest} if accuracy else {api.path}(a)")
    return api


def rare_choices(apis: Sequence[Api], dtypes: tuple[str, ...]) -> Choices:
    named = {name for api in apis for name in api.options}
    named |= {"accuracy" for api in apis if api.path in _WITH_ACCURACY}
    conversions = [each for each in CONVERSIONS if each in dtypes]
    choices: Choices = {"dtype": conversions, "order": ("F",), "accuracy": (True,)}
    return {name: values for name, values in choices.items() if name in named}


def converts_soundly(case: Case) -> bool:
    """Whether `dtype=` changes no more than the precision of the operands."""
    if (dtype := case.options.get("dtype")) is None:
        return True
    kinds = {kind(operand.dtype) for operand in case.operands}
    if dtype not in INTEGERS:
        return (dtype in COMPLEXES) == ("complex" in kinds)
    return kinds == {"integer"} and all(
        np.can_cast(numpy_dtype(array.dtype), str(dtype)) for array in case.arrays
    )
