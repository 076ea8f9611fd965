"""Another way to the same result, in the same library."""

from typing import Any

from difffuzz.model.case import Case
from difffuzz.model.verdict import OracleKind
from difffuzz.ops.api import Api, spelled
from difffuzz.oracles.estimate import Estimator


class SameAs(Estimator):
    """`SameAs("a loop over the batch", "torch.stack([torch.det(x) for x in a])")`.

    The other way is written as an API is, and `details` are those of `spelled`. It is blind to a
    fault that both ways share. A finding's snippet runs both, so it passes once either is mended.
    """

    kind: OracleKind = "relation"

    def __init__(self, name: str, spelling: str, **details: Any) -> None:
        self.name, self._ways = name, spelled(spelling, **details)

    def other_way(self, api: Api, case: Case) -> Api | None:
        return next((x for x in self._ways if x.library == api.library and x.spells(case)), None)
