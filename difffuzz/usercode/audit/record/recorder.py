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
from difffuzz.usercode.audit.cropping import corners
from difffuzz.usercode.audit.record.capture import Unrecordable, arrays_in, held, library_of
from difffuzz.usercode.audit.records import Call, Ended, Held, Signature, Totals, Watchlist
from difffuzz.usercode.frames import innermost_of_users

FIRST_CALLS = 8  # of a kind are recorded, and then the 16th, the 32nd and so on
MAX_SHAPES = 32  # for one function and line. Further ones count as one kind
MAX_RECORDED_ELEMENTS = 2**22  # of an array that is recorded whole
# Past so many bytes, only the first call of each kind is recorded, and cropped to a small size.
MAX_BYTES, FEW_ELEMENTS = 2**29, 2**14
LARGE_ELEMENTS = 2**16  # a kind with such an array is recorded at every 16th power only
NO_OP = "it has no op"


class Function(NamedTuple):
    path: str  # in the catalogue
    signatures: Callable[[], Sequence[Signature]]
    is_reflected: bool = False  # as __rsub__ is


class _Kind:
    __slots__ = ("calls", "number", "path", "reason", "recorded")

    def __init__(self, number: int, path: str) -> None:
        self.number, self.path = number, path
        self.calls = self.recorded = 0
        self.reason = ""  # for which it cannot be recorded


class Recorder:
    def __init__(self, folder: Path) -> None:
        self.watchlist = Watchlist.load(folder)
        self.uncatalogued: Counter[str] = Counter()
        self._file = records.spool(folder).open("wb", buffering=0)
        self._process, self._lock = os.getpid(), threading.Lock()
        self._sites: dict[tuple[object, ...], dict[object, _Kind]] = {}
        self._numbers = count()

    def call(
        self, function: Function, real: Callable[..., Any], args: Sequence[Any], kwargs: Any
    ) -> Any:
        """Makes the real call."""
        if not (frame := innermost_of_users(sys._getframe(2))):
            return real(*args, **kwargs)
        site = function.path, frame.f_code.co_filename, frame.f_lineno
        arrays = [*arrays_in(args), *arrays_in(kwargs.values())] if kwargs else [*arrays_in(args)]
        kind = self._kind(site, arrays)
        kind.calls += 1
        if (kind.calls > FIRST_CALLS and kind.calls & (kind.calls - 1)) or kind.reason:
            return real(*args, **kwargs)
        try:
            given = args[::-1] if function.is_reflected else args
            call = self._recorded(function, kind, site, arrays, given, kwargs)
        except Unrecordable as reason:
            kind.reason, call = str(reason), None
        if not call:
            return real(*args, **kwargs)
        try:
            result = real(*args, **kwargs)
        except BaseException:
            self._write(Ended(call.number, {}, raised=True))
            raise
        out = kwargs.get("out")
        results = {} if call.is_cropped else _results(result if out is None else out)
        self._write(Ended(call.number, results))
        return result

    def close(self) -> None:
        totals = Totals(unrecorded={(path, NO_OP): n for path, n in self.uncatalogued.items()})
        for kind in (kind for kinds in list(self._sites.values()) for kind in list(kinds.values())):
            if kind.reason and not kind.recorded:
                key = kind.path, kind.reason
                totals.unrecorded[key] = totals.unrecorded.get(key, 0) + kind.calls
            else:
                totals.by_kind[kind.number] = kind.calls
        self._write(totals)
        self._file.close()

    def _kind(self, site: tuple[str, str, int], arrays: Sequence[Any]) -> _Kind:
        kinds = self._sites.setdefault(site, {})
        try:
            key: object = tuple(
                [(type(x), x.shape, x.dtype, getattr(x, "is_sparse", 0)) for x in arrays]
            )
        except RuntimeError:  # a nested tensor has no shape
            key = None
        key = key if key in kinds or len(kinds) < MAX_SHAPES else None
        if key not in kinds:
            kinds[key] = _Kind(next(self._numbers), site[0])
        return kinds[key]

    def _recorded(
        self,
        function: Function,
        kind: _Kind,
        site: tuple[str, str, int],
        arrays: Sequence[Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> Call | None:
        if self._file.closed or os.getpid() != self._process:
            return None
        try:
            largest = max((prod(x.shape) for x in arrays), default=0)
        except RuntimeError as error:
            raise Unrecordable("its arrays cannot be read") from error
        is_full = self._file.tell() > MAX_BYTES
        is_due = kind.calls.bit_count() == 1 and kind.calls.bit_length() % 4 == 1
        if (is_full and kind.recorded) or (largest > LARGE_ELEMENTS and not is_due):
            return None
        most = FEW_ELEMENTS if is_full else MAX_RECORDED_ELEMENTS
        parts = _cropped(arrays, most) if largest > most else {}

        def hold(item: Any) -> Any:
            if type(item) in (list, tuple) and parts:
                return tuple(map(hold, item))
            return held(parts.get(id(item), item))

        call = Call(
            next(self._numbers),
            kind.number,
            kind.recorded,
            function.path,
            _backend(function.path, arrays),
            *site[1:],
            tuple(map(hold, args)),
            {name: hold(item) for name, item in kwargs.items()},
            function.signatures(),
            is_cropped=bool(parts),
        )
        kind.recorded += 1
        self._write(call)
        return call

    def _write(self, record: object) -> None:
        with self._lock:
            if not self._file.closed and os.getpid() == self._process:
                self._file.write(pickle.dumps(record))


def _cropped(arrays: Sequence[Any], most: int) -> dict[int, Any]:
    """By the identity of the whole."""
    try:
        pairs = zip(arrays, corners([tuple(x.shape) for x in arrays], most), strict=True)
        return {id(array): array[corner] for array, corner in pairs}
    except Exception as error:
        raise Unrecordable("a sparse array is too large") from error


def _backend(path: str, arrays: Sequence[Any]) -> str:
    library = path.partition(".")[0].replace("scipy", "numpy")
    devices = (str(getattr(array, "device", "")) for array in arrays)
    return (
        f"{library}:cuda" if library != "numpy" and any("cuda" in x for x in devices) else library
    )


def _results(result: Any) -> dict[int | str | None, Held]:
    if isinstance(result, tuple | list):
        fields = getattr(result, "_fields", None) or getattr(result, "__match_args__", ())
        items: list[tuple[Any, Any]] = [*enumerate(result), *zip(fields, result, strict=False)]
    else:
        items = [(None, result)]
    try:
        return {
            key: held(item)
            for key, item in items[:8]
            if library_of(item) and prod(item.shape) <= MAX_RECORDED_ELEMENTS
        }
    except (Unrecordable, RuntimeError):
        return {}
