"""B-splines on a regular grid, and the symmetric filters that give their coefficients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from difffuzz.catalogue.signals.declare import defined, in_single, passing, where
from difffuzz.catalogue.signals.samples import check_vectors, real, samples, uniform
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import FULL_FLOATS, FULL_PRECISION, Array
from difffuzz.ops.api import spelled, when
from difffuzz.ops.gathers import need

Gain = Callable[[Array], Any]  # of a filter, at each angular frequency
PREFIXES = {3: "c", 2: "q"}  # of SciPy's functions, by the degree
SMOOTHINGS = (0.25, 1.0, 5.0)
# The last rows and columns of a smoothed image rest on a sum that is cut short, at a precision
# that the docs do not state. They are not judged; `symmetric_iir` judges the same sum.
MARGIN = 12
CROPPED = f"[:-{MARGIN}, :-{MARGIN}]"


def mirrored(x: Array, gain: Gain, axis: int = -1) -> Array:
    """The filter applied to the signal with its mirror images, which repeat each end sample."""
    x = np.moveaxis(x, axis, -1)
    n = x.shape[-1]
    spectrum = np.fft.fft(np.concatenate([x, x[..., ::-1]], -1))
    y = np.fft.ifft(spectrum * gain(np.pi * np.arange(2 * n) / n))[..., :n]
    return np.moveaxis(y.real, -1, axis)


def on_every_axis(x: Array, gain: Gain) -> Array:
    for axis in range(x.ndim):
        x = mirrored(x, gain, axis)
    return x


def sampled_spline(degree: int, w: Array) -> Array:
    """The gain of the B-spline's values at the knots, which go as 1, 4, 1 or as 1, 6, 1."""
    middle = 4 if degree == 3 else 6
    return np.asarray((middle + 2 * np.cos(w)) / (middle + 2))


def stiffness(degree: int, lamb: float, w: Array) -> Array:
    """`lamb` weighs the squared second differences of the spline against its squared errors."""
    return np.asarray(sampled_spline(degree, w) + lamb * (2 - 2 * np.cos(w)) ** 2)


def coefficients(x: Array, *, degree: int, lamb: float = 0.0) -> Array:
    need(x.ndim in (1, 2) and (lamb == 0 or (degree == 3 and 0.1 <= lamb <= 5)), "it has none")
    found = on_every_axis(x, lambda w: 1 / stiffness(degree, lamb, w))
    return found[:-MARGIN, :-MARGIN] if lamb and x.ndim == 2 else found


def spline_filter(x: Array, *, lamb: float = 5.0) -> Array:
    need(x.ndim == 2 and 0.1 <= lamb <= 5, "it takes an image, and some smoothing")
    found = on_every_axis(x, lambda w: sampled_spline(3, w) / stiffness(3, lamb, w))
    return found[:-MARGIN, :-MARGIN]


def long_image(d: Drawing) -> Any:
    """SciPy refuses one that ends before the sums for its boundaries have converged."""
    return samples(d, *d.integers(2, 30, 36))


def samples_to_fit(d: Drawing) -> Drawn:
    degree = d.pick(3, 3, 2)
    options: dict[str, Any] = {"degree": degree}
    if degree == 3 and d.integer(0, 2) == 2:
        options["lamb"] = d.pick(*SMOOTHINGS)
    if d.flip():
        return [samples(d, d.integer(1, 8) if d.sometimes() else d.integer(16, 40))], options
    x = long_image(d) if "lamb" in options else samples(d, *d.integers(2, 16, 20))
    return [x], options


def spline_at(weights: Array, x: Array, *, degree: int, dx: float = 1.0, x0: float = 0.0) -> Array:
    check_vectors(weights, x)
    need((last := len(weights) - 1) > 0 and np.abs(x / dx).max() < 64, "it is too far out")
    at = last - np.abs((x - x0) / dx % (2 * last) - last)
    gaps = np.abs(at[:, None] - np.arange(-1, last + 2))
    reach = (degree + 1) / 2
    outer, inner = (np.maximum(edge - gaps, 0) ** degree for edge in (reach, reach - 1))
    basis = (outer - (degree + 1) * inner) / (6 if degree == 3 else 2)
    return np.asarray(basis @ np.pad(weights, 1, "edge"))


def weights_and_points(d: Drawing) -> Drawn:
    n = d.integer(2, 8)
    return [samples(d, n), uniform(d, -n, 2 * n, d.integer(1, 9))], {}


def gauss_spline(x: Array, *, degree: int) -> Array:
    need(degree >= 0, "there is no such spline")
    variance = (degree + 1) / 12
    return np.asarray(np.exp(-x * x / (2 * variance)) / np.sqrt(2 * np.pi * variance))


