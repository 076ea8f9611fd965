"""The answers to `replay` and `bisect`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from difffuzz.backends.dialects import plain_backends
from difffuzz.replay.compare import Upgrade, transitions
from difffuzz.replay.entries import Replayed
from difffuzz.report.facts import versions_text
from difffuzz.report.text import count, plain

_STATE_STYLES: dict[str, str] = {
    "still-fails": "yellow",
    "expected": "dim",
    "fixed": "green",
    "regressed": "bold red",
    "changed": "magenta",
    "cannot-run": "dim",
}


def replay_line(result: Replayed) -> Text:
    name = result.backend.name
    where = "" if name in plain_backends() else f" on {plain(name)}"
    if result.backend.release and (here := result.environment):  # it brings releases of its own
        python = here.versions.get("python")
        where += plain(f" ({versions_text(here)}, Python {python})")
    return _line(result, result.finding.id, f"{where}  {plain(result.finding.summary)}")


def replay_summary(results: Sequence[Replayed], *, updated: bool, unsaved: int = 0) -> str:
    states = Counter(map(_shown_state, results))
    listed = ", ".join(f"{states[state]} {state}" for state in _STATE_STYLES if states[state])
    entries = len({result.finding.id for result in results})
    times = "" if entries == len(results) else f", {len(results):,} times in all"
    text = f"\nReplayed {count(entries, 'entry', 'entries')}{times}: {listed}."
    moved = {x.finding.id for x in results if x.recorded_in(x.finding).status != x.finding.status}
    if unsaved:
        text += f" {count(unsaved, 'change')} could not be saved."
    elif moved:
        changes = count(len(moved), "change")
        text += f" Recorded {changes}." if updated else f" Add --update to record {changes}."
    return text


def upgrade_lines(upgrades: Iterable[Upgrade]) -> Iterator[str]:
    for before, after, fixes, breaks in upgrades:
        start = f"From {before} to" if before else "From what the corpus records to"
        yield plain(f"{start} {after}: {len(fixes)} would be fixed, and {len(breaks)} would break.")
        yield from (f"  fixes   {id}" for id in fixes)
        yield from (f"  breaks  {id}" for id in breaks)


def bisect_line(result: Replayed) -> Text:
    return _line(result, str(result.backend.release), "")


def bisect_conclusion(results: Sequence[Replayed]) -> str:
    sentences = [
        f"The fault {'came' if after.is_faulty else 'went'} between "
        f"{before.backend.release} and {after.backend.release}."
        for before, after in transitions(results)
    ]
    if not sentences and (telling := [result for result in results if result.is_evidence]):
        share = "every one" if telling[0].is_faulty else "none"
        which = "these releases" if len(telling) == len(results) else "those that ran the call"
        sentences = [f"The fault is in {share} of {which}."]
    return "\n".join(["", *sentences]) if sentences else "\nNone of these releases says."


def _shown_state(result: Replayed) -> str:
    return "expected" if result.is_expected else result.state


def _line(result: Replayed, subject: str, rest: str) -> Text:
    note = f"\n{'':<12} {plain(result.note)}" if result.note else ""
    shown = _shown_state(result)
    state = f"{shown:<12} ", _STATE_STYLES[shown]
    return Text.assemble(state, (subject, "bold"), f"{rest}{note}")
