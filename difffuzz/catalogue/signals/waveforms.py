"""Waves, sweeps, pulses and sequences."""

from typing import Any

import numpy as np

from difffuzz.catalogue.creation.declare import indexed, made
from difffuzz.catalogue.signals.declare import defined, passing, where
from difffuzz.catalogue.signals.samples import check_vectors, real, uniform
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape
from difffuzz.ops.gathers import Gathered, need

PHASES = {"phi": (30.0, -90.0, 200.0)}  # in degrees


def times(d: Drawing, low: float, high: float) -> Dense:
    """The first is often 0, where a wave starts."""
    t = d.rng().uniform(low, high, d.integers(d.pick(1, 1, 2), 2, 6))
    t.flat[0] *= d.flip()
    return real(d, t)


def periodic_wave(t: Array, share: Array | None = None, *, wave: str) -> Array:
    """For a share of each period it rises, or is high."""
    phase = t / (2 * np.pi) % 1
    share = np.array(1 if wave == "sawtooth" else 0.5) if share is None else share
    need(((share >= 0) & (share <= 1)).all(), "it is no share")
    if wave == "square":
        return np.where(phase < share, 1.0, -1.0)
    return np.where(phase < share, 2 * phase / share - 1, 2 * (1 - phase) / (1 - share) - 1)


def times_and_share(d: Drawing) -> Drawn:
    t = times(d, -15, 15)
    shares: Any = [], [uniform(d, 0, 1)], [uniform(d, 0, 1, *t.shape)], [real(d, d.pick(0, 1, 0.5))]
    return [t, *d.pick(*shares)], {}


def chirp(
    t: Array,
    sweep: Array,
    *,
    method: str = "linear",
    phi: float = 0.0,
    vertex_zero: bool = True,
    is_complex: bool = False,
) -> Any:
    """The turns are the integral of a frequency that goes from f0 at time 0 to f1 at t1."""
    need(sweep.shape == (3,) and sweep.min() > 0, "it takes f0, t1 and f1")
    f0, t1, f1 = sweep
    u, growth = t / t1, np.log(f1 / f0)
    need(f0 == f1 or abs(growth) > 0.1, "the closed forms lose their digits")
    need(0 <= u.min() <= u.max() <= 1, "the sweep is over")
    parabola = u**3 / 3 if vertex_zero else u - (1 - (1 - u) ** 3) / 3
    turns = {
        "linear": f0 * u + (f1 - f0) * u**2 / 2,
        "quadratic": f0 * u + (f1 - f0) * parabola,
        "logarithmic": f0 * np.expm1(growth * u) / growth,
        "hyperbolic": f0 * np.log1p((f0 / f1 - 1) * u) / (f0 / f1 - 1),
    }[method]
    wave = np.exp(2j * np.pi * (t1 * (f0 * u if f0 == f1 else turns) + phi / 360))
    return wave if is_complex else wave.real


def times_and_sweep(d: Drawing) -> Drawn:
    f0, t1, f1 = d.rng().uniform(0.25, 2, 3)
    sweep = real(d, [f0, t1, f0 if d.integer(0, 7) == 7 else f1])
    return [times(d, 0, t1 * 0.99), sweep], d.some(vertex_zero=False, is_complex=True)


def sweep_poly(t: Array, frequency: Array, *, phi: float = 0.0) -> Array:
    check_vectors(frequency)
    return np.asarray(np.cos(2 * np.pi * (np.polyval(np.polyint(frequency), t) + phi / 360)))


def gausspulse(
    t: Array,
    *,
    fc: float = 1000.0,
    bw: float = 0.5,
    bwr: float = -6.0,
    tpr: float | None = None,
    retquad: bool = False,
    retenv: bool = False,
) -> Array:
    """Its spectrum is down by `bwr` dB at the ends of the band. With `tpr` it gives the cut-off."""
    rate = (np.pi * fc * bw) ** 2 / (-bwr / 5 * np.log(10))
    if tpr is not None:
        return np.asarray(np.sqrt(-tpr / 20 * np.log(10) / rate))
    size = np.exp(-rate * t * t)
    wave = size * np.exp(2j * np.pi * fc * t)
    return np.array(
        [wave.real, *[wave.imag] * retquad, *[size] * retenv] if retquad or retenv else wave.real
    )


def times_and_pulse(d: Drawing) -> Drawn:
    options: dict[str, Any] = d.some(fc=d.pick(5.0, 0.5), retquad=True, retenv=True)
    options |= {"tpr": d.pick(-60.0, -20.0, -45.0)} if d.sometimes() else {}
    return [times(d, -2 / options.get("fc", 1000), 2 / options.get("fc", 1000))], options


