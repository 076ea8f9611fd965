"""Periodicity in samples and events that come at uneven times."""

from typing import Any

import numpy as np

from difffuzz.catalogue.signals.declare import defined, in_single, passing
from difffuzz.catalogue.signals.samples import check_vectors, samples, some_arrays, uniform
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array
from difffuzz.ops.gathers import ArrayOption, need


def lombscargle(
    times: Array,
    y: Array,
    frequencies: Array,
    *,
    weights: ArrayOption = None,
    precenter: bool = False,
    normalize: bool | str = False,
    floating_mean: bool = False,
) -> list[Any]:
    """At each frequency, a sinusoid is fitted by least squares. Its power is what it explains."""
    weights = np.ones(len(y)) if weights is None else weights
    check_vectors(times, y, frequencies, weights)
    need(len(times) == len(y) == len(weights) > 3 and len(frequencies) > 1, "they are too few")
    need(weights.min() > 0 and y.std() > np.abs(y).max() / 100, "there is nothing to fit")
    shares = weights / weights.sum()

    def weighed(x: Array) -> Array:
        return np.asarray((x - floating_mean * (x @ shares)) * np.sqrt(shares))

    y, found = weighed(y - precenter * y.mean()), []
    for frequency in frequencies:
        waves = np.transpose([weighed(wave(frequency * times)) for wave in (np.cos, np.sin)])
        (cosine, sine), *_, singular = np.linalg.lstsq(waves, y)
        need(singular.min() > 0.01, "the samples cannot tell this frequency")
        explained = y @ waves @ (cosine, sine)
        scale = 1 / (y @ y) if normalize in (True, "normalize") else len(y) / 2
        found.append(cosine + 1j * sine if normalize == "amplitude" else explained * scale)
    return found


def uneven_samples(d: Drawing) -> Drawn:
    n = d.integer(4, 14)
    options = some_arrays(d, weights=uniform(d, 0.1, 3, n)) | d.some(floating_mean=True)
    options |= {"precenter": True} if d.sometimes() else {}
    return [uniform(d, -5, 10, n), samples(d, n), uniform(d, 0.3, 4, d.integer(2, 5))], options


def vectorstrength(events: Array, period: Array) -> list[Any]:
    need(events.ndim == 1 and period.ndim < 2 and period.min() > 0, "these are no periods")
    mean = np.exp(2j * np.pi * events / period[..., None]).mean(-1)
    return [np.abs(mean), np.angle(mean)]


def events_and_periods(d: Drawing) -> Drawn:
    return [uniform(d, -5, 10, d.integer(1, 9)), uniform(d, 1, 6, *d.pick((), (1,), (3,)))], {}


OPS = [
    defined(
        "lombscargle",
        lombscargle,
        uneven_samples,
        in_single(
            f"scipy.signal.lombscargle(a, b, c, "
            f"{passing('weights precenter normalize floating_mean')})",
            "complex64",
        ),
        choices={"normalize": (True, "power", "normalize", "amplitude", "amplitude")},
    ),
    defined(
        "vectorstrength",
        vectorstrength,
        events_and_periods,
        "scipy.signal.vectorstrength(a, b)[part]",
        parts=(0, 1),
    ),
]
