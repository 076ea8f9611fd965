"""Finding where a NaN or inf began within a computation, by running it again step by step."""

import sys
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from difffuzz.usercode.audit.record.callers import Whereabouts, is_go_between
from difffuzz.usercode.audit.record.capture import Call
from difffuzz.usercode.audit.record.compiled import whereabouts_of
from difffuzz.usercode.audit.record.finiteness import NAN, state_of
from difffuzz.usercode.audit.record.jax_hooks.primitives import lax_call
from difffuzz.usercode.audit.record.tracker import Origin, Origins, Tracker, merged
from difffuzz.usercode.audit.records import Place
from difffuzz.usercode.frames import is_user_code
from difffuzz.usercode.graphs.jax_graph import Equation, Program, has_floats, step_of

MAX_STEPS_OF_A_CALL = 12  # that are kept, in case its derivative goes wrong
MAX_CALLS = 256

Site = tuple[object, ...]  # of one call in the user's code, or in a package's


class Outer(NamedTuple):
    """Of the code that asked for a computation."""

    place: Place
    scopes: str
    site: Site


class OriginFinder:
    """JAX works out part of a derivative beside the value, as it does the 0.5 / sqrt(x) of a root.
    So what never leaves its own call but by the backward pass counts as that pass's."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._within: WeakKeyDictionary[Origin, Site] = WeakKeyDictionary()
        self._before: WeakKeyDictionary[Origin, list[Call]] = WeakKeyDictionary()  # in its call
        self._steps: dict[Site, deque[Call]] = defaultdict(
            partial(deque, maxlen=MAX_STEPS_OF_A_CALL)
        )
        self._traced: WeakKeyDictionary[Any, dict[object, list[Origins]]] = WeakKeyDictionary()

    def follow(
        self,
        closed: Any,
        inputs: Sequence[Any],
        results: Sequence[Any],
        outer: Outer,
        callers: tuple[Any, ...] = (),
    ) -> None:
        """Give the results of a computation their origins."""
        tracker, states = self._tracker, tuple(map(state_of, results))
        if not any(states):
            if tracker.marks and any(map(has_floats, results)):
                tracker.note_read(inputs)
            return
        if (found := self._known(closed, inputs, states)) is None:
            found = self._traced_origins(Program(closed, callers), inputs, results, outer)
            if NAN not in states and not tracker.origins_of(filter(state_of, inputs)):
                self._traced.setdefault(closed, {})[states] = found
        tracker.note_read(inputs)
        for result, state, origins in zip(results, states, found, strict=True):
            if state == NAN and not origins:  # an eager run has none
                call = Call("jax.jit", "", inputs, {})
                tracker.follow(call, [result], lambda: Whereabouts(outer.place))
            elif state:
                tracker.mark(result, origins, state)

    def _known(self, closed: Any, inputs: Sequence[Any], states: Any) -> list[Origins] | None:
        """A run that has gone wrong stays so, and a mask comes out each time."""
        inherited = self._tracker.causes_among(inputs)
        if any(map(self._tracker.is_reported, inherited)):
            return [inherited] * len(states)
        return None if inherited else self._traced.get(closed, {}).get(states)

    def _traced_origins(
        self, program: Program, inputs: Sequence[Any], results: Sequence[Any], outer: Outer
    ) -> list[Origins]:
        tracker = self._tracker
        if program.has_effects:
            return [tracker.causes_among(inputs)] * len(program.outputs)
        while len(self._steps) > MAX_CALLS:
            del self._steps[next(iter(self._steps))]
        if program.is_one_step:
            return self._run_watched(program, inputs, outer, [results])
        found = self._run_watched(program, inputs, outer, [])
        if any(state_of(x) == NAN and not y for x, y in zip(results, found, strict=True)):
            # The compiler has rounded another way, so it is asked for each step's results.
            return self._run_watched(program, inputs, outer, _each_result(program, inputs))
        return found

    def _run_watched(
        self, program: Program, inputs: Sequence[Any], outer: Outer, known: Sequence[Any]
    ) -> list[Origins]:
        """`known` has the results of its steps, unless they have to be worked out."""
        again = program.run(inputs, partial(self._visit, outer, iter(known)))
        self._tracker.note_read(again)
        return [self._tracker.origins_of(filter(state_of, [x])) for x in again]

    def _visit(
        self, outer: Outer, known: Iterator[Any], equation: Equation, inputs: list[Any]
    ) -> list[Any]:
        results, tracker = list(next(known, None) or equation.run(inputs)), self._tracker
        scopes = f"{outer.scopes}/{equation.scopes}"
        # What `checkpoint` works out again is part of the forward pass.
        is_backward = "transpose" in scopes and "rematted_computation" not in scopes
        is_nonfinite = any(map(state_of, results))
        if is_nonfinite and equation.name in ("scan", "while", "cond"):
            getattr(self, f"_follow_{equation.name}")(equation, inputs, results, outer)
            return results
        call, site = lax_call(equation, inputs), _site(equation, outer)
        if "jvp" in scopes and not is_backward and not any(map(state_of, inputs)):
            self._steps[site].append(call)
        earlier = tracker.origins_of(inputs)
        whereabouts = (
            partial(whereabouts_of, step_of(equation), outer.place) if is_nonfinite else bool
        )
        origins = tracker.follow(call, results, whereabouts)  # type: ignore[arg-type]
        for origin in origins:
            if origin not in earlier and "jvp" in scopes and origin.kind != "given":
                self._within[origin], self._before[origin] = site, [*self._steps[site]]
            elif not is_backward and self._within.get(origin, site) != site:
                del self._within[origin]
        if is_backward and any(x in self._within for x in origins):
            origins = tuple(map(self._in_the_backward_pass, origins))
            for result in results:
                tracker.mark(result, origins * bool(state := state_of(result)), state)
        return results

    def _in_the_backward_pass(self, origin: Origin) -> Origin:
        if origin not in self._within:
            return origin
        calls = [*self._before[origin], *origin.calls]
        return replace(origin, phase="backward", calls=calls)

    def _run(
        self, closed: Any, inputs: Sequence[Any], equation: Equation, outer: Outer
    ) -> list[Any]:
        results = _compiled(closed)(*inputs)
        self.follow(closed, inputs, results, outer, (*equation.callers, equation.source))
        return list(results)

    def _follow_cond(self, equation: Equation, inputs: Any, results: Any, outer: Outer) -> None:
        branch = equation.source.params["branches"][int(inputs[0])]
        self._pass_on(self._run(branch, inputs[1:], equation, outer), results)

    def _follow_while(self, equation: Equation, inputs: Any, results: Any, outer: Outer) -> None:
        given = equation.source.params
        first, second = given["cond_nconsts"], given["cond_nconsts"] + given["body_nconsts"]
        carry = inputs[second:]
        while np.all(_compiled(given["cond_jaxpr"])(*inputs[:first], *carry)[0]):
            carry = self._run(given["body_jaxpr"], [*inputs[first:second], *carry], equation, outer)
            if any(state_of(x) == NAN for x in carry) and self._explains(carry, results):
                break
        self._pass_on(carry, results)

    def _follow_scan(self, equation: Equation, inputs: Any, results: Any, outer: Outer) -> None:
        tracker, given = self._tracker, equation.source.params
        body = given["jaxpr"]
        sliced = sum(np.ndim(x) > len(y.shape) for x, y in zip(inputs, body.in_avals, strict=True))
        carried = sum(x.ndim == len(y.shape) for x, y in zip(results, body.out_avals, strict=True))
        fixed, whole = len(inputs) - sliced - carried, inputs[len(inputs) - sliced :]
        carry = inputs[fixed : fixed + carried]
        stacked: list[Origins] = [()] * (len(results) - carried)
        for index in range(given["length"])[:: -1 if given["reverse"] else 1]:
            rows = [x[index] for x in whole]
            for array, row in zip(whole, rows, strict=True):
                tracker.copy_mark(array, row)
            outputs = self._run(body, [*inputs[:fixed], *carry, *rows], equation, outer)
            carry, rows = outputs[:carried], outputs[carried:]
            found = (tracker.origins_of(filter(state_of, [x])) for x in rows)
            stacked = [merged(pair) for pair in zip(stacked, found, strict=True)]
            tracker.note_read(rows)
            has_all = all(
                y or not state_of(x) for x, y in zip(results[carried:], stacked, strict=True)
            )
            if (
                any(state_of(x) == NAN for x in carry)
                and self._explains(carry, results)
                and has_all
            ):
                break
        self._pass_on(carry, results[:carried])
        for result, origins in zip(results[carried:], stacked, strict=True):
            tracker.mark(result, origins * bool(state := state_of(result)), state)

    @staticmethod
    def _explains(carry: Sequence[Any], results: Sequence[Any]) -> bool:
        """Whether it accounts for each of the loop's results, so later turns add nothing."""
        return all(state_of(x) or not state_of(y) for x, y in zip(carry, results, strict=False))

    def _pass_on(self, again: Sequence[Any], results: Sequence[Any]) -> None:
        for source, result in zip(again, results, strict=True):
            self._tracker.copy_mark(source, result)


_COMPILED: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def _compiled(closed: Any) -> Any:
    if closed not in _COMPILED:
        program = Program(closed)
        _COMPILED[closed] = sys.modules["jax"].jit(lambda *x: program.run(x, Equation.run))
    return _COMPILED[closed]


def _each_result(program: Program, inputs: Sequence[Any]) -> Any:
    def run(*given: Any) -> list[list[Any]]:
        results: list[list[Any]] = []

        def visit(equation: Equation, values: list[Any]) -> list[Any]:
            results.append(equation.run(values))
            return results[-1]

        program.run(given, visit)
        return results

    return sys.modules["jax"].jit(run)(*inputs)


def _site(equation: Equation, outer: Outer) -> Site:
    tracebacks = (x.source_info.traceback for x in (equation.source, *reversed(equation.callers)))
    return next(filter(None, map(site_in, tracebacks)), outer.site)


def site_in(traceback: Any) -> Site:
    """The innermost call that is not made by JAX itself, or () if there is none."""
    for code, offset in zip(*traceback.raw_frames(), strict=True) if traceback else ():
        if is_user_code(code.co_filename) or not is_go_between(code.co_filename):
            return code, offset
    return ()
