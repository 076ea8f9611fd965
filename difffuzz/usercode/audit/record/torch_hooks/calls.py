"""Watching one call of torch's."""

from collections.abc import Callable, Sequence
from functools import partial
from types import FrameType
from typing import Any

from difffuzz.usercode.audit.cropping import crop_slices
from difffuzz.usercode.audit.record.callers import THREAD, Whereabouts, paused, place_of
from difffuzz.usercode.audit.record.capture import Call, arrays_in, library_of
from difffuzz.usercode.audit.record.custom_functions import (
    MAX_EXAMPLE_ELEMENTS,
    needs_a_whole_example,
)
from difffuzz.usercode.audit.record.finiteness import is_a_view_of, is_readable_tensor, state_of
from difffuzz.usercode.audit.record.torch_hooks.backward import BackwardPass, ForwardCall
from difffuzz.usercode.audit.record.torch_hooks.functions import Function, Role
from difffuzz.usercode.audit.record.torch_hooks.modules import module_path, running_modules
from difffuzz.usercode.audit.record.tracker import LOSS, PARAMETER, SHOWN
from difffuzz.usercode.audit.record.watchers import Watchers
from difffuzz.usercode.audit.records import Place

MAX_COPIED_ELEMENTS = 2**24  # of what a call writes over, to know afterwards what it held
_OVERWRITE = ("torch.Tensor.copy_", "torch.Tensor.fill_", "torch.Tensor.zero_")
_MOVES = ("torch.cat", "torch.stack", "torch.reshape", "torch.Tensor.contiguous")
_SET_ITEM = "torch.Tensor.__setitem__"

Make = Callable[[], Any]


class ForEachCall(Call):
    __slots__ = ()

    def outputs(self, result: Any) -> Any:
        return super().outputs(result)[0]


