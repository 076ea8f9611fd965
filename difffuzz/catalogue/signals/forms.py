"""Conversions between the forms of a filter, and from one band to another."""

from typing import Any

import numpy as np

from difffuzz.catalogue.signals.declare import defined, passing, where
from difffuzz.catalogue.signals.iir_design import BANDS
from difffuzz.catalogue.signals.rational import (
    check_points,
    check_proper,
    evaluated,
    points,
    ratio,
    substituted,
    zeros_poles_gain,
)
from difffuzz.catalogue.signals.recursions import stable
from difffuzz.catalogue.signals.responses import a_system
from difffuzz.catalogue.signals.samples import (
    check_stable,
    sections,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import need

TRANSFORMS = dict(
    zip((*BANDS, "digital"), ("lp2lp", "lp2hp", "lp2bp", "lp2bs", "bilinear"), strict=True)
)


def transfer_function(at: Array, num: Array, den: Array) -> Array:
    check_points(at)
    check_proper(num, den)
    check_stable(den)
    return ratio(num, den, at)


def in_sections(
    at: Array, num: Array, den: Array, *, pairing: str | None = None, analog: bool = False
) -> Array:
    """Unless the pairing is minimal, roots at the origin make up for those that are lacking."""
    need(not analog or pairing in (None, "minimal"), "an analog filter has no other pairing")
    lacking = 0 if analog or pairing == "minimal" else len(den) - len(num)
    return np.asarray(transfer_function(at, num, den) * at**lacking)


def of_sections(at: Array, sos: Array) -> Any:
    check_points(at)
    need(all(num[0] for num, _ in stable(sos)), "a zero is infinite")
    return np.prod([ratio(*stage, at) for stage in stable(sos)], 0)


def transformed(
    at: Array,
    num: Array,
    den: Array,
    *,
    band: str,
    wo: float = 1.0,
    bw: float = 1.0,
    fs: float = 1.0,
) -> Array:
    check_points(at)
    check_proper(num, den)
    need(min(wo, bw) > 0 and fs >= 0.75 and np.roots(den).real.max() < 0, "it is not stable")
    s = 2 * fs * (at - 1) / (at + 1) if band == "digital" else substituted(at, band, wo, bw)
    return ratio(num, den, s)


def prototype_and_band(d: Drawing) -> Drawn:
    band = d.pick(*TRANSFORMS)
    options = (
        d.some(fs=d.pick(2.5, 0.75, 8.0)) if band == "digital" else d.some(wo=d.pick(2.5, 0.5))
    )
    options |= d.some(bw=d.pick(0.25, 3.0)) if band.startswith("band") else {}
    return [points(d), *a_system(d, -1)], {**options, "band": band}


def transforming(band: str, form: str) -> list[Api]:
    call = TRANSFORMS[band] + ("(b, c" if form == "ba" else f"_zpk({zeros_poles_gain('b', 'c')}")
    keywords = passing("wo bw" if band.startswith("band") else "wo")
    if band == "digital":
        keywords = "fs=fs" if form == "ba" else "fs"
    return where(evaluated(f"scipy.signal.{call}, {keywords})", form), band=band)


_ZPK = zeros_poles_gain("b", "c")

OPS = [
    defined(
        "transfer_function",
        transfer_function,
        lambda d: ([points(d), *a_system(d)], {}),
        evaluated("scipy.signal.normalize(b, c)", "ba", " * den[0]"),
        evaluated("scipy.signal.tf2zpk(b, c)", "zpk"),
        evaluated("scipy.signal.tf2ss(b, c)", "ss", "[:, 0, 0]"),
        evaluated(f"scipy.signal.zpk2tf({_ZPK})", "ba"),
        evaluated(f"scipy.signal.zpk2ss({_ZPK})", "ss", "[:, 0, 0]"),
    ),
    defined(
        "to_sections",
        in_sections,
        lambda d: ([points(d), *a_system(d)], {"analog": True} if d.sometimes() else {}),
        evaluated(f"scipy.signal.tf2sos(b, c, {passing('pairing analog')})", "sos"),
        evaluated(f"scipy.signal.zpk2sos({_ZPK}, {passing('pairing analog')})", "sos"),
        choices={"pairing": ("nearest", "keep_odd", "minimal")},
    ),
    defined(
        "from_sections",
        of_sections,
        lambda d: ([points(d), sections(d)], {}),
        evaluated("scipy.signal.sos2tf(b)", "ba"),
        evaluated("scipy.signal.sos2zpk(b)", "zpk"),
    ),
    defined(
        "band_transform",
        transformed,
        prototype_and_band,
        *(transforming(band, form) for band in TRANSFORMS for form in ("ba", "zpk")),
        choices={"band": tuple(TRANSFORMS)},
    ),
]
