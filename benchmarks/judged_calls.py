"""Is each API really tested? Counts its distinct judged calls and its refusals on drawn cases.

    python benchmarks/judged_calls.py lerp 'torch.nn.*'    # these ops or APIs
    python benchmarks/judged_calls.py --new                # the APIs that difffuzz 0.1 lacks

It shrinks nothing, so it is also the quickest way to try a new op.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from difffuzz.backends.dialects import plain_backends
from difffuzz.backends.pool import Pool
from difffuzz.backends.script import render
from difffuzz.generate.derivatives import differentiated, tamed
from difffuzz.generate.draw import examples
from difffuzz.generate.scope import Scope
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.errors import InvalidCase
from difffuzz.model.outcome import Refused
from difffuzz.ops.selection import select
from difffuzz.registry import REGISTRY

RELEASED = Path(__file__).parents[1] / "tests" / "released" / "ops.tsv"
ENOUGH = 20  # distinct judged calls
MAX_DRAWN = 1500


@dataclass
class Tally:
    calls: int = 0
    judged: set = field(default_factory=set)
    refusals: Counter = field(default_factory=Counter)
    mismatches: list = field(default_factory=list)

    @property
    def is_tested(self) -> bool:
        return len(self.judged) >= ENOUGH and 2 * self.refusals.total() < self.calls


def released_apis() -> set[str]:
    return set(RELEASED.read_text().replace(";", " ").split())


def judges(op, layouts, arguments):
    strategy = op.cases(Scope(DTYPES, layouts, is_small=arguments.gradient))
    if arguments.gradient:
        strategy = strategy.filter(lambda x: x.variables).flatmap(differentiated).map(tamed)
    for run in range(MAX_DRAWN // 10):
        for case in examples(strategy, 10, arguments.seed * MAX_DRAWN + run):
            try:
                yield CaseJudge(op, case, max_refereed=32)
            except InvalidCase:
                continue


def count(tally, judge, backend, api) -> None:
    outcome = backend.run(api, judge.case)
    verdict, script = judge.verdict(api, outcome, backend), render(backend.dialect, api, judge.case)
    tally.calls += 1
    if isinstance(outcome, Refused):
        tally.refusals[outcome.message[:110]] += 1
    if verdict.is_judged and not verdict.is_empty:
        tally.judged.add((*script.call, *(x.tobytes() for x in script.arrays)))
    if verdict.mismatches:
        tally.mismatches.append((judge.case, verdict.mismatches[0]))


def tallies(op, backends, skipped, arguments):
    found = {(x, api): Tally() for x in backends for api in x.apis(op) if api.name not in skipped}
    layouts = tuple(dict.fromkeys(x for each in backends for x in each.dialect.layouts))
    for judge in judges(op, layouts, arguments) if found else ():
        untested = (x for x, tally in found.items() if not tally.is_tested)
        if not (wanting := [x for x in untested if found[x].calls < arguments.calls]):
            break
        for backend, api in wanting:
            if api in backend.apis(op, judge.case):
                count(found[backend, api], judge, backend, api)
    return found


def show(op, backend, api, tally) -> None:
    print(
        f"{'ok  ' if tally.is_tested else 'POOR'} {op.name} {api.name}: {tally.calls} calls, "
        f"{len(tally.judged)} judged, {tally.refusals.total()} refused, "
        f"{len(tally.mismatches)} mismatched",
        flush=True,
    )
    for message, times in () if tally.is_tested else tally.refusals.most_common(3):
        print(f"       {times} x {message}")
    for case, mismatch in islice(sorted(tally.mismatches, key=lambda x: x[0].elements), 1):
        script = render(backend.dialect, api, case, spelled_out=True)
        print(f"       {mismatch.key.symptom} at {mismatch.at}: {mismatch.got} for {mismatch.want}")
        print(*(f"         {line[:200]}" for line in script.setup + script.call), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("ops", nargs="*")
    parser.add_argument("--new", action="store_true")
    parser.add_argument("--backend", action="append")
    parser.add_argument("--calls", type=int, default=60, help="at most, for each API")
    parser.add_argument("--gradient", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    ops = select(arguments.ops) or list(REGISTRY.ops.values())
    ops = [op for op in ops if op.is_differentiable or not arguments.gradient]
    skipped, tested = released_apis() if arguments.new else set(), Counter()
    with Pool(arguments.backend or plain_backends()) as pool:
        backends = [x for x in pool.ready(print) if x.dialect.transforms or not arguments.gradient]
        for op in ops:
            for (backend, api), tally in tallies(op, backends, skipped, arguments).items():
                show(op, backend, api, tally)
                tested[tally.is_tested] += 1
    print(
        f"{tested[True]} of {tested.total()} APIs have {ENOUGH} judged calls, and refuse under half"
    )


if __name__ == "__main__":
    main()
