"""Local extremes of a signal, and how high and wide its peaks are."""

from itertools import combinations, groupby
from math import ceil
from typing import Any

import numpy as np

from difffuzz.catalogue.signals.declare import defined, passing, where
from difffuzz.catalogue.signals.samples import check_vectors, signals
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import need

COMPARISONS = ("greater", "less", "greater_equal", "less_equal")
Bounds = int | Shape | None  # the least, or the least and the most


def extremes(
    x: Array, *, comparison: str, axis: int = 0, order: int = 1, mode: str = "clip"
) -> Any:
    need(0 < order < 8, "it compares with a few neighbours")
    places = np.arange(x.shape[axis])
    shifts = [shift for shift in range(-order, order + 1) if shift]
    neighbours = [np.take(x, places + shift, axis, mode=mode) for shift in shifts]  # type: ignore[call-overload]
    return np.nonzero(getattr(np, comparison)(x, neighbours).all(0))


def signals_and_order(d: Drawing) -> Drawn:
    x, options = signals(d, d.integer(1, 16), 0)
    return [x], options | d.some(order=d.integer(1, 3))


def plateaus(x: Array) -> list[tuple[int, int]]:
    """The first and last place of each run of equal samples that has lower ones on both sides."""
    check_vectors(x)
    need((x == np.rint(x)).all() and np.abs(x).max() < 2**16, "rounding could break a tie")
    runs = [[at for at, _ in run] for _, run in groupby(enumerate(x), lambda pair: pair[1])]
    return [(run[0], run[-1]) for run in runs[1:-1] if x[run[0] - 1] < x[run[0]] > x[run[-1] + 1]]


def base(x: Array, peak: int, step: int, wlen: int | None) -> int:
    """The nearest lowest place on one side, before the signal rises over the peak."""
    need(wlen is None or wlen > 1, "the window is too short")
    reach, places = len(x) if wlen is None else wlen // 2, [peak]
    while 0 <= (at := places[-1] + step) < len(x) and len(places) <= reach and x[at] <= x[peak]:
        places.append(at)
    return min(places, key=lambda at: x[at])


def prominence_of(x: Array, peak: int, wlen: int | None) -> dict[str, Any]:
    left, right = (base(x, peak, step, wlen) for step in (-1, 1))
    rise = x[peak] - max(x[left], x[right])
    return {"prominences": rise, "left_bases": left, "right_bases": right}


def crossing(x: Array, peak: int, end: int, height: float) -> float:
    """Where the signal, joined by lines, first comes down to a height on its way to a base."""
    at, step = peak, np.sign(end - peak)
    while at != end and x[at] > height:
        at += step
    return float(at - step * (height - x[at]) / (x[at - step] - x[at]) if x[at] < height else at)


def width_of(x: Array, peak: int, wlen: int | None, rel_height: float) -> dict[str, Any]:
    need(rel_height * 8 % 1 == 0, "rounding could break a tie")
    rise, *bases = prominence_of(x, peak, wlen).values()
    height = x[peak] - rise * rel_height
    left, right = (crossing(x, peak, end, height) for end in bases)
    return {"widths": right - left, "width_heights": height, "left_ips": left, "right_ips": right}


def measures(
    x: Array, *, peaks: Shape, wlen: int | None = None, rel_height: float | None = None, what: str
) -> Array:
    tops = {at for first, last in plateaus(x) for at in range(first, last + 1)}
    need(peaks and tops.issuperset(peaks), "these are no peaks")
    if what == "prominences":
        return np.transpose([list(prominence_of(x, at, wlen).values()) for at in peaks])
    return np.transpose([list(width_of(x, at, wlen, rel_height or 0.5).values()) for at in peaks])


def is_within(bounds: Bounds, *numbers: float) -> bool:
    low, high = bounds if isinstance(bounds, tuple) else (bounds, np.inf)
    return low is None or bool(low <= min(numbers) and max(numbers) <= high)


