"""Recursive filters, from the poles and zeros that define the classical prototypes."""

from math import factorial
from typing import Any

import numpy as np
from flint import acb

from difffuzz.catalogue.signals.declare import defined, passing, where
from difffuzz.catalogue.signals.rational import (
    check_points,
    evaluated,
    evaluated_in_any_form,
    points,
    substituted,
)
from difffuzz.catalogue.signals.samples import RATES, real
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array
from difffuzz.ops.api import Api, spelled, when
from difffuzz.ops.gathers import need

BANDS = ("lowpass", "highpass", "bandpass", "bandstop")
# For each family: its analog prototype, and what both take after the order.
FAMILIES = {
    "butter": ("buttap", ""),
    "cheby1": ("cheb1ap", "rp,"),
    "cheby2": ("cheb2ap", "rs,"),
    "ellip": ("ellipap", "rp, rs,"),
    "bessel": ("besselap", ""),
}
MAX_ORDER = 10


def ripple_factor(decibels: float) -> float:
    return float(np.sqrt(10 ** (decibels / 10) - 1))


def angles(order: int) -> Array:
    return np.pi * (np.arange(order) + 0.5) / order


def chebyshev_poles(order: int, ripple: float) -> Array:
    return np.asarray(1j * np.cos(angles(order) - 1j * np.arcsinh(1 / ripple) / order))


def quarter_period(parameter: float) -> float:
    return float(acb(parameter).elliptic_k().real)


def log_nome(modulus: float) -> float:
    return -np.pi * quarter_period(1 - modulus**2) / quarter_period(modulus**2)


def elliptic_roots(order: int, rp: float, rs: float) -> tuple[Array, Array]:
    """The reciprocals of its zeros, and its poles. Jacobi's cd is a ratio of theta functions."""
    narrow = ripple_factor(rp) / ripple_factor(rs)
    nome = np.exp(log_nome(narrow) / order)  # the degree equation

    def thetas(z: Any) -> Any:
        n = np.arange(-16, 16)[:, None]
        above, below = ((nome ** (k * k) * np.cos(2 * k * z)).sum(0) for k in (n + 0.5, n))
        return above / below

    reach = acb.elliptic_f(acb(np.arctan(1 / ripple_factor(rp))), acb(1 - narrow**2))
    shift = np.pi / 2 * float(reach.real) / (order * quarter_period(narrow**2))
    root = thetas(0)  # of the modulus
    return 1j * root * thetas(angles(order)), 1j * thetas(angles(order) - 1j * shift) / root


def bessel(s: Array, order: int, norm: str) -> Array:
    terms = [
        factorial(order + k) / (factorial(order - k) * factorial(k) * 2**k)
        for k in range(order + 1)
    ]
    scale = terms[-1] ** (1 / order) if norm == "phase" else 1.0
    if norm == "mag":  # half of the power passes at 1
        scale, step = 0.0, 8.0
        while (step := step / 2) > 1e-14:
            scale += step * (abs(np.polyval(terms, 1j * (scale + step))) < terms[-1] * 2**0.5)
    return np.asarray(terms[-1] / np.polyval(terms, s * scale))


def prototype(
    s: Array, *, ftype: str, order: int, rp: float = 1.0, rs: float = 40.0, norm: str = "phase"
) -> Array:
    need(s.ndim == 1, "it takes a vector")
    need(0 < order <= MAX_ORDER and 0.01 <= rp <= 6 and 15 <= rs <= 100, "there is no such filter")
    if ftype == "bessel":
        return bessel(s, order, norm)
    inverse_zeros: Array = np.zeros(1)
    poles: Array
    if ftype == "butter":
        poles = 1j * np.exp(1j * angles(order))
    elif ftype == "cheby1":
        poles = chebyshev_poles(order, ripple_factor(rp))
    elif ftype == "cheby2":
        inverse_zeros = 1j * np.cos(angles(order))
        poles = 1 / chebyshev_poles(order, 1 / ripple_factor(rs))
    else:
        inverse_zeros, poles = elliptic_roots(order, rp, rs)
    at_rest = 10 ** (-rp / 20) if ftype in ("cheby1", "ellip") and order % 2 == 0 else 1
    column = s[:, None]
    return np.asarray(
        at_rest * np.prod(1 - column * inverse_zeros, 1) / np.prod(1 - column / poles, 1)
    )


def warped(edges: Array, analog: bool, fs: float | None) -> Array:
    """Where the bilinear transform s = (z - 1) / (z + 1) takes these frequencies from."""
    need(not (analog and fs), "an analog filter has no rate")
    shares = np.ravel(edges) / (8 if analog else (fs or 2) / 2)
    need(((shares > 0.02) & (shares < 0.98)).all(), "an edge is out of range")
    return np.ravel(edges) if analog else np.tan(np.pi / 2 * shares)


def iirfilter(
    at: Array,
    edges: Array,
    *,
    ftype: str,
    order: int,
    btype: str,
    analog: bool = False,
    fs: float | None = None,
    output: str = "ba",
    rp: float = 1.0,
    rs: float = 40.0,
    norm: str = "phase",
) -> Array:
    check_points(at)
    need(edges.shape == ((2,) if btype.startswith("band") else ()), "the edges do not fit")
    ends = warped(edges, analog, fs)
    need((np.diff(ends) > 0.01).all() and order * len(ends) <= 12, "the band is too sharp")
    s = at if analog else (at - 1) / (at + 1)
    s = substituted(s, btype, np.sqrt(ends[0] * ends[-1]), ends[-1] - ends[0])
    return prototype(s, ftype=ftype, order=order, rp=rp, rs=rs, norm=norm)


