"""What the coordinator and a job say to each other."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, get_args

from difffuzz.campaign.ledger import Ledger, Muting, Note
from difffuzz.campaign.plan import Plan
from difffuzz.campaign.search.backlog import Lead
from difffuzz.campaign.tally import Tally
from difffuzz.model.finding import Environment

# What time goes on. Hangs are also counted in the source of their cases.
Source = Literal["opening", "drawn", "compiled", "sieved"]
SOURCES: tuple[Source, ...] = get_args(Source)
Use = Source | Literal["shrinking", "hangs"]
# Of the time after the opening. Backends that compile would take it all, if they ran every case.
SHARES: dict[Source, float] = {"drawn": 3, "compiled": 1, "sieved": 9}


@dataclass(frozen=True)
class Greeting:
    """A job's answer to a plan."""

    environments: list[Environment]  # of the backends that have started there
    problems: list[str]  # of those that have not


@dataclass(frozen=True, eq=False)
class Turn:
    """A while on one check of one op: shrinking if there are leads, and else searching."""

    plan: Plan
    op: str
    check: str
    backends: tuple[str, ...]
    ledger: Ledger
    seed: str
    seconds: float
    cases: int | None = None  # in a run that has to repeat itself, and so ignores `seconds`
    opened: int | None = None  # how many cases of the opening are done; None to leave it alone
    leads: tuple[Lead, ...] = ()
    spent: Mapping[Use, float] = field(default_factory=dict)  # seconds, on this check so far
    dry: frozenset[Source] = frozenset()  # the sources that have nothing more to give


@dataclass
class Report:
    """All that came of a turn."""

    muting: Muting
    notes: list[Note]
    tally: Tally = field(default_factory=Tally)
    leads: list[Lead] = field(default_factory=list)  # still to be followed up
    started: int = 0  # cases, whether or not a library ran them
    opened: int = 0  # further cases of the opening
    spent: dict[Use, float] = field(default_factory=partial(defaultdict, float))
    dry: set[Source] = field(default_factory=set)


Request = Plan | Turn
Reply = Greeting | Report


class Lost(Exception):
    """A job, or one of its libraries, was ended from outside. Its turn can be taken again."""
