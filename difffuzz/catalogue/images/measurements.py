"""Statistics of the regions of an image that share a label."""

from typing import Any

import numpy as np

from difffuzz.catalogue.images.declare import WHOLE, Options, draw_pixels, draw_shape, image_op
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape, cast
from difffuzz.ops.gathers import ArrayOption, need

_OF_VALUES: dict[str, Any] = {
    "sum": np.sum,
    "sum_labels": np.sum,
    "mean": np.mean,
    "variance": np.var,
    "standard_deviation": np.std,
    "minimum": np.min,
    "maximum": np.max,
    "median": np.median,
}
_EXTREMA = ("minimum", "maximum", "minimum_position", "maximum_position")
_OF_NOTHING = {"sum": 0.0, "sum_labels": 0.0, "labeled_comprehension": -7.0}


def measurement(
    a: Array,
    *,
    function: str,
    labels: ArrayOption = None,
    wanted: int | Shape | None = None,
    bins: Shape = (0, 1, 1),
    pass_positions: bool = False,
) -> Any:
    """`bins` is a histogram's least edge, its greatest, and how many bins lie between."""
    need(a.ndim and (labels is not None or wanted is None), "there are no labels to choose from")
    labels = np.ones(a.shape, int) if labels is None else labels
    need(labels.shape == a.shape and labels.dtype.kind in "iu", "the labels do not fit")
    need(labels.min() >= 0, "the docs differ on whether a negative label counts")

    def of_region(name: str, region: Array) -> Any:
        x, places = a[region] + 0.0, np.argwhere(region)
        if not x.size:
            return _OF_NOTHING[name if wanted is not None else ""]
        match name:
            case "minimum_position" | "maximum_position":
                (found,) = np.nonzero(x == (x.min() if name.startswith("min") else x.max()))
                need(wanted is None or len(found) == 1, "the docs do not say which is taken")
                return places[found[0]]
            case "center_of_mass":
                need(abs(x.sum()) > 1e-3 * np.abs(x).sum(), "there is no mass")
                return x @ places / x.sum()
            case "histogram":
                need(len(bins) == 3 and bins[0] < bins[1] and bins[2] > 0, "there are no bins")
                return np.histogram(x, np.linspace(bins[0], bins[1], bins[2] + 1))[0]
            case "labeled_comprehension":
                return np.sum(x * (1 + pass_positions * np.flatnonzero(region)))
        return _OF_VALUES[name](x)

    def of_regions(name: str) -> Any:
        if isinstance(wanted, tuple):
            need(wanted, "no label is wanted")
            return np.array([of_region(name, labels == x) for x in wanted])
        return of_region(name, labels > 0 if wanted is None else labels == wanted)

    if function == "extrema":
        return np.concatenate([np.ravel(of_regions(x)) for x in _EXTREMA])
    return of_regions(function)


def draw_measurement(d: Drawing, function: str) -> Drawn:
    shape, rng = draw_shape(d), d.rng()
    options: Options = {}
    if not d.sometimes():
        # Labels that outnumber the pixels are looked up in another way.
        labels = rng.integers(0, d.integer(2, 5), shape) * d.pick(1, 1, 2, 60)
        options["labels"] = Dense(cast(labels, d.pick("int64", "int32", "uint8")))
        present = [*np.unique(labels).tolist(), *([3, 9] if function in _OF_NOTHING else [])]
        some = tuple(rng.choice(present, d.integer(1, 4)).tolist())
        options |= d.pick({"wanted": some}, {"wanted": some}, {"wanted": some[0]}, {})
    if function == "histogram":
        low, count = d.integer(-6, 1), d.integer(1, 5)
        options["bins"] = (low, low + count * d.integer(1, 3), count)
    if function == "labeled_comprehension":
        options |= d.some(pass_positions=True)
    return [draw_pixels(d, shape, is_tame=True)], options


_REGIONS = "labels=labels, index=wanted"

OPS = [
    image_op(
        "region_measurement",
        measurement,
        draw_measurement,
        {
            " ".join(_OF_VALUES): f"FUNCTION(a, {_REGIONS})",
            "minimum_position maximum_position center_of_mass": (
                f"numpy.array(FUNCTION(a, {_REGIONS}))"
            ),
            "extrema": f"numpy.concatenate([numpy.ravel(x) for x in FUNCTION(a, {_REGIONS})])",
            "histogram": f"numpy.array(list(FUNCTION(a, bins[0], bins[1], bins[2], {_REGIONS})))",
            "labeled_comprehension": (
                "FUNCTION(a, labels, wanted, lambda x, at=0: numpy.sum(x * (at + 1.0)), float, "
                "-7.0, pass_positions=pass_positions)"
            ),
        },
        dtypes=(*FULL_FLOATS, *WHOLE),
    )
]
