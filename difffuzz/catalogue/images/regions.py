"""Finding the regions of an image, and how far each pixel is from the background."""

from typing import Any

import numpy as np

from difffuzz.catalogue.defined import given
from difffuzz.catalogue.images.declare import (
    WHOLE,
    Options,
    draw_buffer,
    draw_eighths,
    draw_mask,
    draw_shape,
    from_eighths,
    image_op,
    in_eighths,
    writing,
)
from difffuzz.catalogue.images.morphology import BINARY_DTYPES, within_steps
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import Array, Shape, cast
from difffuzz.ops.gathers import ArrayOption, check_size, need

# Of each metric, the order of its norm.
METRICS: dict[str, int | str] = {
    "euclidean": 2,
    "taxicab": 1,
    "chessboard": "inf",
    "cityblock": 1,
    "manhattan": 1,
}
MAX_PIXELS = 2**8  # as each is compared with each


def steps_between(shape: Shape) -> Any:
    places = np.argwhere(np.ones(shape))
    need(shape, "it has no axes")
    check_size(len(places), MAX_PIXELS)
    return places[:, None] - places


def adjacency(shape: Shape, structure: Array | None) -> Any:
    element = within_steps(len(shape)) if structure is None else structure != 0
    need(element.shape == (3,) * len(shape), "the structure does not fit")
    need((element == np.flip(element)).all(), "the structure is not centrosymmetric")
    steps = steps_between(shape)
    return (np.abs(steps) <= 1).all(-1) & element[tuple(np.moveaxis(steps.clip(-1, 1) + 1, -1, 0))]


def bottlenecks(costs: Array) -> Array:
    """Between any two pixels, the least over all paths of the cost of the dearest step."""
    np.fill_diagonal(costs, 0)
    for i in range(len(costs)):
        costs = np.minimum(costs, np.maximum(costs[:, i, None], costs[i]))
    return costs


def components(a: Array, structure: Array | None) -> Array:
    """As labels may come in any order, each pixel names its region's first. Two counts follow."""
    is_feature = a.ravel() != 0
    is_linked = adjacency(a.shape, structure) & is_feature & is_feature[:, None]
    firsts = (bottlenecks(~is_linked) == 0).argmax(1)
    return np.append((firsts + 1) * is_feature, [len(set(firsts[is_feature]))] * 2)


def flooded(a: Array, markers: Array, structure: Array | None) -> Array:
    """The marker that each pixel is cheapest to reach from, or 0 where two are as cheap."""
    need(markers.shape == a.shape and markers.any(), "the markers do not fit")
    heights, seeds = a.ravel() + 0.0, markers.ravel()
    costs = np.where(adjacency(a.shape, structure), np.abs(heights[:, None] - heights), np.inf)
    names = np.unique(seeds[seeds != 0])
    paths = bottlenecks(costs)
    by_name = np.array([paths[seeds == x].min(0) for x in names])
    is_clear = ((by_name == by_name.min(0)).sum(0) == 1) & np.isfinite(by_name.min(0))
    return np.where(seeds, seeds, names[by_name.argmin(0)] * is_clear).reshape(a.shape)


def regions(
    a: Array,
    *,
    function: str,
    structure: ArrayOption = None,
    markers: ArrayOption = None,
    max_label: int = 0,
    ignore_value: int | None = None,
) -> Any:
    if function == "label":
        return components(a, structure)
    need(a.ndim and a.dtype.kind in "iu", "it takes whole numbers")
    if function == "watershed_ift":
        basins = flooded(a, np.zeros(()) if markers is None else markers, structure)
        need(basins.all(), "the docs do not say which marker wins a tie")
        return basins
    if function == "value_indices":
        keys = [x for x in np.unique(a).tolist() if x != ignore_value]
        return np.concatenate([[x, *np.ravel(np.nonzero(a == x))] for x in keys])
    count = max_label or int(a.max())
    need(0 < count < MAX_PIXELS and a.min() >= 0, "there are no such labels")
    boxes = np.full((count, a.ndim, 2), -1)
    for i, box in enumerate(boxes):
        if len(places := np.argwhere(a == i + 1)):
            box[:] = np.transpose([places.min(0), places.max(0) + 1])
    return boxes