def symmetric_iir(x: Array, first: Array, second: Array, *, order: int) -> Array:
    """The first order takes a gain and a pole, and the second the radius and angle of a pair."""
    need(x.ndim in (1, 2) and first.ndim == second.ndim == 0, "it takes signals and two numbers")
    poles = second[None] if order == 1 else first * np.exp([1j * second, -1j * second])
    need(0.05 < np.abs(poles).max() < 0.6, "it decays too slowly, or at once")
    top = first if order == 1 else abs(np.prod(1 - poles)) ** 2
    return mirrored(x, lambda w: top / np.abs(np.prod(1 - np.outer(np.exp(1j * w), poles), 1)) ** 2)


def signals_and_poles(d: Drawing) -> Drawn:
    x, order = samples(d, *d.pick((), (), (2,), (3,)), d.integer(30, 40)), d.pick(1, 2)
    pole = real(d, d.rng().uniform(0.1, 0.4) * (d.pick(1, -1) if order == 1 else 1))
    other = uniform(d, 0.3, 2.8)
    return [x, *((other, pole) if order == 1 else (pole, other))], {"order": order}


def sepfir2d(x: Array, along_rows: Array, along_columns: Array) -> Array:
    check_vectors(along_rows, along_columns)
    need(x.ndim == 2 and len(along_rows) % 2 and len(along_columns) % 2, "it takes odd filters")
    for taps in (along_rows, along_columns):
        # There SciPy writes past the end of its result, and so spoils the calls that follow.
        need(x.shape[1] >= len(taps) // 2, "half of a filter is longer than the image")
        padded = np.pad(x, [(0, 0), (len(taps) // 2,) * 2], "symmetric")
        x = np.array([np.convolve(row, taps, "valid") for row in padded]).T
    return x


def image_and_filters(d: Drawing) -> Drawn:
    lengths = [d.pick(3, 5, 1, 7) for _ in range(2)]
    shape = d.integers(2, 1, 6) if d.sometimes() else [n + d.integer(0, 4) for n in lengths[::-1]]
    return [samples(d, *shape), *(samples(d, n) for n in lengths)], {}


def fitting(degree: int, rank: int, more: str = "") -> Any:
    call = f"scipy.signal.{PREFIXES[degree]}spline{rank}d(a, lamb=lamb, {more})"
    return spelled(
        in_single(call if rank == 1 else f"{call}{CROPPED} if lamb else {call}"),
        implies="degree",
        takes=lambda case: when(degree=degree)(case) and len(case.operands[0].shape) == rank,
    )


OPS = [
    defined(
        "spline_coefficients",
        coefficients,
        samples_to_fit,
        *(fitting(degree, 1) for degree in PREFIXES),
        *(fitting(degree, 2, "precision=precision") for degree in PREFIXES),
        choices={"degree": tuple(PREFIXES), "precision": (1e-7,)},
    ),
    defined(
        "smoothed_image",
        spline_filter,
        lambda d: ([long_image(d)], {}),
        in_single(f"scipy.signal.spline_filter(a, lmbda=lamb){CROPPED}"),
        choices={"lamb": SMOOTHINGS},
    ),
    defined(
        "cardinal_spline",
        spline_at,
        weights_and_points,
        *(
            where(f"scipy.signal.{prefix}spline1d_eval(a, b, {passing('dx x0')})", degree=degree)
            for degree, prefix in PREFIXES.items()
        ),
        choices={"degree": tuple(PREFIXES), "dx": (0.5, 2.0, 3.0), "x0": (1.0, -2.5)},
    ),
    defined(
        "gauss_spline",
        gauss_spline,
        lambda d: (
            [uniform(d, -3, 3, *d.integers(d.pick(1, 2), 1, 5))],
            {"degree": d.integer(0, 7)},
        ),
        "scipy.signal.gauss_spline(a, degree)",
        dtypes=FULL_FLOATS,
    ),
    defined(
        "symmetric_iir",
        symmetric_iir,
        signals_and_poles,
        *(
            where(
                in_single(
                    f"scipy.signal.symiirorder{order}(a, float(b), float(c), precision=precision)"
                ),
                order=order,
            )
            for order in (1, 2)
        ),
        choices={"order": (1, 2), "precision": (1e-7,)},
    ),
    defined(
        "sepfir2d",
        sepfir2d,
        image_and_filters,
        "scipy.signal.sepfir2d(a, b, c)",
        dtypes=FULL_PRECISION,
    ),
]
