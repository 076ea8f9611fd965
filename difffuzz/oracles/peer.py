"""Another library that promises the same result."""

from difffuzz.judge.oracle import Call
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array
from difffuzz.model.verdict import OracleKind
from difffuzz.oracles.estimate import Estimator
from difffuzz.registry import REGISTRY


class Peer(Estimator):
    """`Peer("numpy.unwrap")` holds the op's APIs in other libraries to that one, run in float64.

    It is blind to a fault that both share, and cannot say which is wrong. So its findings say
    "differs from", and do not count for `--fail-on`.
    """

    kind: OracleKind = "peer"

    def __init__(self, api: str) -> None:
        self.name = api

    def estimate(self, call: Call, case: Case) -> Array | None:
        peer = REGISTRY.ops[case.op].api(self.name)
        return None if peer.library == call.api.library else call.run(peer, case)
