"""Counting a program's calls, and writing a sample of them down."""

import os
import pickle
import sys
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from difffuzz.usercode.audit import records
from difffuzz.usercode.audit.cropping import crop_slices
from difffuzz.usercode.audit.record.capture import Unrecordable, arrays_in, capture, library_of
from difffuzz.usercode.audit.records import (
    CapturedArray,
    HookList,
    RecordedCall,
    RecordedResult,
    Signature,
    Totals,
)
from difffuzz.usercode.frames import innermost_user_frame

FIRST_CALLS = 8  # of a group are recorded, and then the 16th, the 32nd and so on
MAX_SHAPES = 32  # for one function and line. Further ones count as one group
MAX_RECORDED_ELEMENTS = 2**22  # of an array that is recorded whole
# Past so many bytes, only the first call of each group is recorded, and cropped to a small size.
MAX_BYTES, MAX_ELEMENTS_WHEN_FULL = 2**29, 2**14
LARGE_ELEMENTS = 2**16  # a group with such an array is recorded at every 16th power only
NO_OP = "it has no op"


class HookedFunction(NamedTuple):
    path: str  # in the catalogue
    signatures: Callable[[], Sequence[Signature]]
    is_reflected: bool = False  # as __rsub__ is


class _CallGroup:
    """The calls of one function, from one line, with the same shapes and dtypes."""

    __slots__ = ("calls", "number", "path", "reason", "recorded")

    def __init__(self, number: int, path: str) -> None:
        self.number, self.path = number, path
        self.calls = self.recorded = 0
        self.reason = ""  # why it cannot be recorded, if it cannot


class Recorder:
    def __init__(self, folder: Path) -> None:
        self.hook_list = HookList.load(folder)
        self.uncatalogued: Counter[str] = Counter()
        self._file = records.calls_file(folder).open("wb", buffering=0)
        self._process, self._lock = os.getpid(), threading.Lock()
        self._sites: dict[tuple[object, ...], dict[object, _CallGroup]] = {}
        self._numbers = count()

    def call(
        self, function: HookedFunction, real: Callable[..., Any], args: Sequence[Any], kwargs: Any
    ) -> Any:
        """Make the real call and return its result. Count it, and record it if it is sampled."""
        if not (frame := innermost_user_frame(sys._getframe(2))):
            return real(*args, **kwargs)
        site = function.path, frame.f_code.co_filename, frame.f_lineno
        arrays = [*arrays_in(args), *arrays_in(kwargs.values())] if kwargs else [*arrays_in(args)]
        group = self._group_of(site, arrays)
        group.calls += 1
        if (group.calls > FIRST_CALLS and group.calls & (group.calls - 1)) or group.reason:
            return real(*args, **kwargs)
        try:
            given = args[::-1] if function.is_reflected else args
            call = self._record(function, group, site, arrays, given, kwargs)
        except Unrecordable as reason:
            group.reason, call = str(reason), None
        if not call:
            return real(*args, **kwargs)
        try:
            result = real(*args, **kwargs)
        except BaseException:
            self._write(RecordedResult(call.number, {}, raised=True))
            raise
        out = kwargs.get("out")
        results = {} if call.is_cropped else _results(result if out is None else out)
        self._write(RecordedResult(call.number, results))
        return result

    def close(self) -> None:
        totals = Totals(unrecorded={(path, NO_OP): n for path, n in self.uncatalogued.items()})
        for group in (
            group for groups in list(self._sites.values()) for group in list(groups.values())
        ):
            if group.reason and not group.recorded:
                key = group.path, group.reason
                totals.unrecorded[key] = totals.unrecorded.get(key, 0) + group.calls
            else:
                totals.by_group[group.number] = group.calls
        self._write(totals)
        self._file.close()

    def _group_of(self, site: tuple[str, str, int], arrays: Sequence[Any]) -> _CallGroup:
        groups = self._sites.setdefault(site, {})
        try:
            key: object = tuple(
                [(type(x), x.shape, x.dtype, getattr(x, "is_sparse", 0)) for x in arrays]
            )
        except RuntimeError:  # a nested tensor has no shape
            key = None
        key = key if key in groups or len(groups) < MAX_SHAPES else None
        if key not in groups:
            groups[key] = _CallGroup(next(self._numbers), site[0])
        return groups[key]

    def _record(
        self,
        function: HookedFunction,
        group: _CallGroup,
        site: tuple[str, str, int],
        arrays: Sequence[Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> RecordedCall | None:
        if self._file.closed or os.getpid() != self._process:
            return None
        try:
            largest = max((prod(x.shape) for x in arrays), default=0)
        except RuntimeError as error:
            raise Unrecordable("its arrays cannot be read") from error
        is_full = self._file.tell() > MAX_BYTES
        is_due = group.calls.bit_count() == 1 and group.calls.bit_length() % 4 == 1
        if (is_full and group.recorded) or (largest > LARGE_ELEMENTS and not is_due):
            return None
        max_elements = MAX_ELEMENTS_WHEN_FULL if is_full else MAX_RECORDED_ELEMENTS
        parts = _cropped(arrays, max_elements) if largest > max_elements else {}

        def capture_cropped(item: Any) -> Any:
            if type(item) in (list, tuple) and parts:
                return tuple(map(capture_cropped, item))
            return capture(parts.get(id(item), item))

        call = RecordedCall(
            next(self._numbers),
            group.number,
            group.recorded,
            function.path,
            _backend(function.path, arrays),
            *site[1:],
            tuple(map(capture_cropped, args)),
            {name: capture_cropped(item) for name, item in kwargs.items()},
            function.signatures(),
            is_cropped=bool(parts),
        )
        group.recorded += 1
        self._write(call)
        return call

    def _write(self, record: object) -> None:
        with self._lock:
            if not self._file.closed and os.getpid() == self._process:
                self._file.write(pickle.dumps(record))


def _cropped(arrays: Sequence[Any], max_elements: int) -> dict[int, Any]:
    """Each cropped array, by the `id` of the whole one."""
    try:
        pairs = zip(
            arrays, crop_slices([tuple(x.shape) for x in arrays], max_elements), strict=True
        )
        return {id(array): array[slices] for array, slices in pairs}
    except Exception as error:
        raise Unrecordable("a sparse array is too large") from error


def _backend(path: str, arrays: Sequence[Any]) -> str:
    library = path.partition(".")[0].replace("scipy", "numpy")
    devices = (str(getattr(array, "device", "")) for array in arrays)
    return (
        f"{library}:cuda" if library != "numpy" and any("cuda" in x for x in devices) else library
    )


def _results(result: Any) -> dict[int | str | None, CapturedArray]:
    if isinstance(result, tuple | list):
        fields = getattr(result, "_fields", None) or getattr(result, "__match_args__", ())
        items: list[tuple[Any, Any]] = [*enumerate(result), *zip(fields, result, strict=False)]
    else:
        items = [(None, result)]
    try:
        return {
            key: capture(item)
            for key, item in items[:8]
            if library_of(item) and prod(item.shape) <= MAX_RECORDED_ELEMENTS
        }
    except (Unrecordable, RuntimeError):
        return {}
