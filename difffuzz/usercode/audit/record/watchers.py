"""All that watches one process's calls."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from types import FrameType
from typing import Any

from difffuzz.usercode.audit.record.callers import THREAD, Whereabouts, call_from, paused, place_of
from difffuzz.usercode.audit.record.capture import Call, arrays_in, library_of, untraced
from difffuzz.usercode.audit.record.custom_functions import CustomFunctions
from difffuzz.usercode.audit.record.journal import Journal
from difffuzz.usercode.audit.record.recorder import HookedFunction, Recorder
from difffuzz.usercode.audit.record.tracker import Tracker
from difffuzz.usercode.audit.records import HookList, Place, own_failure


class Watchers:
    def __init__(self, folder: Path) -> None:
        self.folder, self.journal = folder, Journal(folder)
        self.recorder, self.tracker = Recorder(self.journal), Tracker(self.journal)
        self.custom_functions = CustomFunctions(self.journal, self.recorder)
        self.miscompiled: set[tuple[str, Place]] = set()  # each is reported once
        # Set once their libraries are imported.
        self.is_compiling: Callable[[], bool] = bool
        self.is_staging: Callable[[], bool] = bool
        self.torch_mode: Any = None

    @cached_property
    def hook_list(self) -> HookList:
        return HookList.load(self.folder)

    def call(
        self,
        frame: FrameType,
        function: HookedFunction,
        real: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Any,
    ) -> Any:
        """Make a call that this frame asks of NumPy, SciPy or JAX, and return its result."""
        make = partial(call_from, frame, real, args, kwargs)
        is_jax = function.path.startswith("jax.")
        if THREAD.is_paused or not (place := place_of(frame)):
            return make()
        call = Call(function.path, function.callee, args, kwargs)
        if is_jax and (self.is_staging() or any(untraced(x)[0] is None for x in call.arrays)):
            return make()  # it is judged later, step by step
        if not function.signatures:
            result = make()
            if not is_jax and library_of(result):
                self.recorder.count_unjudged(function.path, place)
        elif is_jax:
            result = self.recorder.record(function, place, call, partial(_as_one_call, make))
        else:
            result = self.recorder.record(function, place, call, make)
        if not is_jax:  # whose computations are all followed, whoever asks for them
            with paused(), self.guarded(function.path, place):
                results = [x for x in arrays_in([call.outputs(result)]) if library_of(x) == "numpy"]
                self.tracker.follow(call, results, lambda: Whereabouts(place))
                self.tracker.note_read(x for x in call.arrays if all(x is not y for y in results))
        return result

    def write(self, frame: FrameType, call: Call, real: Callable[..., Any]) -> Any:
        """As `call`, for an operator such as `/=` on one of NumPy's arrays."""
        if THREAD.is_paused or not (place := place_of(frame)):
            return call_from(frame, real, call.args, {})
        target = call.args[0]
        self.tracker.copy_mark(target, copy := target.copy())
        result = call_from(frame, real, call.args, {})
        with paused(), self.guarded(call.path, place):
            before = call.replaced({id(target): copy})
            self.tracker.follow(before, arrays_in([result]), lambda: Whereabouts(place))
        return result

    def guarded(self, api: str, place: Place) -> "_Guard":
        """The hooks rest on the libraries' insides. Their failure must not become the program's."""
        return _Guard(self.recorder, api, place)

    def start_child(self) -> None:
        """In a process that has just been forked."""
        if not self.journal.is_closed:
            self.journal.open()
            self.recorder.reset()
            self.tracker.is_child = True

    def close(self, *, has_failed: bool = False) -> None:
        if not self.tracker.is_child:
            self.tracker.close(has_failed=has_failed)
        self.recorder.close()
        self.journal.close()


class _Guard:
    def __init__(self, recorder: Recorder, api: str, place: Place) -> None:
        self._recorder, self._api, self._place = recorder, api, place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if is_ours := isinstance(error, Exception):
            self._recorder.count_unjudged(self._api, self._place, own_failure("follow", error))
        return is_ours


def _as_one_call(make: Callable[[], Any]) -> Any:
    before, THREAD.is_in_a_recorded_call = THREAD.is_in_a_recorded_call, True
    try:
        return make()
    finally:
        THREAD.is_in_a_recorded_call = before
