"""Filters that follow a difference equation: forwards, and forwards and then backwards."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from difffuzz.catalogue.signals.declare import defined, in_single, or_none, passing
from difffuzz.catalogue.signals.samples import (
    check_stable,
    check_vectors,
    polynomial,
    samples,
    sections,
    signals,
    some_arrays,
    split,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, with_side
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import FULL_FLOATS, FULL_PRECISION, Array
from difffuzz.ops.gathers import ArrayOption, need

Stage = tuple[Array, Array]  # a numerator and a denominator
PADS: dict[str, dict[str, Any]] = {
    "odd": {"mode": "reflect", "reflect_type": "odd"},
    "even": {"mode": "reflect"},
    "constant": {"mode": "edge"},
    "none": {},
}


def normalised(num: Array, den: Array) -> Stage:
    """Both of one length, with a leading 1 in the denominator."""
    check_vectors(num, den)
    length = max(len(num), len(den))
    return np.pad(num, (0, length - len(num))) / den[0], np.pad(den, (0, length - len(den))) / den[
        0
    ]


def filtered(stage: Stage, x: Array, state: Array | None = None) -> tuple[Array, Array]:
    """The output and the last state of the transposed direct form II. Time is the first axis."""
    num, den = normalised(*stage)
    state = np.zeros((len(num) - 1, *x.shape[1:])) if state is None else state
    delays = np.zeros((len(num), *x.shape[1:]), np.result_type(num, den, x, state))
    need(state.shape == delays[1:].shape, "the state does not fit")
    delays[:-1] = state
    outputs = []
    for sample in x:
        outputs.append(y := num[0] * sample + delays[0])
        delays[:-1] = (
            delays[1:] + np.multiply.outer(num[1:], sample) - np.multiply.outer(den[1:], y)
        )
    return np.array(outputs), delays[:-1]


def steady(stages: Sequence[Stage]) -> list[Array]:
    """The state of each, long after a unit step."""
    level, states = 1, []
    for num, den in (normalised(*x) for x in stages):
        gain = num.sum() / den.sum()
        states.append(level * np.cumsum((num - gain * den)[:0:-1])[::-1])
        level = level * gain
    return states


def there_and_back(stages: Sequence[Stage], x: Array, padtype: str, padlen: int) -> Array:
    """Each pass starts as if its first sample had always been there."""
    edge = 0 if padtype == "none" else padlen
    need(0 <= edge < len(x), "the signal is too short")
    x = np.pad(x, [(edge, edge)] + [(0, 0)] * (x.ndim - 1), **PADS[padtype])
    for _ in range(2):
        first = x[0]
        for stage, state in zip(stages, steady(stages), strict=True):
            x = filtered(stage, x, np.multiply.outer(state, first))[0]
        x = x[::-1]
    return x[edge : len(x) - edge]


def gustafsson(stage: Stage, x: Array) -> Array:
    """From the first states with which it matters least which pass comes first."""
    order = max(map(len, stage)) - 1

    def both_ways(x: Array, states: Array) -> tuple[Array, Array]:
        early, late = states[:order], states[order:]
        one = filtered(stage, filtered(stage, x, early)[0][::-1], late)[0][::-1]
        return one, one - filtered(stage, filtered(stage, x[::-1], late)[0][::-1], early)[0]

    rows = x.reshape(len(x), -1)
    effects = both_ways(np.zeros((len(x), 2 * order)), np.eye(2 * order))[1]
    need(order and len(x) > 2 * order and np.linalg.cond(effects) < 100, "no one state is best")
    gap = both_ways(rows, np.zeros((2 * order, rows.shape[1])))[1]
    return both_ways(rows, np.linalg.lstsq(effects, -gap)[0])[0].reshape(x.shape)


def lfilter(
    num: Array, den: Array, x: Array, *, axis: int = -1, zi: ArrayOption = None
) -> list[Array]:
    check_stable(den)
    state = None if zi is None else np.moveaxis(zi, axis, 0)
    results = filtered((num, den), np.moveaxis(x, axis, 0), state)
    return [np.moveaxis(each, 0, axis) for each in results[: 1 if zi is None else 2]]


def stable(sos: Array) -> list[Stage]:
    for _, den in (stages := split(sos)):
        check_stable(den)
    return stages


def sosfilt(sos: Array, x: Array, *, axis: int = -1, zi: ArrayOption = None) -> list[Any]:
    need(zi is None or len(zi) == len(sos), "each section has its state")
    states = []
    for place, stage in enumerate(stable(sos)):
        x, *state = lfilter(*stage, x, axis=axis, zi=None if zi is None else zi[place])
        states += state
    return [x] if zi is None else [x, states]


def filtfilt(
    num: Array,
    den: Array,
    x: Array,
    *,
    axis: int = -1,
    padtype: str = "odd",
    padlen: int | None = None,
    method: str = "pad",
    irlen: int | None = None,
) -> Array:
    check_stable(den)
    x, taps = np.moveaxis(x, axis, 0), max(len(num), len(den))
    need(taps > 1, "it is no filter")
    if method == "pad":
        y = there_and_back([(num, den)], x, padtype, 3 * taps if padlen is None else padlen)
    else:
        is_whole = irlen is None or 2 * irlen >= len(x) or (len(den) == 1 and irlen >= taps)
        need(is_whole, "it would cut the impulse response short")
        y = gustafsson((num, den), x)
    return np.moveaxis(y, 0, axis)


def sosfiltfilt(
    sos: Array, x: Array, *, axis: int = -1, padtype: str = "odd", padlen: int | None = None
) -> Array:
    stages = stable(sos)
    if padlen is None:
        padlen = 3 * (2 * len(sos) + 1 - min((sos[:, 2] == 0).sum(), (sos[:, 5] == 0).sum()))
    return np.moveaxis(there_and_back(stages, np.moveaxis(x, axis, 0), padtype, padlen), 0, axis)


def lfilter_zi(num: Array, den: Array) -> Array:
    check_stable(den)
    need(max(len(num), len(den)) > 1, "it has no state")
    return steady([(num, den)])[0]


def lfiltic(num: Array, den: Array, outputs: Array, inputs: Array | None = None) -> Array:
    """Both histories start with their latest sample."""
    num, den = normalised(num, den)
    need(len(num) > 1, "it has no state")
    histories = (np.zeros(1) if inputs is None else inputs, outputs)
    check_vectors(*histories)
    x, y = (np.pad(each, (0, len(num))) for each in histories)
    return np.array(
        [num[k:] @ x[: len(num) - k] - den[k:] @ y[: len(num) - k] for k in range(1, len(num))]
    )


def deconvolve(signal: Array, divisor: Array) -> tuple[Array, Array]:
    check_stable(divisor)
    need(signal.ndim == 1 and len(signal) >= len(divisor), "the divisor is the longer")
    rest, quotient = signal + 0 * divisor[0], []
    for place in range(len(signal) - len(divisor) + 1):
        quotient.append(rest[place] / divisor[0])
        rest[place : place + len(divisor)] -= quotient[-1] * divisor
    need(np.abs(rest).max() > np.abs(signal).max() / 16, "what remains is mostly rounding")
    return np.array(quotient), rest


def a_filter(d: Drawing, least: int = 1) -> list[Dense]:
    return [samples(d, d.integer(least, 4)), polynomial(d, d.integer(0, 3))]


def filter_and_signals(d: Drawing) -> Drawn:
    (num, den), (x, options) = a_filter(d), signals(d, d.integer(1, 12))
    if (order := max(num.size, den.size) - 1) and d.flip():
        state = samples(d, *with_side(x.shape, options.get("axis", -1), order))
        return [num, den, x], {**options, "zi": state}
    return [num, den, x], {**options, "part": 0}


def sections_and_signals(d: Drawing) -> Drawn:
    sos, (x, options) = sections(d), signals(d, d.integer(1, 12))
    if d.flip():
        state = samples(d, sos.shape[0], *with_side(x.shape, options.get("axis", -1), 2))
        return [sos, x], {**options, "zi": state}
    return [sos, x], {**options, "part": 0}


def padded_signals(d: Drawing, default: int) -> tuple[Dense, dict[str, Any]]:
    padlen = d.integer(0, 6) if d.flip() else None
    x, options = signals(d, (default if padlen is None else padlen) + d.integer(1, 10))
    return x, options if padlen is None else {**options, "padlen": padlen}


def filter_and_padding(d: Drawing) -> Drawn:
    num, den = a_filter(d, 2)
    x, options = padded_signals(d, 3 * max(num.size, den.size))
    if d.flip():
        options |= d.some(irlen=num.size + 1 if den.size == 1 else 12)
    return [num, den, x], options


def sections_and_padding(d: Drawing) -> Drawn:
    sos = sections(d)
    x, options = padded_signals(d, 6 * sos.shape[0] + 3)
    return [sos, x], options


def filter_and_histories(d: Drawing) -> Drawn:
    inputs = some_arrays(d, x=samples(d, d.integer(1, 4))).values()
    return [*a_filter(d, 2), samples(d, d.integer(1, 4)), *inputs], {}


def signal_and_divisor(d: Drawing) -> Drawn:
    divisor = polynomial(d, d.integer(1, 4))
    return [samples(d, divisor.size + d.integer(0, 6)), divisor], {}


_WITH_STATE = "axis=axis, zi=zi); found if zi is None else found[part]"
_PADDED = f"{passing('axis padlen')}, {or_none('padtype', 'odd')}"

OPS = [
    defined(
        "lfilter",
        lfilter,
        filter_and_signals,
        f"found = scipy.signal.lfilter(a, b, c, {_WITH_STATE}",
        parts=(0, 1),
        dtypes=FULL_PRECISION,
    ),
    defined(
        "sosfilt",
        sosfilt,
        sections_and_signals,
        f"found = scipy.signal.sosfilt(a, b, {_WITH_STATE}",
        parts=(0, 1),
        dtypes=FULL_PRECISION,
    ),
    defined(
        "filtfilt",
        filtfilt,
        filter_and_padding,
        in_single(f"scipy.signal.filtfilt(a, b, c, {_PADDED}, {passing('method irlen')})"),
        choices={"padtype": tuple(PADS), "method": ("pad", "gust")},
    ),
    defined(
        "sosfiltfilt",
        sosfiltfilt,
        sections_and_padding,
        f"scipy.signal.sosfiltfilt(a, b, {_PADDED})",
        choices={"padtype": tuple(PADS)},
        dtypes=FULL_FLOATS,
    ),
    defined(
        "lfilter_zi",
        lfilter_zi,
        lambda d: (a_filter(d, 2), {}),
        "scipy.signal.lfilter_zi(a, b)",
        dtypes=FULL_PRECISION,
    ),
    defined(
        "sosfilt_zi",
        lambda sos: steady(stable(sos)),
        lambda d: ([sections(d)], {}),
        "scipy.signal.sosfilt_zi(a)",
        dtypes=FULL_FLOATS,
    ),
    defined(
        "lfiltic",
        lfiltic,
        filter_and_histories,
        "scipy.signal.lfiltic(a, b, c, x=d)",
        dtypes=FULL_PRECISION,
    ),
    defined(
        "deconvolve",
        deconvolve,
        signal_and_divisor,
        "scipy.signal.deconvolve(a, b)[part]",
        parts=(0, 1),
        dtypes=FULL_PRECISION,
    ),
]
