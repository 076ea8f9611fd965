"""The largest and the least, their places, and the tests of all or any."""

from collections.abc import Callable
from math import inf
from typing import Any

from difffuzz.catalogue.reductions.declare import (
    MAX_PAST_HALF,
    has_one_axis,
    has_one_axis_at_most,
    in_all,
    in_numpy,
    in_torch,
    of_some,
    reduction,
    without_nan,
)
from difffuzz.catalogue.reductions.operands import one_array, with_nans, with_zeros
from difffuzz.catalogue.reductions.selection import (
    WHERE,
    WHERE_AND_INITIAL,
    from_initial,
    has_sound_options,
    led_by,
    of_selected,
    selected,
    selecting,
    where_any_left,
    where_true,
)
from difffuzz.exact.number import NAN, Number, Unspecified
from difffuzz.exact.terms import count
from difffuzz.generate.drawing import MAX_LONG, MAX_VAST, arrays, perhaps_axes, perhaps_axis
from difffuzz.model.dtypes import ORDERED, REALS, Array
from difffuzz.ops.api import spelled
from difffuzz.ops.op import Accuracy, Op, ResultDtype

Choose = Callable[..., Any]  # `max` or `min`
EXTREME: dict[str, Any] = {
    "gather": where_any_left,
    "accuracy": Accuracy.EXACT,
    "dtypes": ORDERED,
    "result_dtype": ResultDtype.COMMON,
    "requires": has_sound_options,
}
PLACE: dict[str, Any] = {
    "gather": of_some,
    "accuracy": Accuracy.EXACT,
    "dtypes": ORDERED,
    "result_dtype": ResultDtype.WHOLE,
    "is_order_free": False,
}


def extreme(choose: Choose, numbers: Any) -> Any:
    return NAN if any(x.is_nan for x in numbers) else choose(numbers, key=lambda x: x.plain)


def first_extreme(choose: Choose, numbers: Any) -> Any:
    """All three libraries document that the first of several is taken, and NaN before all."""
    nans = (place for place, x in enumerate(numbers) if x.is_nan)
    return next(nans, choose(range(len(numbers)), key=lambda place: numbers[place].plain))


def extremes(choose: Choose) -> list[Op]:
    name = choose.__name__
    along_axis = f"torch.{name}(a, axis, keepdim=keepdims)"
    return [
        reduction(
            f"a{name}",
            from_initial(lambda numbers: extreme(choose, numbers)),
            in_torch(f"a{name}"),
            in_numpy(f"a{name}", WHERE_AND_INITIAL),
            in_numpy(name, WHERE_AND_INITIAL),
            spelled(
                f"torch.{name}(a) if axis is None else {along_axis}[0]",
                takes=lambda case: has_one_axis(case) or not case.options,
            ),
            spelled(f"{in_torch('aminmax')}.{name}", takes=has_one_axis_at_most),
            arguments=selecting(has_initial=True, has_identity=False),
            **EXTREME,
        ),
        reduction(
            f"arg{name}",
            lambda numbers: first_extreme(choose, numbers),
            *in_all(f"arg{name}"),
            spelled(f"jax.lax.arg{name}(a, axis % rank, ns.int64)", takes=has_one_axis),
            spelled(f"{along_axis}[1]", takes=has_one_axis),
            arguments=arrays(most=2 * MAX_LONG, axis=perhaps_axis),
            **PLACE,
        ),
    ]


def extremes_without_nan(choose: Choose) -> list[Op]:
    def value(numbers: Array, mask: Array | None = None, *, initial: float | None = None) -> Any:
        numbers = selected(numbers, mask)
        if initial is not None and all(x.is_nan for x in numbers):
            raise Unspecified("the docs promise both NaN and no less than `initial`")
        return choose(led_by(initial, without_nan(numbers)), key=lambda x: x.plain, default=NAN)

    def place(numbers: Any) -> int:
        places = [i for i, x in enumerate(numbers) if not x.is_nan]
        last_of_all = -choose(-inf, inf)
        if len(places) < len(numbers) and all(numbers[i].plain == last_of_all for i in places):
            raise Unspecified("nothing but NaN, or the infinity that NumPy documents in its place")
        return int(choose(places, key=lambda i: numbers[i].plain))

    name = choose.__name__
    drawn = selecting(has_initial=True, has_identity=False, most=MAX_PAST_HALF, fill=with_nans)
    return [
        reduction(
            f"nan{name}",
            value,
            in_numpy(f"nan{name}", WHERE_AND_INITIAL),
            arguments=drawn,
            **EXTREME,
        ),
        reduction(
            f"nanarg{name}",
            place,
            in_numpy(f"nanarg{name}"),
            arguments=one_array(with_nans, perhaps_axis, most=2 * MAX_LONG),
            **PLACE,
        ),
    ]


def is_true(x: Number) -> bool:
    return bool(x.plain)


def truth_test(test: Choose) -> Op:
    return reduction(
        test.__name__,
        of_selected(lambda numbers: test(map(is_true, numbers))),
        # torch documents that it gives uint8 for uint8.
        spelled(in_torch(test.__name__), takes=lambda case: case.dtype != "uint8"),
        in_numpy(test.__name__, WHERE),
        arguments=selecting(fill=with_zeros),
        gather=where_true,
        accuracy=Accuracy.EXACT,
        result_dtype=ResultDtype.BOOL,
    )


OPS = [
    *extremes(max),
    *extremes_without_nan(max),
    *extremes(min),
    *extremes_without_nan(min),
    reduction(
        "ptp",
        lambda numbers: extreme(max, numbers) - extreme(min, numbers),
        in_numpy("ptp"),
        **EXTREME | {"gather": of_some, "dtypes": REALS},
    ),
    truth_test(all),
    truth_test(any),
    reduction(
        "count_nonzero",
        lambda numbers: count(numbers, is_true),
        "torch.count_nonzero(a, dim=axis)",
        in_numpy("count_nonzero"),
        arguments=one_array(with_zeros, perhaps_axes, most=MAX_VAST),
        accuracy=Accuracy.EXACT,
        result_dtype=ResultDtype.WHOLE,
    ),
]
