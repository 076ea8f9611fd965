"""Ops that each hold several related routines. The option `function` says which a case is for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from inspect import Parameter, Signature
from typing import Any

import numpy as np
from flint import acb, ctx

from difffuzz.catalogue.special_arrays.spans import Span
from difffuzz.exact.deadline import with_deadline
from difffuzz.exact.number import Number, Unspecified
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import OPERAND_NAMES, Case, Dense
from difffuzz.model.dtypes import COMPLEXES, FULL_FLOATS, Array, Shape, cast, component, kind
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Accuracy, Op, ResultDtype
from difffuzz.ops.options import Choices, options_for
from difffuzz.oracles.reference import Reference

FAMILY = "special"
MOST = 8  # elements of an operand, as each takes about a millisecond
RANKS = (1, 1, 1, 2, 2, 3, 0)
LIST_PRECISION = 512


@dataclass(frozen=True)
class Routine:
    """One function of `scipy.special`.

    Its formula gets an element's index along `axes`, then a ball or an int for each span, and the
    options for which it has keywords. Of several results it gives a tuple, or takes `item`.
    It gives None where there is no right value.
    """

    name: str
    formula: Callable[..., Any]
    spans: Sequence[Span] = ()
    _: KW_ONLY
    call: str = ""  # a template, with {} for its path, unless it takes just the operands
    results: int = 1
    needs: Choices = field(default_factory=dict)  # the options that it always gets
    may_take: Choices = field(default_factory=dict)
    agree: Callable[..., bool] = lambda: True  # whether these options go together
    axes: Callable[..., Shape] = lambda: ()  # of the options: its result's, before the operands'
    adjust: Callable[..., Sequence[Array]] | None = None  # makes drawn operands suit each other
    is_scalar: bool = False  # it takes no arrays, so the call loops over vectors
    takes_vectors: bool = False  # and no array of another rank
    in_float64: bool = False
    modules: tuple[str, ...] = ("scipy.special",)

    @property
    def required(self) -> Choices:
        return {**self.needs, **({"item": range(self.results)} if self.results > 1 else {})}

    def apis(self) -> list[Api]:
        operands = ", ".join(OPERAND_NAMES[: len(self.spans)])
        call = self.call or f"{{}}({operands})" + "[item]" * (self.results > 1)
        details: dict[str, Any] = {
            "implies": "function" if self.spans else "function dtype",
            "takes": lambda case: case.options["function"] == self.name,
            "functions": (self.name,),
        }
        paths = (f"{module}.{self.name}" for module in self.modules)
        return [api for x in paths for api in spelled(call.format(x), path=x, **details)]

    def draw(self, d: Drawing) -> Drawn:
        options = {name: d.pick(*values) for name, values in self.required.items()}
        options |= {name: d.pick(*values) for name, values in self.may_take.items() if d.flip()}
        options |= {"function": self.name} if self.spans else {"function": self.name, **_IN_FLOAT64}
        return self._operands(d) if self.spans else [], options

    def _operands(self, d: Drawing) -> list[Dense]:
        shape, rng = (d.integer(1, 3),) if self.is_scalar else d.shape(RANKS, MOST), d.rng()
        is_complex = kind(d.dtype) == "complex"
        is_alike = self.is_scalar or self.adjust or d.flip()
        shapes = [shape if is_alike else d.broadcastable(shape) for _ in self.spans]
        if self.takes_vectors:
            shapes = [(int(side),) for side in rng.choice([3, 3, 1], len(shapes))]
        arrays: Sequence[Array] = [
            span.draw(rng, own, is_complex=is_complex)
            for span, own in zip(self.spans, shapes, strict=True)
        ]
        arrays = self.adjust(*arrays) if self.adjust else arrays
        arrays = [np.array(x) for x in arrays]
        if not (is_complex or self.spans[-1].is_count) and rng.random() < 0.05:
            arrays[-1].flat[:1] = np.nan
        real = "float64" if self.in_float64 else component(d.dtype) if is_complex else d.dtype
        whole = "complex128" if self.in_float64 else d.dtype
        return [Dense(cast(x, whole if x.dtype.kind == "c" else real)) for x in arrays]

    def admits(self, case: Case) -> bool:
        operands, choices = case.operands, {**self.required, **self.may_take}
        options = {x: y for x, y in case.options.items() if x not in ("function", "dtype")}
        shapes, dtypes = {x.shape for x in operands}, {component(x.dtype) for x in operands}
        return (
            len(operands) == len(self.spans)
            and all(span.holds(x.values) for span, x in zip(self.spans, operands, strict=True))
            and (dtypes <= {"float64"} if self.in_float64 else len(dtypes) <= 1)
            and (not self.is_scalar or shapes == {(max(operands[0].size, 1),)})
            and (not self.takes_vectors or all(len(x) == 1 for x in shapes))
            and options.keys() >= self.required.keys()
            and all(value in choices.get(name, ()) for name, value in options.items())
            and self.agree(**options_for(self.agree, options))
        )

    def value(self, *numbers: Number, at: Shape, **options: Any) -> Any:
        if any(x.is_nan for x in numbers):
            raise Unspecified("the docs do not say what a NaN gives")
        inputs = (span.read(x) for span, x in zip(self.spans, numbers, strict=True))
        result = self.formula(*at, *inputs, **options_for(self.formula, options))
        result = result[options["item"]] if isinstance(result, tuple) else result
        if result is None:
            raise Unspecified("outside the function's domain")
        return result


_IN_FLOAT64 = {"dtype": "float64"}
Table = Mapping[str, Routine]


def each_of(call: str, operands: str = "a") -> str:
    """For a routine that takes no arrays. `call` names their elements x and y."""
    loop = "x in a" if operands == "a" else f"x, y in zip({operands})"
    return f"ns.stack([{call} for {loop}], axis=-1)"


def routines(name: str, *listed: Routine, dtypes: tuple[str, ...] = FULL_FLOATS) -> Op:
    """Of functions of arrays."""
    table = {each.name: each for each in listed}
    guarded = with_deadline(lambda *x, function, **rest: table[function].value(*x, **rest))
    has_complex = any(span.may_be_complex for each in listed for span in each.spans)
    return _op(
        name,
        table,
        formula=_with_options(table, lambda at, *x, **options: guarded(*x, at=at, **options)),
        accuracy=Accuracy.FUNCTION,
        dtypes=dtypes + COMPLEXES * has_complex,
        choices={"function": tuple(table)},
    )


def lists(name: str, *listed: Routine) -> Op:
    """Of functions of options alone. Each formula gives the whole result, as lists of balls."""
    table = {each.name: each for each in listed}

    def reference(*, function: str, **options: Any) -> Array | None:
        formula = table[function].formula
        with ctx.workprec(LIST_PRECISION):
            balls = np.array(formula(**options_for(formula, options)), object)
        numbers = np.vectorize(lambda x: complex(acb(x)), otypes=[complex])(balls)
        if not np.isfinite(numbers).all():
            return None
        return np.asarray(numbers if numbers.imag.any() else numbers.real)

    return _op(
        name,
        table,
        oracles=[Reference(_with_options(table, reference))],
        dtypes=("float64",),
        choices={"function": tuple(table), "dtype": ("float64",)},
    )


def _op(name: str, table: Table, **details: Any) -> Op:
    return Op(
        name,
        FAMILY,
        drawing(lambda d: table[d.pick(*d.scope.among(table))].draw(d)),
        _with_options(table, partial(_gather, table)),
        spellings=[each.apis() for each in table.values()],
        result_dtype=ResultDtype.UNRULED,
        requires=lambda case: table[str(case.options["function"])].admits(case),
        differentiable=False,
        is_structured=True,
        **details,
    )


def _gather(table: Table, *operands: Array, function: str, **options: Any) -> Gathered:
    routine = table[function]
    need(len(operands) == len(routine.spans), "it takes another number of operands")
    axes = routine.axes(**options_for(routine.axes, options))
    need(all(0 <= side <= 1000 for side in axes), "an order is out of range")
    shape = (*axes, *np.broadcast_shapes(*(x.shape for x in operands)))
    pieces = [np.broadcast_to(x, shape) for x in operands]
    return Gathered(shape, pieces, lambda at: (tuple(map(int, at[: len(axes)])),))


def _with_options(table: Table, function: Any) -> Any:
    """An op's options are read from a signature. These are all that its routines have."""
    options = {
        x: y for each in table.values() for x, y in (*each.required.items(), *each.may_take.items())
    }
    function.__signature__ = Signature(
        [
            Parameter("operands", Parameter.VAR_POSITIONAL),
            Parameter("function", Parameter.KEYWORD_ONLY),
            *(
                Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=type(values[0]))
                for name, values in options.items()
            ),
        ]
    )
    return function
