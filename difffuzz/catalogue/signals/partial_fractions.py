"""Partial fractions, which are judged by their sum, and the grouping of close poles."""

from typing import Any

import numpy as np

from difffuzz.catalogue.signals.declare import DOUBLES, defined, in_single, passing, where
from difffuzz.catalogue.signals.rational import (
    check_points,
    evaluated,
    points,
    ratio,
    ratio_of_delays,
)
from difffuzz.catalogue.signals.samples import (
    check_stable,
    check_vectors,
    polynomial,
    samples,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array
from difffuzz.ops.gathers import need


def expanded(at: Array, num: Array, den: Array, *, domain: str) -> Array:
    check_points(at)
    check_vectors(num)
    check_stable(den)
    poles = np.roots(den)
    gaps = np.abs(poles[:, None] - poles)
    need(len(den) > 1 and den[-1] and num[0], "a root is zero or infinite")
    need(((gaps < 1e-6) | (gaps > 0.1)).all(), "poles are neither together nor apart")
    return (ratio if domain == "s" else ratio_of_delays)(num, den, at)


def repeated_poles(d: Drawing) -> Array:
    groups = [[0.5], [-0.75], [-0.25], [0.25 + 0.5j, 0.25 - 0.5j], [-0.5 + 0.25j, -0.5 - 0.25j]]
    chosen = d.rng().permutation(len(groups))[: d.integer(1, 2)]
    return np.concatenate([np.repeat(groups[i], d.pick(1, 1, 2)) for i in chosen])


def fraction(d: Drawing) -> Drawn:
    den = np.poly(repeated_poles(d)).real * d.pick(1, 2, -0.5)
    return [points(d), polynomial(d, d.integer(0, len(den) + 1)), d.holding(den)], {}


def summed(
    at: Array, residues: Array, poles: Array, direct: Array | None = None, *, domain: str
) -> Array:
    """A pole that comes again does so to the next power."""
    direct = np.zeros(1) if direct is None else direct
    check_points(at)
    check_vectors(residues, poles, direct)
    gaps = np.abs(poles[:, None] - poles)
    powers = np.tril(gaps == 0).sum(1)
    need(residues.shape == poles.shape and np.abs(poles).max() < 1, "they do not fit")
    need(((gaps == 0) | (gaps > 0.1)).all() and poles.all(), "poles are neither together nor apart")
    need(((powers[1:] == 1) | (np.diff(poles) == 0)).all(), "equal poles are not side by side")
    if domain == "s":
        return np.asarray((at[:, None] - poles) ** -powers @ residues + np.polyval(direct, at))
    return np.asarray(
        (1 - poles / at[:, None]) ** -powers @ residues + np.polyval(direct[::-1], 1 / at)
    )


def terms(d: Drawing) -> Drawn:
    poles = repeated_poles(d)
    d.dtype = "complex128" if np.iscomplexobj(poles) else "float64"
    direct = [samples(d, d.integer(1, 3))] * d.flip()
    return [points(d), samples(d, len(poles)), d.holding(poles), *direct], {}


def unique_roots(roots: Array, *, tol: float = 0.001, rtype: str = "min") -> Array:
    """A row of roots, rising, and one of how often each comes."""
    check_vectors(roots)
    roots = np.sort(roots)
    groups = np.split(roots, np.flatnonzero(np.diff(roots) > 0.9 * tol) + 1)
    is_clear = all(np.ptp(x) < 0.9 * tol for x in groups)
    need(is_clear and (np.abs(np.diff(roots) - tol) > 0.1 * tol).all(), "the groups are not clear")
    stands_for: Any = {"min": np.min, "max": np.max}.get(rtype[:3], np.mean)
    return np.array([[stands_for(x) for x in groups], [len(x) for x in groups]])


def clusters(d: Drawing) -> Drawn:
    rng, count = d.rng(), d.integer(1, 7)
    return [
        d.holding(
            rng.integers(-1, 2, count) + rng.integers(0, 2, count) / 64 + rng.random(count) / 2000
        )
    ], {}


_RTYPES = {"rtype": ("avg", "min", "max", "mean", "maximum")}
_MERGED = passing("tol rtype")
_POWERS = "ns.tril(poles[:, None] == poles).sum(1)"
_DIRECT = "[] if d is None else d"

OPS = [
    defined(
        "partial_fractions",
        expanded,
        fraction,
        where(
            in_single(
                f"residues, poles, direct = scipy.signal.residue(b, c, {_MERGED}); "
                f"(a[:, None] - poles) ** -{_POWERS} @ residues + ns.polyval(direct, a)",
                "complex64",
            ),
            domain="s",
        ),
        where(
            in_single(
                f"residues, poles, direct = scipy.signal.residuez(b, c, {_MERGED}); "
                f"(1 - poles / a[:, None]) ** -{_POWERS} @ residues "
                "+ ns.polyval(direct[::-1], 1 / a)",
                "complex64",
            ),
            domain="z",
        ),
        choices={"domain": ("s", "z"), "tol": (0.01,), **_RTYPES},
    ),
    defined(
        "summed_fractions",
        summed,
        terms,
        where(evaluated(f"scipy.signal.invres(b, c, {_DIRECT}, {_MERGED})", "ba"), domain="s"),
        where(
            evaluated(
                f"scipy.signal.invresz(b, c, {_DIRECT}, {_MERGED})",
                "ba",
                " * a ** (len(den) - len(num))",
            ),
            domain="z",
        ),
        choices={"domain": ("s", "z"), "tol": (0.01,), **_RTYPES},
        dtypes=DOUBLES,
    ),
    defined(
        "unique_roots",
        unique_roots,
        clusters,
        f"found = ns.array(scipy.signal.unique_roots(a, {_MERGED})); found[:, found[0].argsort()]",
        choices={"tol": (0.1, 0.005), **_RTYPES},
    ),
]
