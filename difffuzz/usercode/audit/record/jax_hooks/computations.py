"""The hook for JAX. Every computation, eager or jitted, is a jaxpr that one function runs.

JAX's fast path would skip that function after the first call, so it is turned off.
"""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from difffuzz.usercode.audit.record.callers import THREAD, paused, place_among, place_of
from difffuzz.usercode.audit.record.compiled import hold_to_eager, is_due, whereabouts_of
from difffuzz.usercode.audit.record.jax_hooks.custom import hook_custom_derivatives
from difffuzz.usercode.audit.record.jax_hooks.origins import OriginFinder, Outer, site_in
from difffuzz.usercode.audit.record.jax_hooks.primitives import hooked, lax_call, made
from difffuzz.usercode.audit.record.patching import replace
from difffuzz.usercode.audit.record.tracker import SHOWN
from difffuzz.usercode.audit.record.watchers import Watchers
from difffuzz.usercode.audit.records import Place, own_failure
from difffuzz.usercode.frames import is_user_code
from difffuzz.usercode.graphs.jax_graph import Equation, JaxGraph, Program, is_numeric, step_of

API = "jax.jit"
_DERIVATIVES = ("JVPTrace", "LinearizeTrace")
_TESTS = ("isnan", "isfinite", "isinf", "is_finite")
_SHOW = ("__float__", "__format__", "__repr__", "__str__", "item", "tolist")


def hook(jax: Any, watchers: Watchers, cleanup: ExitStack) -> None:
    pjit, core = sys.modules["jax._src.pjit"], sys.modules["jax._src.core"]
    watcher = _ComputationWatcher(jax, watchers, pjit._pjit_call_impl_python)
    watchers.is_staging = partial(_is_staging, core)
    real_fast_path = pjit._get_fastpath_data

    def fast_path(*args: Any, **kwargs: Any) -> Any:
        return real_fast_path(*args, **kwargs) if watchers.journal.is_closed else None

    jax.clear_caches()  # of fast paths that were taken before a `with` block
    replace(cleanup, pjit, "_pjit_call_impl_python", watcher.run)
    replace(cleanup, pjit, "_get_fastpath_data", fast_path)
    _hook_arrays(sys.modules["jax._src.array"].ArrayImpl, watchers, cleanup)
    hook_custom_derivatives(jax, watchers, cleanup)


def _is_staging(core: Any) -> bool:
    """Whether calls are being written into a jaxpr. An eager derivative runs them at once."""
    trace = core.trace_ctx.trace
    while hasattr(trace, "parent_trace") and type(trace).__name__ in _DERIVATIVES:
        trace = trace.parent_trace
    return type(trace).__name__ != "EvalTrace"


def _hook_arrays(kind: type, watchers: Watchers, cleanup: ExitStack) -> None:
    def watched(real: Any, watch: Callable[[Any], None]) -> Any:
        def method(array: Any, *args: Any, **kwargs: Any) -> Any:
            if not THREAD.is_paused:
                with paused():
                    watch(array)
            return real(array, *args, **kwargs)

        return method

    for name in _SHOW:
        shown = watched(getattr(kind, name), partial(watchers.tracker.reach, SHOWN))
        replace(cleanup, kind, name, shown)
    replace(
        cleanup, kind, "__array__", watched(vars(kind)["__array__"], watchers.tracker.hand_over)
    )


