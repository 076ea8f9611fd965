"""One check of one op: its cases, its waiting sightings, and the time that it has had."""

from dataclasses import dataclass, field

from difffuzz.campaign.backlog import Backlog
from difffuzz.campaign.supply import Supply


@dataclass(eq=False)
class Strand:
    """The next turn goes to the one that has spent least."""

    supply: Supply
    backlog: Backlog = field(default_factory=Backlog)
    searched: float = 0  # seconds; or turns, in a run that has to repeat itself
    shrunk: float = 0
    is_dry: bool = False

    def spent(self, grace: float) -> float:
        """Shrinking counts once it passes its share, so that many faults do not starve the rest."""
        return self.searched + max(self.shrunk - grace, 0)

    @property
    def is_due_to_shrink(self) -> bool:
        """A slight error waits for the opening, which may show that it borders a gross one."""
        return bool(self.backlog) and not (self._is_opening and self.backlog.has_only_slight)

    @property
    def is_due_to_search(self) -> bool:
        """Shrinking comes first, but does not hold up the opening, which has a turn at each dtype.

        A hang goes on costing time until it has been shrunk.
        """
        is_held_up = self._is_opening and self.searched < self.shrunk and not self.backlog.has_hang
        return not self.is_dry and (is_held_up or not self.is_due_to_shrink)

    @property
    def _is_opening(self) -> bool:
        return self.supply.is_opening and not self.is_dry
