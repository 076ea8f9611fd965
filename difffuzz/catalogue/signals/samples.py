"""Drawing signals and filters, and the plain tools that their definitions share."""

from typing import Any

import numpy as np

from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import Array, Shape, cast, component, kind
from difffuzz.model.options import Option
from difffuzz.ops.gathers import need

WINDOWS = ("hann", "hamming", "boxcar", "blackman", "bartlett", "tukey", "kaiser")
RATES = (2.5, 8.0, 0.5, 1000.0)


def samples(d: Drawing, *shape: int) -> Dense:
    """Ordinary numbers, which are now and then whole, and so tied."""
    rng = d.rng()
    parts = rng.standard_normal((2, *shape)) * rng.choice([1, 3, 20]) + rng.choice([0, 0, 2])
    if kind(d.dtype) == "integer" or d.sometimes():
        parts = rng.integers(-9, 10, (2, *shape))
    return d.holding(parts[0] + 1j * parts[1] if kind(d.dtype) == "complex" else parts[0])


def real(d: Drawing, values: Any) -> Dense:
    return Dense(cast(values, component(d.dtype)))


def uniform(d: Drawing, low: float, high: float, *shape: int) -> Dense:
    return real(d, d.rng().uniform(low, high, shape))


def signals(d: Drawing, length: int, default: int = -1) -> tuple[Dense, dict[str, Any]]:
    """A batch of them, and the option that says along which axis they lie, if it is needed."""
    shape = list(d.integers(d.pick(0, 1, 1, 2), 1, 3))
    axis = d.integer(-len(shape) - 1, len(shape)) if d.flip() else default
    shape.insert(axis % (len(shape) + 1), length)
    return samples(d, *shape), {} if axis == default else {"axis": axis}


def some_arrays(d: Drawing, **arrays: Dense) -> dict[str, Any]:
    return {name: x for name, x in arrays.items() if d.flip()}


def roots(d: Drawing, count: int, radius: float = 0.8) -> Array:
    """Those of a real polynomial, inside a circle."""
    rng, pairs = d.rng(), d.integer(0, count // 2)
    upper = rng.uniform(0.2, radius, pairs) * np.exp(1j * rng.uniform(0.3, 2.8, pairs))
    alone = count - 2 * pairs
    on_the_axis = rng.uniform(0.1, radius, alone) * rng.choice([-1, 1], alone)
    return np.concatenate([upper, upper.conj(), on_the_axis])


def polynomial(d: Drawing, degree: int, radius: float = 0.8, shift: float = 0) -> Dense:
    """As a denominator it makes a stable filter: a digital one, or an analog one if shifted."""
    monic = np.atleast_1d(np.poly(roots(d, degree, radius) + shift).real)
    return d.holding(monic * d.pick(1, 2, 0.5, -1.5))


def sections(d: Drawing) -> Dense:
    """Stable second-order sections. The last may be of the first order."""
    rows = [
        [*d.rng().uniform(0.25, 2, 3) * (1, d.pick(1, -1), 1), *np.poly(roots(d, 2)).real]
        for _ in range(d.integer(1, 3))
    ]
    if d.sometimes():
        rows[-1][2:] = 0, 1, 0.5, 0
    return d.holding(rows)


def check_vectors(*arrays: Array) -> None:
    need(all(x.ndim == 1 for x in arrays), "it takes vectors")


def check_stable(denominator: Array) -> None:
    need(denominator.ndim == 1 and denominator[0] != 0, "the denominator has no leading term")
    need(np.abs(np.roots(denominator)).max(initial=0) < 0.95, "the filter is not stable")


def split(sos: Array) -> list[tuple[Array, Array]]:
    need(sos.ndim == 2 and sos.shape[1] == 6, "these are no sections")
    # Only nearly, or no input close by could show how much rounding explains.
    need(np.allclose(sos[:, 3], 1, rtol=1e-6, atol=0), "a section is not normalised")
    return [(row[:3], row[3:]) for row in sos]


def sides(size: Option | None, rank: int, default: int = 3) -> Shape:
    """The odd sides of a neighbourhood, from one for all or one for each."""
    found = np.broadcast_to(default if size is None else size, rank)
    need(all(x % 2 == 1 and 0 < x < 16 for x in found), "a side is not odd")
    return tuple(map(int, found))


def taper(name: str, length: int, *, is_periodic: bool = True) -> Array:
    """One of `WINDOWS`, with the parameters that `window_named` gives it."""
    if length == 1:
        return np.ones(1)
    count = length + is_periodic
    edge = np.minimum(1 - np.abs(np.linspace(-1, 1, count)), 0.25) / 0.25
    windows: dict[str, Any] = {
        "hann": np.hanning,
        "hamming": np.hamming,
        "boxcar": np.ones,
        "blackman": np.blackman,
        "bartlett": np.bartlett,
        "tukey": lambda _: np.sin(np.pi / 2 * edge) ** 2,
        "kaiser": lambda n: np.kaiser(n, 5),
    }
    return np.asarray(windows[name](count)[:length])


def window_named(option: str = "window") -> str:
    """What SciPy calls the window that an option names."""
    with_parameters = "{'tukey': ('tukey', 0.25), 'kaiser': ('kaiser', 5.0)}"
    return f"(omitted if {option} is None else {with_parameters}.get({option}, {option}))"
