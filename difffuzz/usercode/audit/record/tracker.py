"""Following each NaN and inf from the call that made it, to see whether it comes to matter.

An array that is not finite carries its origins, and passes them on to results that are not finite
either. They are reported when it reaches a sink, such as the loss. So one that is masked away
raises nothing. An infinity that the program wrote itself has no origin.
"""

import re
import sys
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import prod
from typing import Any

from difffuzz.usercode.audit.record.callers import Whereabouts, paused
from difffuzz.usercode.audit.record.capture import Call, Unrecordable, library_of
from difffuzz.usercode.audit.record.finiteness import (
    MINUS_INFINITY,
    NAN,
    PLUS_INFINITY,
    has_a_masked_row,
    has_floats,
    memory_of,
    state_of,
)
from difffuzz.usercode.audit.record.journal import Journal
from difffuzz.usercode.audit.records import OriginKind, Phase, Place, RecordedOrigin

MAX_ORIGINS = 8  # that one array carries
MAX_NUMBERS = 256  # NumPy's scalars that are followed at once. They cannot be held weakly
_OWN_REFERENCES = 3  # to one of those: the list's, the loop's and the call's
MAX_CAPTURED_ELEMENTS = 2**26  # of the call at an origin
_LOGARITHMS = ("log", "log2", "log10", "log1p")
_MAKES_AN_ARRAY = re.compile("array|tensor|matrix|full|load|from|empty")
LOSS, PARAMETER, SHOWN = "the loss", "a parameter", "a number that the program read"
TESTED, LEFT = "a value that the program tested for it", "a result that was left at the end"


@dataclass(eq=False)
class Origin:
    api: str
    place: Place
    module: str
    kind: OriginKind
    dtype: str
    is_nan: bool
    calls: Sequence[Call]
    phase: Phase = "forward"
    largest_gradient: float = 1
    backward_passes: int = 0
    is_expected: bool = False  # as a scaled gradient's overflow is, whose step is skipped
    time: int = field(default_factory=time.time_ns)

    @property
    def site(self) -> tuple[str, int]:
        return self.place.file, self.place.line

    @property
    def may_be_a_mask(self) -> bool:
        """As the log of 0 is, or a mask that is negated."""
        is_a_log = self.phase == "forward" and self.api.rpartition(".")[2] in _LOGARITHMS
        return not self.is_nan and (is_a_log or self.kind == "met an infinity")


Origins = tuple[Origin, ...]


@dataclass
class _Mark:
    """On the memory of an array that is not finite."""

    origins: Origins
    is_nan: bool
    is_read: bool = False  # by a call that gave floats, which answer for it from then on