def draw_regions(d: Drawing, function: str) -> Drawn:
    shape, rng = draw_shape(d), d.rng()
    options: Options = {}
    if function in ("label", "watershed_ift") and d.flip():
        half = rng.random((3,) * len(shape)) < d.pick(0.4, 1)
        options["structure"] = Dense(half | np.flip(half))
    if function == "label":
        return [d.holding(draw_mask(d, shape, 0.5).values * rng.integers(1, 4, shape))], options
    if function == "watershed_ift":
        image = cast(rng.integers(0, 250, shape), d.pick("uint8", "uint16"))
        structure = options["structure"].values if options else None
        markers = np.zeros(shape, d.pick("int32", "int16", "int64"))
        ties = np.arange(markers.size)
        for name in (1, 2, -1):
            markers.flat[rng.choice(ties)] = name
        while len(ties := np.flatnonzero(flooded(image, markers, structure) == 0)):
            chosen = rng.choice(ties, len(ties) // 3 + 1)
            markers.flat[chosen] = rng.integers(1, 5, len(chosen))
        return [Dense(image)], options | {"markers": Dense(markers), **draw_buffer(d)}
    d.dtype = d.pick(*WHOLE)
    labels = rng.integers(0, 6, shape) * (rng.random(shape) < d.pick(0.4, 1))
    if function == "find_objects":
        return [d.holding(labels)], d.some(max_label=d.integer(1, 7))
    labels -= 2 * d.dtype.startswith("i")
    return [d.holding(labels)], d.some(ignore_value=d.integer(0, 3))


def distances(
    a: Array,
    *,
    function: str,
    metric: str = "default",
    sampling: Shape | None = None,
    part: str = "distances",
) -> Any:
    """Any of the nearest background pixels will do, so an index is judged by how far it is."""
    usual = "chessboard" if function.endswith("cdt") else "euclidean"
    order = float(METRICS[usual if metric == "default" else metric])
    steps = steps_between(a.shape)[:, a.ravel() == 0]
    need(steps.size, "there is no background")
    need(sampling is None or (order == 2 and min(sampling) > 0), "there is no such spacing")
    lengths = np.linalg.norm(steps * from_eighths(sampling or (8,), a.ndim), order, -1)
    return lengths.min(1).reshape(a.shape)


def draw_distances(d: Drawing, function: str) -> Drawn:
    shape = draw_shape(d)
    image = d.holding(draw_mask(d, shape, d.pick(0.05, 0.2, 0.5)).values == 0)
    names = {"bf": list(METRICS), "cdt": list(METRICS)[1:], "edt": []}[function.split("_")[-1]]
    metric = d.pick("default", *names)
    options: Options = {"metric": metric}
    if metric in ("default", "euclidean") and not function.endswith("cdt"):
        options |= d.some(sampling=draw_eighths(d, len(shape), 2, 24))
    return [image], options


def measuring(arguments: str, usual: str) -> str:
    order = f"{METRICS}['{usual}' if metric == 'default' else metric]"
    return f"""\
if part == 'distances':
    FUNCTION({arguments})
elif part == 'distances of both':
    FUNCTION({arguments}, return_indices=True)[0]
elif part == 'distances in a buffer':
    out = numpy.ones_like(FUNCTION({arguments}))
    FUNCTION({arguments}, distances=out)
    out
else:
    if part == 'indices':
        nearest = FUNCTION({arguments}, return_distances=False, return_indices=True)
    else:
        nearest = numpy.ones((rank, *a.shape), 'int32')
        FUNCTION({arguments}, return_indices=True, indices=nearest)
    steps = numpy.moveaxis(nearest - numpy.indices(a.shape), 0, -1)
    if sampling:
        steps = steps * {in_eighths("sampling")}
    numpy.linalg.norm(steps, {order}, -1) + 100 * (a[tuple(nearest)] != 0)"""


_PARTS = (
    "distances",
    "indices",
    "distances of both",
    "distances in a buffer",
    "indices in a buffer",
)
_METRIC = "metric=omitted if metric == 'default' else metric"
_SAMPLING = f"sampling={given('sampling', in_eighths('sampling'))}"
_LABEL = """\
found, count = FUNCTION(a, structure=structure)
flat = found.ravel()
numpy.append(((flat[:, None] == flat).argmax(1) + 1) * (flat != 0), [count, flat.max()])"""

OPS = [
    image_op(
        "image_regions",
        regions,
        draw_regions,
        {
            "label": _LABEL,
            "find_objects": "numpy.array([[(x.start, x.stop) for x in box] if box else "
            "[(-1, -1)] * rank for box in FUNCTION(a, max_label=max_label)])",
            "value_indices": "found = FUNCTION(a, ignore_value=ignore_value)\n"
            "numpy.concatenate([[int(x), *numpy.ravel(found[x])] for x in sorted(found)])",
            "watershed_ift": writing("a, markers, structure=structure"),
        },
        flags=["buffered"],
        dtypes=tuple(dict.fromkeys(BINARY_DTYPES + WHOLE)),
    ),
    image_op(
        "distance_transform",
        distances,
        draw_distances,
        {
            "distance_transform_edt": measuring(f"a, {_SAMPLING}", "euclidean"),
            "distance_transform_cdt": measuring(f"a, {_METRIC}", "chessboard"),
            "distance_transform_bf": measuring(f"a, {_METRIC}, {_SAMPLING}", "euclidean"),
        },
        choices={"metric": ("default", *METRICS), "part": _PARTS},
        dtypes=BINARY_DTYPES,
    ),
]
