"""How large a call of a user's function can be, and still be quick."""

from collections import defaultdict
from collections.abc import Hashable
from math import inf

from difffuzz.model.case import Case
from difffuzz.ops.api import Api

MAX_QUICK_ELEMENTS = 2**9  # in a call that no function is very slow on
MAX_SECONDS = 0.5
MAX_GROWTH = 64  # beyond the largest so far, as the time may grow faster than the size


class Pace:
    """An interpreted kernel may take a thousand times as long for a row as for an element of one.
    So calls are timed apart, by which of their axes is the longest."""

    def __init__(self) -> None:
        # By API and kind of call, the elements of the largest, and its seconds.
        self._largest = defaultdict[str, dict[Hashable, tuple[int, float]]](dict)
        self._quickest = inf  # what any call costs, whatever its size

    def record(self, api: Api, case: Case, seconds: float) -> None:
        self._quickest = min(self._quickest, seconds)
        elements, _ = self._largest[api.name].get(kind := _kind_of(case), (0, 0))
        if 2 * case.elements >= elements or seconds > MAX_SECONDS:
            self._largest[api.name][kind] = max(case.elements, 1), seconds

    def allows(self, api: Api, case: Case) -> bool:
        """A new kind of call is taken to be as slow as the slowest."""
        by_kind, kind = self._largest[api.name], _kind_of(case)
        known = [by_kind[kind]] if kind in by_kind else list(by_kind.values())
        largest = max((elements for elements, _ in known), default=0)
        each = max(
            ((seconds - self._quickest) / elements for elements, seconds in known), default=0
        )
        is_in_reach = case.elements <= max(MAX_GROWTH * largest, MAX_QUICK_ELEMENTS)
        return case.elements <= MAX_GROWTH or (is_in_reach and each * case.elements <= MAX_SECONDS)


def _kind_of(case: Case) -> Hashable:
    shapes = [operand.shape for operand in case.operands] or [()]
    shape = max(shapes, key=lambda x: max(x, default=0))
    longest = shape.index(max(shape)) - len(shape) if shape else 0
    axis = case.options.get("axis")
    is_along_it = isinstance(axis, int) and axis in (longest, longest + len(shape))
    return case.order, is_along_it or longest