class Tracker:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.is_child = False  # of the program's process
        self.backward_passes = 0
        self.marks: dict[int, _Mark] = {}  # by the `id` of the memory
        self._numbers: deque[Any] = deque(maxlen=MAX_NUMBERS)
        self._tested: dict[tuple[str, int], _Mark] = {}
        self._reported: set[tuple[str, int]] = set()
        # An array can leave NumPy, or enter it, unseen. Its origins are taken to be the latest.
        self._latest: dict[bool, Origins] = {}  # by whether it is a NaN

    def follow(
        self, call: Call, results: Sequence[Any], whereabouts: Callable[[], Whereabouts]
    ) -> Origins:
        """Of a call that has been made. It gives the origins that were passed on."""
        nonfinite = [(x, state) for x in results if (state := state_of(x))]
        if not nonfinite:
            if self.marks and any(map(has_floats, results)):
                self.note_read(call.arrays)
            return ()
        result, state = max(nonfinite, key=lambda each: each[1])
        origins = self._origins_for(call, result, state, whereabouts)
        self.note_read(call.arrays)
        for result, state in nonfinite:
            self.mark(result, origins, state)
        return origins

    def origins_of(self, arrays: Iterable[Any]) -> Origins:
        """Only for arrays that are not finite: a mark may be stale, or meant for another view."""
        return merged(mark.origins for x in arrays if (mark := self._mark_on(x)))

    def causes_among(self, arrays: Iterable[Any]) -> Origins:
        """Beside a NaN, an infinity adds nothing. Nor does a mask, beside any other cause."""
        states = [(x, state) for x in arrays if (state := state_of(x))]
        has_nan = any(state == NAN for _, state in states)
        origins = self.origins_of(x for x, state in states if state == NAN or not has_nan)
        return origins if has_nan else tuple(x for x in origins if not x.may_be_a_mask) or origins

    def mark(self, array: Any, origins: Origins, state: int) -> None:
        key = id(memory := memory_of(array))
        if not origins:
            self.marks.pop(key, None)
            return
        is_data = origins[0].kind == "given" and state == NAN and self._latest.get(True)
        if library_of(array) == "numpy" and not is_data:  # which may lack values on purpose
            self._latest[state == NAN] = origins
        if key not in self.marks and type(memory).__weakrefoffset__:
            weakref.finalize(memory, self.marks.pop, key, None).atexit = False
        elif key not in self.marks:
            if len(self._numbers) == MAX_NUMBERS:
                self.marks.pop(id(self._numbers[0]), None)
            self._numbers.append(memory)
        self.marks[key] = _Mark(origins, state == NAN)

    def copy_mark(self, array: Any, copy: Any) -> None:
        """The copy answers for it from then on."""
        if (mark := self._mark_on(array)) and (state := state_of(copy)):
            self.mark(copy, mark.origins, state)
            mark.is_read = True

    def note_read(self, arrays: Iterable[Any]) -> None:
        for mark in filter(None, map(self._mark_on, arrays)):
            mark.is_read = True

    def note_tested(self, arrays: Iterable[Any]) -> None:
        """By `isnan` or the like. That matters unless the program goes on to deal with it."""
        for mark in filter(None, map(self._mark_on, arrays)):
            earlier = self._tested.get(mark.origins[0].site)
            if not earlier or earlier.is_read:
                self._tested[mark.origins[0].site] = mark

    def hand_over(self, array: Any) -> None:
        """To NumPy."""
        if (mark := self._mark_on(array)) and state_of(array):
            self._latest[mark.is_nan], mark.is_read = mark.origins, True

    def reach(self, sink: str, array: Any) -> None:
        """A whole array may hold a mask or missing values, which no single number should."""
        if not (self.marks or self._latest) or not (state := state_of(array)):
            return
        origins = self.origins_of([array]) or self._latest.get(True, ()) * (state == NAN)
        if sink != LOSS and prod(array.shape) > 1:
            origins = _suspect(origins, is_nan=state == NAN, counts_given=sink == PARAMETER)
        self._report(origins, sink)

    def is_reported(self, origin: Origin) -> bool:
        return origin.site in self._reported

    def close(self, *, has_failed: bool) -> None:
        """A program that fails may have met any of them."""
        for number in self._numbers:
            if sys.getrefcount(number) <= _OWN_REFERENCES:
                self.marks.pop(id(number), None)
        for sink, marks in ((TESTED, self._tested.values()), (LEFT, self.marks.values())):
            for mark in list(marks):
                if has_failed or not mark.is_read:
                    self._report(_suspect(mark.origins, is_nan=mark.is_nan), sink)

    def _mark_on(self, array: Any) -> _Mark | None:
        try:
            return self.marks.get(id(memory_of(array))) if self.marks else None
        except RuntimeError:  # it has no memory of its own, and so was never marked
            return None

    def _origins_for(
        self, call: Call, result: Any, state: int, whereabouts: Callable[[], Whereabouts]
    ) -> Origins:
        numbers = [x for x in (*call.args, *call.kwargs.values()) if type(x) is float]
        inputs = [(x, own) for x in (*call.arrays, *numbers) if (own := state_of(x))]
        inherited = self.causes_among(x for x, _ in inputs if type(x) is not float)

        def new(kind: OriginKind) -> Origins:
            dtype = str(result.dtype).removeprefix("torch.")
            origin = Origin(call.path, *whereabouts(), kind, dtype, state == NAN, [call.frozen()])
            origin.backward_passes = self.backward_passes
            if self.is_child and kind != "given":
                self._report([origin], "")
            return (origin,)

        if any(own == NAN for _, own in inputs):
            # A Python number is a constant, unless a NaN has been read out of an array.
            is_number = all(type(x) is float for x, own in inputs if own == NAN)
            latest = [x for x in self._latest.get(True, ()) if self.is_reported(x) or not is_number]
            return inherited or tuple(latest) or new("given")
        if not inputs:
            if call.arrays or not _MAKES_AN_ARRAY.search(call.path.rpartition(".")[2]):
                return new("computed")
            return new("given") if state == NAN else ()
        if state == NAN and any(has_a_masked_row(x) for x, own in inputs if own & MINUS_INFINITY):
            overflows = tuple(each for each in inherited if not each.may_be_a_mask)
            return overflows + new("masked row")
        if state == NAN:
            causes = tuple(each for each in inherited if each.kind != "met an infinity")
            return causes or self._latest.get(False, ()) or new("met an infinity")
        is_new = state & PLUS_INFINITY and not any(own & PLUS_INFINITY for _, own in inputs)
        if is_new and not inherited:
            return new("computed" if _is_own(result, inputs) else "met an infinity")
        return inherited

    def _report(self, origins: Iterable[Origin], sink: str) -> None:
        for origin in (x for x in origins if sink in (LOSS, PARAMETER) or not x.is_expected):
            key = origin.site if sink else (f"child {origin.site[0]}", origin.site[1])
            if key not in self._reported:
                self._reported.add(key)
                self._journal.write(_recorded(origin, sink))
                if sink and origin.kind != "given":
                    self._latest[True] = (origin,)


def merged(groups: Iterable[Origins]) -> Origins:
    """The earliest of each line."""
    by_site: dict[tuple[str, int], Origin] = {}
    for origin in sorted((x for group in groups for x in group), key=lambda each: each.time):
        by_site.setdefault(origin.site, origin)
    return tuple(by_site.values())[:MAX_ORIGINS]


def _suspect(origins: Origins, *, is_nan: bool, counts_given: bool = False) -> Origins:
    """Those that cannot be a mask, or values that the data lacks."""
    return tuple(
        each
        for each in origins
        if (is_nan or not each.may_be_a_mask) and (counts_given or each.kind != "given")
    )


def _is_own(result: Any, inputs: Sequence[tuple[Any, int]]) -> bool:
    """Whether it has an infinity in a place where no input has, as an overflow would."""
    alike = [x for x, _ in inputs if getattr(x, "shape", None) == result.shape]
    is_infinite = abs(result) == float("inf")
    for array in alike:
        is_infinite = is_infinite & (abs(array) != float("inf"))
    return len(alike) == len(inputs) and bool(is_infinite.any())


def _recorded(origin: Origin, sink: str) -> RecordedOrigin:
    calls = []
    for call in origin.calls:
        with paused(), suppress(Unrecordable):
            if sum(prod(x.shape) for x in call.arrays) <= MAX_CAPTURED_ELEMENTS:
                calls.append(call.literal())
    fields = {name: x for name, x in vars(origin).items() if name != "is_expected"}
    return RecordedOrigin(**{**fields, "calls": calls, "sink": sink})