class CallWatcher:
    def __init__(self, torch: Any, watchers: Watchers) -> None:
        self._torch, self._watchers = torch, watchers
        self._recorder, self._tracker = watchers.recorder, watchers.tracker

    def watch(
        self, frame: FrameType, func: Any, function: Function, args: Any, kwargs: Any, make: Make
    ) -> Any:
        """`make` the call that this frame asks for, and return its result."""
        role, tracker = function.role, self._tracker
        if role is Role.SHOWS:
            tracker.reach(SHOWN, args[0])
            return make()
        if role is Role.HANDS_OVER:
            tracker.hand_over(args[0])
            return make()
        if not (place := THREAD.step.place if THREAD.step else place_of(frame)):
            return make()
        if role is Role.RUNS_BACKWARD:
            for root in (roots := arrays_in(args[:1])):
                tracker.reach(LOSS, root)
            result = BackwardPass(tracker, self.whereabouts(frame, place)).run(roots, make)
            tracker.backward_passes += 1
            self._recorder.totals.has_higher_orders |= bool(kwargs.get("create_graph"))
            return result

        call = Call(function.hooked.path, function.hooked.callee, args, kwargs)
        call.writes = bool(args) and (function.writes or call.path == _SET_ITEM)
        call.writes |= kwargs.get("inplace") is True
        if self._torch._C._is_any_autocast_enabled():
            call.autocast = self._autocast_dtype(call)
        if role is Role.IS_CUSTOM and not kwargs:
            name = str(func).removesuffix(".default")
            self.meet(func, name, func, place, args)
            call.path = name
        before = self._before_writing(call) if call.writes else call
        result = self._record(function, place, call, make)
        if role is Role.TESTS:
            tracker.note_tested(call.arrays)
        elif role is Role.DISCARDS:
            for origin in tracker.origins_of(args[0]):
                origin.is_expected = True
        else:
            with self._watchers.guarded(call.path, place):
                self.follow(before, call.outputs(result), frame, place)
        return result

    def follow(self, call: Call, outputs: Any, frame: FrameType, place: Place) -> None:
        """`call` has the inputs as they were before it."""
        tracker, results = self._tracker, self._tensors_in(outputs)
        if call.path == _SET_ITEM:
            for target in results:
                self._follow_assignment(call, target, frame, place)
            return
        is_unchanged = not (tracker.marks or call.writes) and (
            call.path in _MOVES or all(is_a_view_of(x, call.arrays[:1]) for x in results)
        )
        self.label(call, results, frame, place)
        whereabouts = partial(self._whereabouts_now, frame, place)
        if not is_unchanged and tracker.follow(call, results, whereabouts) and call.writes:
            for parameter in (x for x in results if type(x) is self._torch.nn.Parameter):
                tracker.reach(PARAMETER, parameter)

    def label(self, call: Call, outputs: Any, frame: FrameType, place: Place) -> ForwardCall | None:
        """The nodes that it has added to autograd's graph."""
        if not self._torch.is_grad_enabled():
            return None
        if not (results := [x for x in self._tensors_in(outputs) if x.grad_fn is not None]):
            return None
        tracker = self._tracker
        inherited = tracker.causes_among(call.arrays) if tracker.marks else ()
        forward = ForwardCall(call, self.whereabouts(frame, place), inherited)
        forward.label(results)
        return forward

    def meet(self, key: Any, name: str, function: Any, place: Place, args: Sequence[Any]) -> None:
        """A function with a gradient of its own."""
        examples = partial(self._examples, args)
        self._watchers.custom_functions.meet(key, name, function, place, examples)

    @staticmethod
    def whereabouts(frame: FrameType, place: Place) -> Callable[[], Whereabouts]:
        """For later, when the frame has gone."""
        step, modules = THREAD.step, running_modules(frame)
        return lambda: step or Whereabouts(place, module_path(modules))

    def _whereabouts_now(self, frame: FrameType, place: Place) -> Whereabouts:
        return self.whereabouts(frame, place)()

    def _tensors_in(self, outputs: Any) -> list[Any]:
        if is_readable_tensor(outputs):
            return [outputs]
        return [x for x in arrays_in([outputs]) if is_readable_tensor(x)]

    def _record(self, function: Function, place: Place, call: Call, make: Make) -> Any:
        hooked = function.hooked
        if THREAD.is_tracing_only:
            return make()
        if not hooked.signatures:
            result = make()
            if function.role is Role.COMPUTES and (call.writes or library_of(result)):
                self._recorder.count_unjudged(hooked.path, place)
            return result
        if function.is_for_each:  # its first tensors stand for the rest
            firsts = [x[:1] if isinstance(x, list | tuple) else x for x in call.args]
            call = ForEachCall(call.path, call.callee, firsts, call.kwargs)
            call.writes = function.writes
        return self._recorder.record(hooked, place, call, make)

    def _before_writing(self, call: Call) -> Call:
        if call.path in (*_OVERWRITE, _SET_ITEM):
            call = Call(call.path, call.callee, call.args, call.kwargs)
            call.arrays, call.writes = call.arrays[1:], True
            return call
        targets = self._tensors_in(call.args[0])
        if sum(x.numel() for x in targets) > MAX_COPIED_ELEMENTS:
            return call
        copies = {id(x): x.detach().clone() for x in targets}
        for target in targets if self._tracker.marks else ():
            self._tracker.copy_mark(target, copies[id(target)])
        return call.replaced(copies)

    def _follow_assignment(self, call: Call, target: Any, frame: FrameType, place: Place) -> None:
        """Only the value is looked at, as the target may be a large buffer."""
        tracker, value = self._tracker, call.args[-1]
        if state := state_of(value) if library_of(value) else 0:
            origins = tracker.origins_of([value, target])
            tracker.note_read([value])
            tracker.mark(target, origins, state)
        else:
            tracker.note_read([target])
        self.label(call, target, frame, place)

    def _autocast_dtype(self, call: Call) -> str:
        device = "cuda" if any(getattr(x, "is_cuda", False) for x in call.arrays) else "cpu"
        if not self._torch.is_autocast_enabled(device):
            return ""
        return str(self._torch.get_autocast_dtype(device)).removeprefix("torch.")

    def _examples(self, args: Sequence[Any]) -> list[tuple[Any, ...]]:
        whole = Call("", "", args, {})
        tensors = [x for x in whole.arrays if is_readable_tensor(x) and not x.is_sparse]
        shapes = [tuple(x.shape) for x in tensors]
        crops = zip(tensors, crop_slices(shapes, MAX_EXAMPLE_ELEMENTS), strict=True)
        parts = [{id(x): x[slices] for x, slices in crops}]
        if needs_a_whole_example(sum(x.numel() for x in tensors)):
            parts.append({id(x): x for x in tensors})
        with paused():
            return [
                tuple(whole.replaced({key: x.detach().clone() for key, x in part.items()}).args)
                for part in parts
            ]
