"""The shrinking loop. A compile is dear, so all the candidates of a pass go into one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate

from difffuzz.corpus.case_codec import encode_case
from difffuzz.model.clock import Deadline
from difffuzz.model.errors import InvalidCase
from difffuzz.model.program import Program
from difffuzz.programs.baseline import Baseline, quickest_trace
from difffuzz.programs.editing import pruned, renumbered
from difffuzz.programs.examine import examine
from difffuzz.programs.failure import ProgramFailure
from difffuzz.programs.shrink import details, structure
from difffuzz.programs.shrink.order import complexity
from difffuzz.programs.shrink.structure import Edit

Pass = Callable[[ProgramFailure], Iterator[Edit]]

# The first are enough to tell which fault it is. The others only make it easier to read.
_OUTLINE: Sequence[Sequence[Pass]] = (
    (structure.fewer_calls, structure.single_outputs),
    (structure.single_steps,),
    (structure.fewer_steps,),
    (details.plainer_steps, details.plainer_inputs),
)
_POLISH: Sequence[Sequence[Pass]] = ((details.smaller_inputs,), (details.rounder_numbers,))


class ProgramShrinker:
    def __init__(self, start: ProgramFailure, layer: str, deadline: Deadline) -> None:
        self.path = [start]
        self._layer, self._deadline = layer, deadline
        self._tried: set[str] = set()

    @property
    def best(self) -> ProgramFailure:
        return self.path[-1]

    def shrink(self, is_known: Callable[[ProgramFailure], bool]) -> ProgramFailure:
        """It stops early at a failure that `is_known`."""
        for rounds in (_OUTLINE, (*_POLISH, *_OUTLINE)):
            before = None
            while before is not self.best:
                before = self.best
                for passes in rounds:
                    self._repeat(passes, is_known)
        return self.best

    def _repeat(self, passes: Sequence[Pass], is_known: Callable[[ProgramFailure], bool]) -> None:
        while not (is_known(self.best) or self._deadline.has_passed):
            if not self._improve(passes):
                return

    def _improve(self, passes: Sequence[Pass]) -> bool:
        """Try each edit alone, and then more and more of those that worked together."""
        start = self.best.program
        edits = [edit for each in passes for edit in each(self.best)]
        found = self._failing([edit(start) for edit in edits])
        winners = sorted(found, key=lambda place: complexity(found[place].program))
        ordered = (edits[place] for place in winners)
        together = list(accumulate(ordered, lambda x, edit: edit(x), initial=start))[2:]
        candidates = [*found.values(), *self._failing(together).values()]
        for failure in sorted(candidates, key=lambda each: complexity(each.program)):
            if not failure.is_excused:
                self.path.append(failure)
                return True
        return False

    def _failing(self, programs: Sequence[Program]) -> dict[int, ProgramFailure]:
        """By their places, those that are simpler, sound, and wrong in the same way."""
        baselines, to_beat, backend = {}, complexity(self.best.program), self.best.backend
        for place, program in enumerate(map(pruned, programs)):
            with suppress(InvalidCase):
                if complexity(program) < to_beat and self._is_new(program):
                    baselines[place] = Baseline.of(program, backend, quickest_trace(backend))
        places = sorted(baselines, key=lambda place: complexity(baselines[place].program))
        found = {}
        # A crash takes its whole pack with it. So those go alone, until one fails.
        for pack in ([x] for x in places) if self.best.is_crash else [places]:
            examined = examine([baselines[place] for place in pack], self._layer)
            failures = zip(pack, (each.failure for each in examined), strict=True)
            found = {place: x for place, x in failures if x and x.is_like(self.best)}
            if found or self._deadline.has_passed:
                break
        return found

    def _is_new(self, program: Program) -> bool:
        text = repr(encode_case(renumbered(program).as_case))
        is_new = text not in self._tried
        self._tried.add(text)
        return is_new