class _ComputationWatcher:
    def __init__(self, jax: Any, watchers: Watchers, real: Callable[..., Any]) -> None:
        self._jax, self._watchers, self._real = jax, watchers, real
        self._sources = sys.modules["jax._src.source_info_util"]
        self._origins = OriginFinder(watchers.tracker)
        self._calls: WeakKeyDictionary[Any, Counter[Place]] = WeakKeyDictionary()

    def run(self, *inputs: Any, **options: Any) -> Any:
        if THREAD.is_paused or not (place := place_of(sys._getframe(1))):
            return self._real(*inputs, **options)
        closed, tracker = options["jaxpr"], self._watchers.tracker
        with paused():
            before = self._kept(closed, inputs, options["donated_invars"])
        answer = self._real(*inputs, **options)
        results = list(answer[0])
        with paused(), self._watchers.guarded(API, place):
            outer = self._outer(place)
            calls = self._calls.setdefault(closed, Counter())
            calls[outer.place] += 1
            if is_due(calls[outer.place]) and not THREAD.is_in_a_recorded_call:
                self._judge(closed, before, results, outer.place)
            self._origins.follow(closed, before, results, outer)
            if options["name"] in _TESTS:
                tracker.note_tested(before)
        return answer

    def _kept(self, closed: Any, inputs: Sequence[Any], donated: Sequence[bool]) -> list[Any]:
        """A computation may reuse the memory of those that are donated to it."""
        kept = [
            np.asarray(x, y.dtype)
            if isinstance(x, int | float | complex | np.ndarray) and is_numeric(y)
            else x
            for x, y in zip(inputs, closed.in_avals, strict=True)
        ]
        for place in (i for i, x in enumerate(donated) if x and hasattr(inputs[i], "sharding")):
            kept[place] = self._jax.device_put(inputs[place], may_alias=False)
            self._watchers.tracker.copy_mark(inputs[place], kept[place])
        return kept

    def _outer(self, place: Place) -> Outer:
        """In an eager backward pass, JAX knows the line of the forward call."""
        source = self._sources.current()
        scopes = str(source.name_stack)
        if "transpose" in scopes:
            place = place_among(((x.file_name, x.line_num) for x in source.traceback.frames), place)
        return Outer(place, scopes, site_in(source.traceback) if "jvp" in scopes else ())

    def _judge(self, closed: Any, inputs: Sequence[Any], results: Any, place: Place) -> None:
        file = closed.jaxpr.debug_info.func_filename or ""
        is_jaxs = not is_user_code(file) and "/jax/_src/" in file
        if is_jaxs and ("random" in file or "prng" in file):
            return
        program, recorder = Program(closed), self._watchers.recorder
        if program.has_effects:
            recorder.count_unjudged(API, place, "it has side effects, so it cannot be run again")
            return
        try:
            program.run(inputs, partial(self._record, place, program.is_one_step and results))
        except Exception as error:
            recorder.count_unjudged(API, place, own_failure("run", error))
            return
        if not is_jaxs:
            hold_to_eager(
                JaxGraph(program, inputs, results),
                API,
                API.replace(".", ":"),
                place,
                self._watchers,
            )

    def _record(self, outer: Place, known: Any, equation: Equation, inputs: list[Any]) -> list[Any]:
        results, watchers = known or equation.run(inputs), self._watchers
        if not all(map(is_numeric, (*inputs, *results))) or equation.name == "platform_index":
            return results  # it works on keys, or gives a setting
        place = whereabouts_of(step_of(equation), outer).place
        if equation.name == "scan":
            self._record_first_turn(equation, inputs, place)
        call = lax_call(equation, inputs)
        path = watchers.hook_list.paths.get(call.path) if call.callee else None
        if not path or (known and ".linalg." in path):
            watchers.recorder.count_unjudged(call.path, place)
            return results
        is_a_value = "jvp" in equation.scopes and "transpose" not in equation.scopes
        is_unary = len(inputs) == 1 and equation.source.params.keys() <= {"accuracy"}
        call.path, call.variables = path, [0] * (is_a_value and is_unary)
        answer = results if equation.source.primitive.multiple_results else results[0]
        with suppress(TypeError, ValueError):  # it is then counted as having raised
            make = (lambda: answer) if known else partial(made, call)
            watchers.recorder.record(hooked(call.callee, path), place, call, make)
        return results

    def _record_first_turn(self, equation: Equation, inputs: list[Any], place: Place) -> None:
        body = equation.source.params["jaxpr"]
        pairs = zip(inputs, body.in_avals, strict=True)
        if equation.source.params["length"]:
            firsts = [x[0] if len(x.shape) > len(each.shape) else x for x, each in pairs]
            program = Program(body, (*equation.callers, equation.source))
            program.run(firsts, partial(self._record, place, None))