def apart(x: Array, peaks: list[int], distance: float) -> list[int]:
    """Of two that are too close, the higher stays."""
    close = (pair for pair in combinations(peaks, 2) if pair[1] - pair[0] < distance)
    need(distance >= 1 and all(x[i] != x[j] for i, j in close), "the docs do not break this tie")
    kept: list[int] = []
    for peak in sorted(peaks, key=lambda at: -x[at]):
        if all(abs(peak - other) >= ceil(distance) for other in kept):
            kept.append(peak)
    return sorted(kept)


def find_peaks(
    x: Array,
    *,
    height: Bounds = None,
    threshold: Bounds = None,
    distance: float = 1.0,
    prominence: Bounds = None,
    width: Bounds = None,
    wlen: int | None = None,
    rel_height: float = 0.5,
    plateau_size: Bounds = None,
) -> Array:
    """A column for each peak: its place, and then its properties in the order of their names."""
    found: dict[int, dict[str, Any]] = {}
    for first, last in plateaus(x):
        peak, size = (first + last) // 2, last - first + 1
        left, right = x[peak] - x[[peak - 1, peak + 1]]
        conditions: list[tuple[Bounds, list[Any], dict[str, Any]]] = [
            (
                plateau_size,
                [size],
                {"plateau_sizes": size, "left_edges": first, "right_edges": last},
            ),
            (height, [x[peak]], {"peak_heights": x[peak]}),
            (threshold, [left, right], {"left_thresholds": left, "right_thresholds": right}),
        ]
        if all(is_within(bounds, *numbers) for bounds, numbers, _ in conditions):
            asked = (facts for bounds, _, facts in conditions if bounds is not None)
            found[peak] = {name: fact for facts in asked for name, fact in facts.items()}
    columns = []
    for peak in apart(x, list(found), distance):
        rise, span = prominence_of(x, peak, wlen), width_of(x, peak, wlen, rel_height)
        facts = found[peak] | (rise if (prominence, width) != (None, None) else {})
        if width is not None:
            facts |= span
            is_whole = span["left_ips"] * 4 % 1 == span["right_ips"] * 4 % 1 == 0
            need(is_whole or np.abs(np.subtract(width, span["widths"])).min() > 1e-9, "it is a tie")
        if is_within(prominence, rise["prominences"]) and is_within(width, span["widths"]):
            columns.append([peak, *(facts[name] for name in sorted(facts))])
    need(columns, "no peak is left")
    return np.transpose(columns)


def hills(d: Drawing) -> Dense:
    rng, count = d.rng(), d.integer(5, 16)
    return d.holding(
        np.repeat(rng.integers(-9, 20, count), rng.choice([1, 1, 1, 1, 2, 3, 4], count))
    )


def hills_and_peaks(d: Drawing) -> Drawn:
    x = hills(d)
    peaks = tuple(d.integer(first, last) for first, last in plateaus(x.values))
    return [x], {"peaks": peaks[:: d.pick(1, 2, -1)], **d.some(wlen=d.integer(2, 9))}


def hills_and_conditions(d: Drawing) -> Drawn:
    options: dict[str, Any] = d.some(wlen=d.integer(2, 9))
    most = {"height": 12, "threshold": 4, "prominence": 9, "width": 3, "plateau_size": 2}
    for name in [d.pick(*most) for _ in range(d.integer(0, 3))]:
        low = d.integer(0, most[name])
        options[name] = (low, low + d.integer(1, 9)) if d.flip() else low
    return [hills(d)], options


