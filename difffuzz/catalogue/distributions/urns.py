"""Counts of what is drawn from an urn without putting it back."""

from collections.abc import Callable
from math import comb

from flint import arb
from numpy.random import Generator

from difffuzz.catalogue.distributions.declare import discrete
from difffuzz.catalogue.distributions.kinship import Parts
from difffuzz.catalogue.distributions.parameters import COUNT, above, whole
from difffuzz.catalogue.distributions.workings import as_int, remembered
from difffuzz.exact.number import Ball, OutOfReach

_ODDS = above(0, (0.2, 5))
_MAX_DRAWS = 200


def _choose(n: Ball, k: Ball) -> int:
    return 1 if k == 0 else comb(as_int(n), as_int(k))


def _urn(rng: Generator) -> tuple[int, int, int]:
    """How many it holds, how many of those are marked, and how many are drawn."""
    total = int(rng.integers(2, rng.choice([15, 40, 150])))
    return total, int(rng.integers(total + 1)), int(rng.integers(total + 1))


def _urn_and_stop(rng: Generator) -> tuple[int, int, int]:
    total, marked, _ = _urn(rng)
    return total, marked, int(rng.integers(total - marked + 1))


_HANDFUL: Parts = {
    "support": lambda total, marked, drawn, *odds: (
        (drawn + marked - total).max(0),
        marked.min(drawn),
    ),
    "where": lambda total, marked, drawn, *odds: marked <= total and drawn <= total,
}


def _fisher_masses(total: int, marked: int, drawn: int, odds: Ball) -> list[Ball]:
    weights = [
        comb(marked, k) * comb(total - marked, drawn - k) * odds**k for k in range(drawn + 1)
    ]
    whole_weight = sum(weights)
    return [weight / whole_weight for weight in weights]


def _wallenius_masses(total: int, marked: int, drawn: int, odds: Ball) -> list[Ball]:
    """One draw after another."""
    masses = [arb(1)]
    for done in range(drawn):
        after = [arb(0)] * (done + 2)
        for k in range(max(0, done + marked - total), min(done, marked) + 1):
            pull, other = odds * (marked - k), total - marked - (done - k)
            share = masses[k] / (pull + other)
            after[k] += share * other
            after[k + 1] += share * pull
        masses = after
    return masses


def _biased(masses: Callable[..., list[Ball]]) -> Parts:
    @remembered
    def table(total: Ball, marked: Ball, drawn: Ball, odds: Ball) -> list[Ball]:
        if drawn > _MAX_DRAWS:
            raise OutOfReach("too many draws")
        return masses(as_int(total), as_int(marked), as_int(drawn), odds)

    return {
        **_HANDFUL,
        "parameters": {"M": COUNT, "n": COUNT, "N": COUNT, "odds": _ODDS},
        "draw": lambda rng: (*_urn(rng), _ODDS.ordinary(rng)),
        "pmf": lambda k, *parameters: table(*parameters)[as_int(k)],
    }


OPS = [
    *discrete(
        "hypergeom",
        {"M": whole(1), "n": COUNT, "N": COUNT},
        draw=_urn,
        pmf=lambda k, total, n, drawn: (
            arb(_choose(n, k) * _choose(total - n, drawn - k)) / _choose(total, drawn)
        ),
        **_HANDFUL,
    ),
    *discrete(
        "nhypergeom",
        {"M": COUNT, "n": COUNT, "r": COUNT},
        lambda total, n, r: (0, n),
        where=lambda total, n, r: n + r <= total,
        draw=_urn_and_stop,
        pmf=lambda k, total, n, r: (
            arb(_choose(k + r - 1, k) * _choose(total - r - k, n - k)) / _choose(total, n)
        ),
    ),
    *discrete("nchypergeom_fisher", **_biased(_fisher_masses)),
    *discrete("nchypergeom_wallenius", **_biased(_wallenius_masses)),
]
