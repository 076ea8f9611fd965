"""Frequency responses of digital and analog filters."""

from typing import Any

import numpy as np

from difffuzz.catalogue.signals.declare import DOUBLES, defined, in_single, passing
from difffuzz.catalogue.signals.rational import (
    check_proper,
    ratio,
    ratio_of_delays,
    zeros_poles_gain,
)
from difffuzz.catalogue.signals.recursions import a_filter, stable
from difffuzz.catalogue.signals.samples import (
    RATES,
    check_stable,
    check_vectors,
    polynomial,
    real,
    samples,
    sections,
    uniform,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array
from difffuzz.ops.gathers import ArrayOption, need

TURN = 2 * np.pi


def on_the_circle(
    given: Array | None,
    count: int = 512,
    whole: bool = False,
    fs: float = TURN,
    to_end: bool = False,
) -> tuple[Array, Array]:
    """The frequencies in the unit of the rate, and the points of the unit circle."""
    need(
        count > 0 and (given is None or (given.ndim == 1 and np.isrealobj(given))), "there are none"
    )
    if given is None:
        given = np.linspace(0, fs if whole else fs / 2, count, endpoint=to_end and not whole)
    return given, np.exp(1j * TURN * given / fs)


def freqz(
    num: Array,
    den: Array | None = None,
    *,
    given: ArrayOption = None,
    count: int = 512,
    whole: bool = False,
    fs: float = TURN,
    include_nyquist: bool = False,
) -> list[Array]:
    den = np.ones(1) if den is None else den
    check_vectors(num)
    check_stable(den)
    frequencies, z = on_the_circle(given, count, whole, fs, include_nyquist)
    return [frequencies, ratio_of_delays(num, den, z)]


def freqz_sos(
    sos: Array,
    *,
    given: ArrayOption = None,
    count: int = 512,
    whole: bool = False,
    fs: float = TURN,
) -> list[Array]:
    frequencies, z = on_the_circle(given, count, whole, fs)
    return [frequencies, np.prod([ratio_of_delays(*stage, z) for stage in stable(sos)], 0)]


def group_delay(
    num: Array,
    den: Array,
    *,
    given: ArrayOption = None,
    count: int = 512,
    whole: bool = False,
    fs: float = TURN,
) -> list[Array]:
    check_stable(num)
    check_stable(den)
    frequencies, z = on_the_circle(given, count, whole, fs)
    above, below = (ratio_of_delays(x * np.arange(len(x)), x, z).real for x in (num, den))
    need(np.abs(above - below).max() > 0.01, "it is mostly rounding")
    return [frequencies, above - below]


def discrete_response(
    num: Array,
    den: Array,
    *,
    given: ArrayOption = None,
    count: int = 512,
    whole: bool = False,
    fs: float = TURN,
) -> list[Array]:
    """Here the coefficients are those of falling powers of z."""
    check_proper(num, den)
    check_stable(den)
    frequencies, z = on_the_circle(given, count, whole, fs)
    return [frequencies, ratio(num, den, z)]


def analog_response(num: Array, den: Array, frequencies: Array) -> list[Array]:
    check_proper(num, den)
    need(frequencies.ndim == 1 and np.roots(den).real.max() < -0.05, "it is not stable")
    return [frequencies, ratio(num, den, 1j * frequencies)]


def magnitude_and_phase(response: Array) -> list[Array]:
    """In decibels, and in degrees with no jumps."""
    phase = np.unwrap(np.angle(response))
    need(np.abs(np.diff(phase, prepend=0)).max() < 3.1, "the phase could go either way round")
    need(np.abs(response).min() > 1e-6, "a zero has no phase")
    return [20 * np.log10(np.abs(response)), np.degrees(phase)]


def bode(num: Array, den: Array, frequencies: Array) -> list[Array]:
    return [frequencies, *magnitude_and_phase(analog_response(num, den, frequencies)[1])]


def dbode(
    num: Array, den: Array, *, dt: float, given: ArrayOption = None, count: int = 100
) -> list[Array]:
    frequencies, response = discrete_response(num, den, given=given, count=count)
    return [frequencies / dt, *magnitude_and_phase(response)]


def chosen_frequencies(num: Array, den: Array, *, count: int) -> list[int]:
    """How many there are. They are evenly spaced in logarithm, and span the zeros and poles."""
    analog_response(num, den, np.ones(1))
    need(count > 2 and np.abs(np.roots(num)).min(initial=1) > 1e-3, "there is no range")
    return [count, True, True]


def a_grid(d: Drawing, *, has_whole: bool = True) -> dict[str, Any]:
    if d.sometimes():
        return {"given": real(d, np.sort(d.rng().uniform(0, 3, d.integer(1, 6))))}
    count = {} if d.sometimes() else {"count": d.integer(1, 16)}
    return count | (d.some(whole=True) if has_whole else {})


def filter_and_grid(d: Drawing) -> Drawn:
    operands = a_filter(d) if d.flip() else [samples(d, d.integer(1, 9))]
    return operands, a_grid(d) | d.some(include_nyquist=True)


def a_system(d: Drawing, shift: float = 0) -> list[Any]:
    """An analog one has its poles shifted to the left."""
    order = d.integer(1, 4)
    return [polynomial(d, d.integer(0, order)), polynomial(d, order, shift=shift)]


def system_and_frequencies(d: Drawing) -> Drawn:
    frequencies = np.sort(uniform(d, 0.05, 4, d.integer(1, 8)).values)
    return [*a_system(d, -1), real(d, frequencies)], {}


def _grid(keyword: str) -> str:
    return f"{keyword}=(omitted if count == 512 else count) if given is None else given"


def _system(*more: str) -> str:
    """A tuple in the form that the option `form` says."""
    forms = ("a, b", zeros_poles_gain("a", "b"), "*scipy.signal.tf2ss(a, b)")
    tf, zpk, ss = (f"({', '.join([x, *more])},)" for x in forms)
    return f"{zpk} if form == 'zpk' else {ss} if form == 'ss' else {tf}"


def _spanning(call: str) -> str:
    return (
        f"at = {call}; sizes = abs(ns.append(ns.roots(a), ns.roots(b))); "
        "ns.array([len(at), ns.allclose(at, ns.geomspace(at[0], at[-1], len(at))), "
        "at[0] < sizes.min() <= sizes.max() < at[-1]])"
    )


_ZPK = zeros_poles_gain("a", "b")
_GRID = f"{_grid('worN')}, {passing('whole fs')}"
_RESPONSE: dict[str, Any] = {"parts": (1, 1, 1, 0), "choices": {"fs": RATES}}
_FORMS = {"form": ("zpk", "ss")}

OPS = [
    defined(
        "freqz",
        freqz,
        filter_and_grid,
        f"scipy.signal.freqz(a, a=b, {_GRID}, include_nyquist=include_nyquist)[part]",
        dtypes=DOUBLES,
        **_RESPONSE,
    ),
    defined(
        "freqz_sos",
        freqz_sos,
        lambda d: ([sections(d)], a_grid(d)),
        f"scipy.signal.freqz_sos(a, {_GRID})[part]",
        f"scipy.signal.sosfreqz(a, {_GRID})[part]",
        **_RESPONSE,
    ),
    defined(
        "group_delay",
        group_delay,
        lambda d: (a_system(d)[:: d.pick(1, -1)], a_grid(d)),
        in_single(f"scipy.signal.group_delay((a, b), {_grid('w')}, {passing('whole fs')})[part]"),
        **_RESPONSE,
    ),
    defined(
        "discrete_response",
        discrete_response,
        lambda d: (a_system(d), a_grid(d)),
        in_single(f"scipy.signal.freqz_zpk({_ZPK}, {_GRID})[part]", "complex64"),
        in_single(
            f"scipy.signal.dfreqresp({_system('0.5')}, w=given, n=count or 512, whole=whole)[part]",
            "complex64",
        ),
        parts=(1, 1, 1, 0),
        choices={"fs": RATES, **_FORMS},
    ),
    defined(
        "analog_response",
        analog_response,
        system_and_frequencies,
        in_single("scipy.signal.freqs(a, b, c)[part]", "complex64"),
        in_single(f"scipy.signal.freqs_zpk({_ZPK}, c)[part]", "complex64"),
        in_single(f"scipy.signal.freqresp({_system()}, c)[part]", "complex64"),
        parts=(1, 1, 1, 0),
        choices=_FORMS,
    ),
    defined(
        "bode",
        bode,
        system_and_frequencies,
        in_single(f"scipy.signal.bode({_system()}, c)[part]"),
        parts=(1, 2, 1, 2, 0),
        choices=_FORMS,
    ),
    defined(
        "dbode",
        dbode,
        lambda d: (a_system(d), a_grid(d, has_whole=False)),
        in_single(f"scipy.signal.dbode({_system('dt')}, w=given, n=count)[part]"),
        parts=(1, 2, 0),
        choices={"dt": (0.5, 2.0, 1.0), **_FORMS},
    ),
    defined(
        "chosen_frequencies",
        chosen_frequencies,
        lambda d: (a_system(d, -1), {"count": d.integer(3, 30)}),
        _spanning(
            "scipy.signal.findfreqs(ns.roots(a) if kind == 'zp' else a, "
            "ns.roots(b) if kind == 'zp' else b, count, kind=kind)"
        ),
        _spanning("scipy.signal.freqs(a, b, count)[0]"),
        _spanning(f"scipy.signal.freqs_zpk({_ZPK}, count)[0]"),
        _spanning("scipy.signal.freqresp((a, b), n=count)[0]"),
        _spanning("scipy.signal.bode((a, b), n=count)[0]"),
        choices={"kind": ("zp",)},
    ),
]
