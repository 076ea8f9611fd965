"""Windows that are designed as a whole, and what a window does when it is overlapped."""

from typing import Any

import numpy as np

from difffuzz.catalogue.signals.declare import defined, in_single, passing, where
from difffuzz.catalogue.signals.fir_design import offsets
from difffuzz.catalogue.signals.samples import check_vectors, uniform
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array
from difffuzz.ops.gathers import need


def check_between(number: Array, low: float, high: float) -> None:
    need(number.ndim == 0 and low <= number <= high, "its parameter is out of range")


def chebwin(decibels: Array, *, n: int, sym: bool = True) -> Array:
    """Its spectrum is a Chebyshev polynomial, and so has side lobes of one height."""
    check_between(decibels, 20, 150)
    need(n > 1, "it is too short")
    at, turns = offsets(count := n + (not sym)), np.pi * np.arange(count) / count
    stretch = np.cosh(np.arccosh(10 ** (decibels / 20)) / (count - 1))
    spectrum = np.cos((count - 1) * np.arccos(stretch * np.cos(turns) + 0j)).real
    window = np.cos(2 * np.outer(at, turns)) @ spectrum
    return np.asarray(window[:n] / window.max())


def taylor(decibels: Array, *, n: int, nbar: int = 4, norm: bool = True, sym: bool = True) -> Array:
    """The first zeros of the spectrum of a box are moved to where Chebyshev's would be."""
    check_between(decibels, 15, 100)
    need(n > 1 and 0 < nbar < 12, "there is no such window")
    level, k = (np.arccosh(10 ** (decibels / 20)) / np.pi) ** 2, np.arange(1, nbar)
    squared_zeros = nbar**2 * (level + (k - 0.5) ** 2) / (level + (nbar - 0.5) ** 2)
    weights = [
        -((-1) ** m) * np.prod(1 - m * m / squared_zeros) / np.prod(1 - m * m / k[k != m] ** 2)
        for m in k
    ]
    count = n + (not sym)
    window = 1 + np.cos(2 * np.pi * np.outer(offsets(count)[:n], k) / count) @ weights
    return np.asarray(window / (1 + sum(weights)) if norm else window)