def ridge_tops(
    x: Array,
    *,
    widths: Shape,
    reach: int | None = None,
    gap_thresh: int | None = None,
    min_length: int | None = None,
    min_snr: float = 1.0,
    noise_perc: int = 10,
    window_size: int | None = None,
) -> list[int]:
    """Maxima of Ricker's transform are followed from the widest scale to the narrowest."""
    check_vectors(x)
    need(widths and 0 < min(widths) <= max(widths) < 8 and len(x) > 20, "it takes a few widths")
    rows = []
    for width in widths:
        count = min(10 * width, len(x))
        squares = ((np.arange(count) - (count - 1) / 2) / width) ** 2
        row = np.convolve(x, (1 - squares) * np.exp(-squares / 2) / width**0.5)
        rows.append(row[(count - 1) // 2 :][: len(x)])
        need(np.abs(np.diff(rows[-1])).min() > 1e-6 * np.abs(x).max(), "rounding could make a peak")
    ridges: list[list[tuple[int, int]]] = []
    for scale in reversed(range(len(widths))):
        gap = widths[0] if gap_thresh is None else gap_thresh
        live = [(ridge, ridge[-1][1]) for ridge in ridges if ridge[-1][0] - scale - 1 <= gap]
        near = widths[scale] / 4 if reach is None else reach
        for place in extremes(rows[scale], comparison="greater")[0]:
            close = [ridge for ridge, end in live if abs(end - place) <= near]
            need(len(close) < 2 and all(r[-1][0] > scale for r in close), "the ridges fork")
            ridges += [] if close else [[]]
            (close or ridges)[-1].append((scale, place))
    size = ceil(len(x) / 20) if window_size is None else window_size
    need(size > 1, "a peak would be its own noise")
    tops = []
    for ridge in ridges:
        scale, place = ridge[-1]
        around = rows[0][max(place - size // 2, 0) : place + (size + 1) // 2]
        snr = abs(rows[scale][place] / np.percentile(around, noise_perc))
        if snr >= min_snr and len(ridge) >= (len(widths) / 4 if min_length is None else min_length):
            tops.append(place)
    return sorted(tops)


def noise_and_widths(d: Drawing) -> Drawn:
    first = d.integer(1, 3)
    options = d.some(
        reach=1,
        gap_thresh=d.integer(0, 1),
        min_length=d.integer(1, 3),
        noise_perc=d.pick(50, 30),
        window_size=d.integer(3, 12),
    )
    widths = tuple(range(first, first + d.integer(1, 5)))
    return [d.holding(d.rng().standard_normal(d.integer(30, 70)))], {**options, "widths": widths}


_AROUND = passing("axis order mode")
_HEIGHTS = {"rel_height": (0.25, 0.75, 1.0, 1.5)}
_ORDERED = (*FULL_FLOATS, "int64")

OPS = [
    defined(
        "local_extremes",
        extremes,
        signals_and_order,
        f"ns.array(scipy.signal.argrelextrema(a, getattr(ns, comparison), {_AROUND}))",
        *(
            where(f"ns.array(scipy.signal.{name}(a, {_AROUND}))", comparison=comparison)
            for name, comparison in (("argrelmax", "greater"), ("argrelmin", "less"))
        ),
        choices={"comparison": (*COMPARISONS, *COMPARISONS[:2]), "mode": ("clip", "wrap")},
        dtypes=_ORDERED,
    ),
    defined(
        "peak_measures",
        measures,
        hills_and_peaks,
        where("ns.array(scipy.signal.peak_prominences(a, peaks, wlen=wlen))", what="prominences"),
        spelled(
            "ns.array(scipy.signal.peak_widths(a, peaks, rel_height=rel_height, "
            "wlen=omitted if what == 'widths of prominences' or wlen is None else wlen, "
            "prominence_data=omitted if what == 'widths' else "
            "scipy.signal.peak_prominences(a, peaks, wlen)))",
            takes=lambda case: case.options["what"] != "prominences",
        ),
        choices={
            "what": ("prominences", "prominences", "widths", "widths of prominences"),
            **_HEIGHTS,
        },
        dtypes=_ORDERED,
    ),
    defined(
        "find_peaks",
        find_peaks,
        hills_and_conditions,
        "peaks, facts = scipy.signal.find_peaks(a, "
        f"{passing('height threshold distance prominence width wlen rel_height plateau_size')}); "
        "ns.array([peaks, *(facts[name] for name in sorted(facts))], 'float64')",
        choices={"distance": (3.0, 2.0, 4.5, 6.0), **_HEIGHTS},
        dtypes=_ORDERED,
    ),
    defined(
        "find_peaks_cwt",
        ridge_tops,
        noise_and_widths,
        "scipy.signal.find_peaks_cwt(a, widths, max_distances=omitted if reach is None else "
        "[reach] * len(widths), "
        f"{passing('gap_thresh min_length min_snr noise_perc window_size')})",
        choices={"min_snr": (2.0, 0.5)},
    ),
]