def a_family(d: Drawing, most: int) -> dict[str, Any]:
    ftype = d.pick(*FAMILIES)
    options = {"rp": d.pick(1.0, 0.1, 3.0), "rs": d.pick(40.0, 20.0, 65.0)}
    taken = {name: x for name, x in options.items() if name in FAMILIES[ftype][1]}
    return {"ftype": ftype, "order": d.integer(1, most), **taken}


def rising_edges(d: Drawing, count: int) -> tuple[Array, dict[str, Any]]:
    """Frequencies, with the options that say in which unit they are."""
    steps = d.rng().uniform(1, 3, count + 1)
    options: dict[str, Any] = d.pick({}, {"analog": True}, {"fs": d.pick(*RATES)})
    top = 8 if "analog" in options else options.get("fs", 2) / 2
    return np.cumsum(steps)[:-1] / steps.sum() * top, options


def band_and_family(d: Drawing) -> Drawn:
    btype = d.pick(*BANDS)
    edges, options = rising_edges(d, 2)
    band = edges if btype.startswith("band") else edges[d.integer(0, 1)]
    return [points(d), real(d, band)], {**options, **a_family(d, 6), "btype": btype}


def resonator(at: Array, centre: Array, *, ftype: str, quality: float, fs: float = 2.0) -> Array:
    """Half of the power passes at the ends of a band that is `centre / quality` wide."""
    check_points(at)
    need(centre.ndim == 0 and quality > 1, "the band is too wide")
    (middle,), s = warped(centre, False, fs), (at - 1) / (at + 1)
    damping = np.tan(np.pi * centre / fs / quality) * (1 + middle**2) * s
    peak = damping / (s * s + damping + middle**2)
    return np.asarray(peak if ftype == "peak" else 1 - peak)


def centre_and_rate(d: Drawing) -> Drawn:
    options: dict[str, Any] = d.some(fs=d.pick(*RATES))
    return [points(d), real(d, d.rng().uniform(0.05, 0.45) * options.get("fs", 2))], options


def comb(
    at: Array,
    *,
    teeth: int,
    quality: float,
    ftype: str = "notch",
    fs: float = 2.0,
    pass_zero: bool = False,
) -> Array:
    check_points(at)
    need(2 < teeth <= MAX_ORDER and quality > 1, "there is no such comb")
    s = (at**teeth - 1) / (at**teeth + 1)
    s = s if pass_zero == (ftype == "peak") else 1 / s
    width = np.tan(np.pi / 2 / quality)
    return np.asarray((width if ftype == "peak" else s) / (s + width))


def of_family(template: str, ftype: str) -> list[Api]:
    """Only Bessel's filters have a `norm`. To the others it makes no difference."""
    norm = "norm=norm" if ftype == "bessel" else ""
    return spelled(template.format(norm=norm), implies="ftype norm", takes=when(ftype=ftype))


_FAMILY = {"ftype": tuple(FAMILIES), "norm": ("phase", "delay", "mag")}
_RESONANCE = {"ftype": ("notch", "peak"), "quality": (30.0, 2.0, 5.5)}
_DESIGN = passing("analog fs output")

OPS = [
    defined(
        "analog_prototype",
        prototype,
        lambda d: ([points(d)], a_family(d, MAX_ORDER)),
        *(
            of_family(evaluated(f"scipy.signal.{name}(order, {more} {{norm}})", "zpk"), ftype)
            for ftype, (name, more) in FAMILIES.items()
        ),
        choices=_FAMILY,
    ),
    defined(
        "iirfilter",
        iirfilter,
        band_and_family,
        *(
            of_family(
                evaluated_in_any_form(
                    f"scipy.signal.{ftype}(order, {more} b, {_DESIGN}, "
                    f"btype=omitted if btype == 'lowpass' else btype, {{norm}})"
                ),
                ftype,
            )
            for ftype, (_, more) in FAMILIES.items()
        ),
        evaluated_in_any_form(
            f"scipy.signal.iirfilter(order, b, {passing('rp rs')}, {_DESIGN}, "
            "btype=omitted if btype == 'bandpass' else btype, "
            "ftype=omitted if ftype == 'butter' else "
            "'bessel_' + norm if ftype == 'bessel' and norm != 'phase' else ftype)"
        ),
        choices={**_FAMILY, "btype": BANDS, "output": ("ba", "zpk", "sos")},
    ),
    defined(
        "resonator",
        resonator,
        centre_and_rate,
        *(
            where(evaluated(f"scipy.signal.iir{ftype}(b, quality, fs=fs)", "ba"), ftype=ftype)
            for ftype in ("notch", "peak")
        ),
        choices=_RESONANCE,
    ),
    defined(
        "iircomb",
        comb,
        lambda d: ([points(d)], {"teeth": d.integer(3, 7), **d.some(pass_zero=True)}),
        evaluated(
            f"scipy.signal.iircomb(fs / teeth, quality, {passing('ftype fs pass_zero')})", "ba"
        ),
        choices={**_RESONANCE, "fs": RATES},
    ),
]
