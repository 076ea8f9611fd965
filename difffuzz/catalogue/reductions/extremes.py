"""The largest and the least, their places, and the tests of all or any."""

from collections.abc import Callable
from typing import Any

from difffuzz.catalogue.elementwise import logic
from difffuzz.catalogue.reductions.declare import in_all, in_numpy, of_some, reduction
from difffuzz.exact.number import NAN, Number
from difffuzz.exact.terms import count
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_LONG, Drawing, arrays, drawing, perhaps_axis
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FLOATS, ORDERED, REALS, Array
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.op import Accuracy, Op, ResultDtype

Choose = Callable[..., Any]  # `max` or `min`
EXTREME: dict[str, Any] = {
    "gather": of_some,
    "accuracy": Accuracy.EXACT,
    "result_dtype": ResultDtype.COMMON,
}
TEST: dict[str, Any] = {"accuracy": Accuracy.EXACT, "result_dtype": ResultDtype.BOOL}
isclose: Any = next(op.formula for op in logic.OPS if op.name == "isclose")


def extreme(choose: Choose, numbers: Any) -> Any:
    return NAN if any(x.is_nan for x in numbers) else choose(numbers, key=lambda x: x.plain)


def first_extreme(choose: Choose, numbers: Any) -> Any:
    """All three libraries document that the first of several is taken, and NaN before all."""
    nans = (place for place, x in enumerate(numbers) if x.is_nan)
    return next(nans, choose(range(len(numbers)), key=lambda place: numbers[place].plain))


def has_one_axis(case: Case) -> bool:
    return isinstance(case.options.get("axis"), int)


def extremes(choose: Choose) -> list[Op]:
    name = choose.__name__
    values = f"torch.{name}(a) if axis is None else torch.{name}(a, axis, keepdim=keepdims)[0]"
    return [
        reduction(
            f"a{name}",
            lambda numbers: extreme(choose, numbers),
            *in_all(f"a{name}"),
            in_numpy(name),
            spelled(values, takes=lambda case: has_one_axis(case) or not case.options),
            dtypes=ORDERED,
            **EXTREME,
        ),
        reduction(
            f"nan{name}",
            lambda numbers: extreme(choose, [x for x in numbers if not x.is_nan] or [NAN]),
            in_numpy(f"nan{name}"),
            dtypes=FLOATS,
            **EXTREME,
        ),
        reduction(
            f"arg{name}",
            lambda numbers: first_extreme(choose, numbers),
            *in_all(f"arg{name}"),
            spelled(f"jax.lax.arg{name}(a, axis % rank, ns.int64)", takes=has_one_axis),
            arguments=arrays(most=2 * MAX_LONG, axis=perhaps_axis),
            dtypes=ORDERED,
            is_order_free=False,
            **EXTREME | {"result_dtype": ResultDtype.WHOLE},
        ),
    ]


def is_true(x: Number) -> bool:
    return bool(x.plain)


def truth_test(test: Choose) -> Op:
    in_torch, in_others = in_all(test.__name__)
    # torch documents that it gives uint8 for uint8.
    apis = (spelled(in_torch, takes=lambda case: case.dtype != "uint8"), in_others)
    return reduction(test.__name__, lambda numbers: test(map(is_true, numbers)), *apis, **TEST)


@drawing
def nearly_equal(d: Drawing) -> Drawn:
    first = d.array(d.shape(most=MAX_LONG))
    values = first.values.copy()
    if values.size and d.pick(True, True, False):
        place = d.integer(0, values.size - 1)
        nearby = d.holding(values.item(place) * (1 + d.pick(1e-6, 1e-4)))
        values.flat[place] = (nearby if d.flip() else d.array(())).values
    return [first, first.with_values(values)], {}


def every_pair(a: Array, b: Array) -> gathers.Gathered:
    gathers.need(a.shape == b.shape, "the shapes differ")
    return gathers.reductions(a, b)


def allclose(a: Array, b: Array, *, equal_nan: bool = False) -> bool:
    return all(isclose(x, y, equal_nan=equal_nan) for x, y in zip(a, b, strict=True))


COMPARISON: dict[str, Any] = {"arguments": nearly_equal, "gather": every_pair, **TEST}

OPS = [
    *extremes(max),
    *extremes(min),
    reduction(
        "ptp",
        lambda numbers: extreme(max, numbers) - extreme(min, numbers),
        in_numpy("ptp"),
        dtypes=REALS,
        **EXTREME,
    ),
    truth_test(all),
    truth_test(any),
    reduction(
        "count_nonzero",
        lambda numbers: count(numbers, is_true),
        "torch.count_nonzero(a, dim=axis)",
        in_numpy("count_nonzero"),
        accuracy=Accuracy.EXACT,
        result_dtype=ResultDtype.WHOLE,
    ),
    reduction(
        "array_equal",
        lambda a, b: all(x.plain == y.plain for x, y in zip(a, b, strict=True)),
        "torch.equal",
        "xp.array_equal",
        choices={},
        **COMPARISON,
    ),
    reduction(
        "allclose",
        allclose,
        "torch.allclose(a, b, equal_nan=equal_nan)",
        "xp.allclose(a, b, equal_nan=equal_nan)",
        choices={"equal_nan": (True,)},
        dtypes=FLOATS,
        **COMPARISON,
    ),
]