def check_state(state: Array) -> None:
    need(state.ndim == 1 and 1 < len(state) < 10 and state.any(), "it is no state")


def max_len_seq(state: Array, *, taps: Shape, length: int | None = None) -> list[Array]:
    """Each bit is the parity of the oldest in the register and those that are tapped."""
    check_state(state)
    length = 2 ** len(state) - 1 if length is None else length
    need(length > 0 and taps and 0 < min(taps) <= max(taps) < len(state), "there is no such tap")
    bits = [int(x != 0) for x in state]
    for start in range(length):
        bits.append(sum(bits[start + tap] for tap in {0, *taps}) % 2)
    return [np.array(bits[:length]), np.array(bits[length:])]


def start_and_correlation(state: Array, *, is_seeded: bool = False) -> Array:
    """With the default taps, the sequence agrees with each shift of itself as little as it can."""
    check_state(state)
    period = 2 ** len(state) - 1
    return np.array([*(state != 0 if is_seeded else state * 0 + 1), period, *[-1] * (period - 1)])


def a_state(d: Drawing) -> Dense:
    return d.holding(d.rng().integers(0, 2, d.integer(2, 9)))


def state_and_taps(d: Drawing) -> Drawn:
    state = a_state(d)
    taps = d.integers(d.integer(1, 3), 1, state.size - 1)
    return [state], {"taps": taps, **d.some(length=d.integer(1, 40))}


def place_of_one(*, shape: int | Shape, dtype: str, idx: Any = None) -> Gathered:
    sides = np.ravel(shape)
    place = sides // 2 if idx == "mid" else np.broadcast_to(idx or 0, sides.shape)
    need(((-sides <= place) & (place < sides)).all(), "there is no such place")
    is_one = lambda at: (int((place % sides == at).all()),)  # noqa: E731
    return indexed(*map(int, sides))._replace(given=is_one)


OPS = [
    defined(
        "periodic_wave",
        periodic_wave,
        times_and_share,
        where("scipy.signal.sawtooth(a, width=b)", wave="sawtooth"),
        where("scipy.signal.square(a, duty=b)", wave="square"),
        choices={"wave": ("sawtooth", "square")},
        dtypes=FULL_FLOATS,
    ),
    defined(
        "chirp",
        chirp,
        times_and_sweep,
        f"scipy.signal.chirp(a, *b, {passing('method phi vertex_zero')}, complex=is_complex)",
        choices={"method": ("linear", "quadratic", "logarithmic", "hyperbolic"), **PHASES},
    ),
    defined(
        "sweep_poly",
        sweep_poly,
        lambda d: ([times(d, -2, 2), uniform(d, -2, 2, d.integer(1, 4))], {}),
        "scipy.signal.sweep_poly(a, b, phi=phi)",
        choices=PHASES,
    ),
    defined(
        "gausspulse",
        gausspulse,
        times_and_pulse,
        "ns.array(scipy.signal.gausspulse(a if tpr is None else 'cutoff', "
        f"{passing('fc bw bwr retquad retenv')}, tpr=omitted if tpr in (None, -60) else tpr))",
        choices={"bw": (0.25, 1.0), "bwr": (-3.0, -12.0)},
    ),
    defined(
        "shift_register",
        max_len_seq,
        state_and_taps,
        f"scipy.signal.max_len_seq(len(a), a, {passing('length taps')})[part]",
        parts=(0, 1),
    ),
    defined(
        "max_len_seq",
        start_and_correlation,
        lambda d: ([a_state(d)], d.some(is_seeded=True)),
        "bits = scipy.signal.max_len_seq(len(a), state=a if is_seeded else omitted)[0]; "
        "power = abs(ns.fft.fft(2.0 * bits - 1)) ** 2; "
        "ns.append(bits[:len(a)], ns.rint(ns.fft.ifft(power).real))",
    ),
    made(
        "unit_impulse",
        lambda value: value,
        "scipy.signal.unit_impulse(shape, idx=idx, dtype=dtype)",
        gather=place_of_one,
        dtypes=("float64", "float32", "int32", "complex64"),
        choices={
            "shape": (5, 4, 1, 8, (3, 4), (4, 3), (2, 5, 3), (6,)),
            "idx": ("mid", "mid", 1, 2, -1, (1, 2), (2, -1), (0, 3, 1)),
        },
    ),
]
