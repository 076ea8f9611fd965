"""Order statistics of real inputs. They go by each input's plain value, and NaN comes last."""

from collections.abc import Sequence
from typing import Any

from difffuzz.exact.number import AnyOf, Moved, Number, Unspecified
from difffuzz.model.dtypes import Array


def key(x: Number) -> tuple[bool, Any]:
    return (True, 0) if x.is_nan else (False, x.plain)


def order(numbers: Array, *, descending: bool = False) -> list[int]:
    """The places of the numbers, sorted. Equal ones keep their order."""
    keys = list(map(key, numbers))
    return sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)


def ranked(numbers: Array, *ranks: int, descending: bool = False) -> list[Number]:
    """The numbers that sorting puts at these ranks."""
    places = order(numbers, descending=descending)
    chosen = [numbers[places[rank]] for rank in ranks]
    if any(isinstance(x, Moved) for x in numbers):
        starts = [_start(x) for x in numbers]
        if any(starts.count(_start(x)) > 1 for x in chosen):
            raise Unspecified("a derivative may go to any of several equal numbers")
    return chosen


def place_of(number: Number, numbers: Sequence[Number] | Array) -> AnyOf:
    return AnyOf([place for place, x in enumerate(numbers) if key(x) == key(number)])


def _start(x: Number) -> Any:
    return x.identity[0] if isinstance(x, Moved) else x.plain