def kaiser_bessel_derived(beta: Array, *, n: int) -> Array:
    check_between(beta, 0, 20)
    need(n > 0 and n % 2 == 0, "it has two halves")
    sums = np.cumsum(np.kaiser(n // 2 + 1, float(beta)))
    return np.asarray(np.sqrt(np.append(sums[:-1], sums[-2::-1]) / sums[-1]))


def dpss(
    bandwidth: Array, *, n: int, count: int | None = None, sym: bool = True, norm: Any = None
) -> list[Any]:
    """The sequences that have most of their power in a band, and how much each has."""
    check_between(bandwidth, 0.5, n / 2 - 0.25)
    need(0 < (count or 1) <= min(2 * float(bandwidth), 4) and count != 0, "there are not so many")
    at = offsets(length := n + (not sym))
    band, steps = 2 * bandwidth / length, np.arange(1, length)
    # It has the eigenvectors of the matrix of sincs, but eigenvalues that are well apart.
    commuting = np.diag(at**2 * np.cos(np.pi * band)) + np.diag(steps * steps[::-1] / 2, -1)
    windows = np.linalg.eigh(commuting)[1].T[::-1][: count or 1]
    windows *= np.sign(windows[:, :1])
    shares = ((windows @ (band * np.sinc(band * (at[:, None] - at)))) * windows).sum(1)
    if (norm := norm or (2 if count else "approximate")) != 2:
        peak = windows.max()
        middle = windows[0] @ (np.sinc(at) / np.sinc(at / length) * np.cos(np.pi * at / length))
        between = middle if norm == "subsample" else peak * (1 + bandwidth / length**2)
        need(peak <= windows[0].max(), "the docs do not say which is scaled to 1")
        windows = windows / (peak if length % 2 else between)
    return [windows[:, :n], shares] if count else [windows[0, :n], shares[0]]


def length_and(low: float, high: float) -> Any:
    return lambda d: ([uniform(d, low, high)], {"n": d.integer(2, 40), **d.some(sym=False)})


def length_and_lobes(d: Drawing) -> Drawn:
    (decibels,), options = length_and(20, 70)(d)
    options |= d.some(nbar=d.integer(1, 8), norm=False)
    return [decibels], options


def length_and_bandwidth(d: Drawing) -> Drawn:
    n, bandwidth = d.integer(9, 32), uniform(d, 1, 4)
    options = d.some(sym=False, count=d.integer(1, min(int(2 * bandwidth.values), 4)))
    return [bandwidth], {**options, "n": n}


def folded(x: Array, hop: int) -> Array:
    """For each place, the sum over all the shifts of the window that cover it."""
    check_vectors(x)
    need(0 < hop <= len(x), "the windows leave a gap")
    return np.array([x[place % hop :: hop].sum() for place in range(len(x))])


def overlaps_well(window: Array, *, hop: int, rule: str, tol: float = 1e-10) -> Any:
    sums = folded(window if rule == "COLA" else window**2, hop)[:hop]
    margin = tol - np.abs(sums - np.median(sums)).max() if rule == "COLA" else sums.min() - tol
    need(abs(margin) > tol / 100, "it is a close call")
    return margin > 0


def window_and_hop(d: Drawing) -> Drawn:
    """About half of them add up to a constant, and about half leave a gap."""
    rng, n = d.rng(), d.integer(2, 10)
    window, hop = rng.integers(0, 3, n) / 2, d.integer(1, n)
    if d.flip():
        window[:hop] += 2 - folded(window, hop)[:hop] + rng.integers(0, 2, hop) * d.pick(0, 0.125)
    return [d.holding(window)], {"hop": hop}


def closest_dual(
    window: Array, desired: Array | None = None, *, hop: int, scaled: bool = True
) -> list[Any]:
    """A dual's products with the window add up to 1 at each place. It is a projection on those."""
    desired = np.ones(len(window)) if desired is None else desired
    need(
        desired.shape == window.shape and min(window.min(), desired.min()) > 0.1, "it may have none"
    )
    canonical = window / folded(window**2, hop)
    along = canonical * folded(window * desired, hop)
    factor = along @ canonical / (along @ along) if scaled else 1.0
    return [canonical + factor * (desired - along), factor]


def windows_and_hop(d: Drawing) -> Drawn:
    n = d.integer(1, 10)
    windows = [uniform(d, 0.2, 2, n) for _ in range(d.integer(1, 2))]
    return windows, {"hop": d.integer(1, n), **d.some(scaled=False)}


OPS = [
    defined(
        "chebwin_window",
        chebwin,
        length_and(30, 120),
        in_single("scipy.signal.windows.chebwin(n, float(a), sym=sym)"),
    ),
    defined(
        "taylor_window",
        taylor,
        length_and_lobes,
        f"scipy.signal.windows.taylor(n, sll=float(a), {passing('nbar norm sym')})",
    ),
    defined(
        "kaiser_bessel_derived_window",
        kaiser_bessel_derived,
        lambda d: ([uniform(d, 0, 14)], {"n": 2 * d.integer(1, 20)}),
        "scipy.signal.windows.kaiser_bessel_derived(n, float(a), sym=sym)",
        choices={"sym": (True,)},
    ),
    defined(
        "dpss_window",
        dpss,
        length_and_bandwidth,
        in_single(
            f"found = scipy.signal.windows.dpss(n, float(a), Kmax=count, {passing('sym norm')}, "
            "return_ratios=True if part else omitted); found[1] if part else found"
        ),
        parts=(0, 0, 1),
        choices={"norm": (2, "approximate", "subsample")},
    ),
    defined(
        "overlaps_well",
        overlaps_well,
        window_and_hop,
        *(
            where(f"scipy.signal.check_{rule}(a, len(a), len(a) - hop, tol=tol)", rule=rule)
            for rule in ("COLA", "NOLA")
        ),
        choices={"rule": ("COLA", "NOLA"), "tol": (0.3, 0.1)},
    ),
    defined(
        "closest_dual_window",
        closest_dual,
        windows_and_hop,
        "found = scipy.signal.closest_STFT_dual_window(a, hop, desired_dual=b, scaled=scaled); "
        "ns.asarray(found[part])",
        parts=(0, 0, 1),
    ),
]
