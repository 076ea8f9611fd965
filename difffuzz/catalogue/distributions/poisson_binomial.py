"""The count of successes in trials that each have a chance of their own."""

from dataclasses import replace

from flint import arb

from difffuzz.catalogue.distributions.declare import discrete
from difffuzz.catalogue.distributions.parameters import PROBABILITY
from difffuzz.catalogue.distributions.workings import as_int
from difffuzz.exact.number import Ball
from difffuzz.model.case import OPERAND_NAMES
from difffuzz.ops.op import Op

_TRIALS = 4


def _mass(k: Ball, *chances: Ball) -> Ball:
    masses = [arb(1)]
    for p in chances:
        masses = [x * (1 - p) + y * p for x, y in zip([*masses, 0], [0, *masses], strict=True)]
    return masses[as_int(k)]


def _stacking(op: Op, first: int) -> Op:
    """Each chance is an operand, from the `first` on. SciPy takes them along one last axis."""
    apart = ", ".join(OPERAND_NAMES[first : first + _TRIALS])
    stacked = f"numpy.stack(numpy.broadcast_arrays({apart}), axis=-1)"
    apis = [replace(x, template=str(x.template).replace(apart, stacked)) for x in op.apis]
    return replace(op, spellings=apis)


_OF_A_POINT, _SUMMARY = discrete(
    "poisson_binom", {f"p{k}": PROBABILITY for k in range(_TRIALS)}, (0, _TRIALS), pmf=_mass
)

OPS = [_stacking(_OF_A_POINT, 1), _stacking(_SUMMARY, 0)]
