"""Seeing into `torch.compile`, by running each of its graphs eagerly too, now and then."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from difffuzz.usercode.audit.record.callers import THREAD, Whereabouts, paused, place_of
from difffuzz.usercode.audit.record.capture import Call, arrays_in
from difffuzz.usercode.audit.record.compiled import hold_to_eager, is_due, whereabouts_of
from difffuzz.usercode.audit.record.finiteness import NAN, is_readable_tensor, state_of
from difffuzz.usercode.audit.record.patching import replace
from difffuzz.usercode.audit.record.torch_hooks.backward import BackwardPass
from difffuzz.usercode.audit.record.torch_hooks.calls import CallWatcher
from difffuzz.usercode.audit.record.tracker import PARAMETER, Origins
from difffuzz.usercode.audit.record.watchers import Watchers
from difffuzz.usercode.audit.records import Place, own_failure
from difffuzz.usercode.graphs.graph import Step
from difffuzz.usercode.graphs.torch_graph import TorchGraph, copy_of_module

API = "torch.compile"


def hook(output_graph: Any, watchers: Watchers, cleanup: ExitStack) -> None:
    torch, real = sys.modules["torch"], output_graph.OutputGraph.call_user_compiler

    def call_user_compiler(output: Any, module: Any, *more: Any) -> Any:
        is_compiled_autograd = any(isinstance(x, list) for x in output.example_inputs())
        if output.export or THREAD.is_paused or is_compiled_autograd:
            return real(output, module, *more)
        copy = copy_of_module(module)  # a compiler may change the one that it gets
        compiled = real(output, module, *more)
        region = _Region(torch, watchers, copy, compiled, output.compiler_fn)

        def watched(*inputs: Any) -> Any:
            return region.call(inputs)

        return watched

    replace(cleanup, output_graph.OutputGraph, "call_user_compiler", call_user_compiler)
    _hide_the_mode_from_dynamo(torch, watchers.torch_mode, cleanup)


def _hide_the_mode_from_dynamo(torch: Any, ours: type, cleanup: ExitStack) -> None:
    """It would trace the mode too, and split the program into other graphs."""
    context, name = sys.modules["torch._dynamo.eval_frame"]._TorchDynamoContext, "enter_exit_hooks"

    def set_modes(modes: Sequence[Any]) -> None:
        while torch._C._len_torch_function_stack():
            torch.overrides._pop_mode()
        for mode in modes:
            torch.overrides._push_mode(mode)

    def hide() -> Callable[[], None]:
        modes = torch.overrides._get_current_function_mode_stack()
        set_modes([each for each in modes if not isinstance(each, ours)])
        before, THREAD.is_under_dynamo = THREAD.is_under_dynamo, True

        def show() -> None:
            set_modes(modes)
            THREAD.is_under_dynamo = before

        return show

    def hooks_of(instance: Any) -> list[Any]:
        """A property reaches the functions that were compiled before a `with` block, too."""
        hooks: list[Any] = vars(instance)[name]
        hooks[:0] = [] if hide in hooks else [hide]
        return hooks

    setattr(context, name, property(hooks_of, lambda x, hooks: vars(x).update({name: hooks})))
    cleanup.callback(delattr, context, name)


class _Region:
    """One graph, and what it was compiled to."""

    def __init__(
        self, torch: Any, watchers: Watchers, module: Any, compiled: Any, backend: Any
    ) -> None:
        self._torch, self._watchers, self._tracker = torch, watchers, watchers.tracker
        self._calls = CallWatcher(torch, watchers)
        self._compiled, self._graph_on = compiled, partial(TorchGraph, module, compiled, backend)
        self._count = 0
        self._written: Sequence[int] = ()  # the places of the inputs that it writes to
        self._can_be_run = True
        self._traced: dict[tuple[int, ...], Origins] = {}  # by the states of results with no NaN

    def call(self, inputs: Sequence[Any]) -> Any:
        frame = sys._getframe(2)
        if THREAD.is_paused or self._watchers.journal.is_closed or not (place := place_of(frame)):
            return self._compiled(*inputs)
        self._count += 1
        with paused():
            if self._can_be_run and is_due(self._count):
                self._judge(inputs, place)
            call = Call(API, "", inputs, {})
            before = self._as_they_are(inputs)
            graph = self._graph_on(before)
            results = self._compiled(*inputs)
            outputs = [*arrays_in(results), *(inputs[index] for index in self._written)]
            with self._watchers.guarded(API, place):
                if (forward := self._calls.label(call, results, frame, place)) and self._can_be_run:
                    forward.trace_backward = partial(self._trace_backward, graph, place)
                self._follow(call, graph, outputs, Whereabouts(place))
        return results

    def _as_they_are(self, inputs: Sequence[Any]) -> list[Any]:
        before = list(inputs)
        for index in self._written:
            before[index] = inputs[index].detach().clone()
            self._tracker.copy_mark(inputs[index], before[index])
        return before

    def _judge(self, inputs: Sequence[Any], place: Place) -> None:
        graph = self._graph_on(inputs)
        if not all(map(is_readable_tensor, graph.tensors)) or graph.spans_processes:
            self._give_up(place, "it spans processes, or takes a subclass of Tensor")
            return
        try:
            self._written = self._run_watched(graph, place).written
        except Exception as error:
            self._give_up(place, own_failure("run", error))
        else:
            hold_to_eager(graph, API, "torch:compile", place, self._watchers)

    def _give_up(self, place: Place, reason: str) -> None:
        self._watchers.recorder.count_unjudged(API, place, reason)
        self._can_be_run = False

    def _run_watched(self, graph: TorchGraph, place: Place, *, is_recorded: bool = True) -> Any:
        @contextmanager
        def watching(step: Step) -> Iterator[None]:
            with self._watchers.torch_mode():
                state = THREAD.is_paused, THREAD.step, THREAD.is_tracing_only
                THREAD.is_paused, THREAD.step = False, whereabouts_of(step, place)
                THREAD.is_tracing_only = not is_recorded
                try:
                    yield
                finally:
                    THREAD.is_paused, THREAD.step, THREAD.is_tracing_only = state

        return graph.run(around=watching, on_copy=self._tracker.copy_mark)

    def _follow(
        self, call: Call, graph: TorchGraph, outputs: Sequence[Any], whereabouts: Whereabouts
    ) -> None:
        tracker, states = self._tracker, tuple(map(state_of, outputs))
        inherited = tracker.causes_among(graph.tensors) if any(states) and tracker.marks else ()
        has_gone_wrong = any(map(tracker.is_reported, inherited))
        origins: Origins | None = None
        if any(states) and self._can_be_run and not has_gone_wrong:
            origins = self._traced.get(states)
            if origins is None:
                eager = self._run_watched(graph, whereabouts.place, is_recorded=False)
                nonfinite = [x for x in eager.outputs if state_of(x)]
                origins = tracker.origins_of(nonfinite) if nonfinite else None
                tracker.note_read(eager.outputs)
            if origins is not None and NAN not in states:
                self._traced[states] = origins
        if origins is None:
            tracker.follow(call, outputs, lambda: whereabouts)
        else:
            tracker.note_read(call.arrays)
            for output, state in zip(outputs, states, strict=True):
                tracker.mark(output, origins * bool(state), state)
        for output in outputs if any(states) else ():
            if type(output) is self._torch.nn.Parameter:
                tracker.reach(PARAMETER, output)

    def _trace_backward(self, graph: TorchGraph, place: Place, arrived: Sequence[Any]) -> Origins:
        with self._watchers.guarded(API, place):
            return self._origins_of_gradients(graph, place, arrived)
        return ()

    def _origins_of_gradients(self, graph: TorchGraph, place: Place, arrived: Any) -> Origins:
        torch, tracker = self._torch, self._tracker
        eager = self._run_watched(graph, place, is_recorded=False)
        roots = [x for x in arrays_in(eager.outputs) if x.requires_grad]
        given = [x for x in arrived if x is not None]
        is_same = [x.shape for x in given] == [x.shape for x in roots]
        cotangents = given if is_same else [torch.ones_like(x) for x in roots]
        differentiate: Callable[[], Any] = partial(
            torch.autograd.grad, roots, eager.variables, cotangents, allow_unused=True
        )
        backward = BackwardPass(tracker, lambda: Whereabouts(place))
        gradients = arrays_in([backward.run(roots, differentiate)])
        tracker.note_read([*gradients, *eager.outputs])
        return tracker.origins_of(filter(state_of, gradients))
