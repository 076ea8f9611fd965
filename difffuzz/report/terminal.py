"""A run as it happens. Piped, this is plain text with no progress bar."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self, TypeVar

from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeElapsedColumn, track
from rich.progress import Progress as ProgressBar
from rich.table import Column

from difffuzz.backends.dialects import plain_backends
from difffuzz.engine.events import Event, Progress, Started
from difffuzz.engine.plan import Plan
from difffuzz.engine.sorter import Sorter
from difffuzz.engine.statistics import Statistics
from difffuzz.investigate.events import Found, Trouble, Widened
from difffuzz.model.finding import Environment
from difffuzz.report.facts import ON_BASELINE, versions_text
from difffuzz.report.finding_view import finding_view, short_name
from difffuzz.report.text import count, plain

T = TypeVar("T")


def console(*, quiet: bool = False, stderr: bool = False) -> Console:
    return Console(
        quiet=quiet, stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True
    )


def say(message: object) -> None:
    console(stderr=True).print(plain(message))


def warn(message: object) -> None:
    say(f"Warning: {message}")


def in_progress(items: Sequence[T], doing: str) -> Iterable[T]:
    """The items, with a bar on a terminal as they are taken."""
    out = console(stderr=True)
    return track(items, doing, console=out, transient=True) if out.is_interactive else items


class RunView:
    """Shows a search's events, and keeps what the summary needs."""

    def __init__(self, plan: Plan, out: Console, sorter: Sorter) -> None:
        self._sorter = sorter
        self.statistics, self.searched = Statistics(), 0.0
        self._found: list[Found] = []
        self._plan, self._out = plan, out
        status = Column(no_wrap=True, overflow="ellipsis", ratio=1)
        self._bar = ProgressBar(
            BarColumn(20),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False, table_column=status),
            console=out,
            transient=True,
            expand=True,
            refresh_per_second=4,
            disable=out.quiet or not out.is_interactive,
        )
        self._task = self._bar.add_task("starting the libraries", total=1)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    @cached_property
    def found(self) -> list[Found]:
        """Once the search is over."""
        return self._sorter.by_cause(self._found)

    def on(self, event: Event) -> None:
        match event:
            case Started(environments, searched):
                plan = self._plan
                ops = ", ".join(plan.ops) if len(plan.ops) <= 3 else f"{len(plan.ops)} ops"
                ops = f"programs of {ops}" if plan.programs else ops
                budget = f"{plan.seconds:g} s" if plan.seconds else count(plan.cases or 0, "case")
                budget = f"every {' and '.join(plan.dtypes)}" if plan.exhaustive else budget
                versions = plain(", ".join(map(_in_use, environments)))
                resumed = f"; resuming after {searched:.0f} s" if searched else ""
                self._out.print(
                    f"Fuzzing {ops} for {budget}, seed {plan.seed}, on {versions}{resumed}\n"
                )
            case Progress(done, doing, statistics, searched):
                self.statistics, self.searched = statistics, searched
                counts = f"{count(statistics.cases, 'case')}, {count(len(self._found), 'fault')}"
                status = f"{counts}; {short_name(doing)}"
                self._bar.update(self._task, completed=min(done, 0.999), description=status)
            case Found():
                self._found.append(found := self._sorter.sort(event))
                if not (found.is_repeat or found.is_left_out or found.decision):
                    self._out.print(finding_view(found.finding, _label(found)))
            case Widened(finding, path):
                self._found = [
                    replace(each, finding=finding, path=path)
                    if each.finding.id == finding.id
                    else each
                    for each in self._found
                ]
            case Trouble(message):
                warn(message)


def _label(found: Found) -> str:
    label = "new" if found.is_new else "known"
    label = "regression: it was fixed" if found.is_regression else label
    label += f", in {plain(found.path)}" if found.path else ", not saved"
    return label + ON_BASELINE.get(found.on_baseline or "", "")


def _in_use(environment: Environment) -> str:
    is_plain = environment.backend in plain_backends()
    return versions_text(environment) + ("" if is_plain else f" as {environment.backend}")
