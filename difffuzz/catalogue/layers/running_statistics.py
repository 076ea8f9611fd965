"""The norms that keep statistics. Each is trained on the batches in `c`, and then given `a`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from difffuzz.catalogue.layers.declare import (
    Weights,
    check_layer,
    draw_weights,
    module,
    ordinary,
    passing,
    weights_of,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape, cast
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.gathers import need

MAX_BATCHES = 8
OUTPUTS = ("normalised", "running_mean", "running_var")


def normalised(
    is_by_instance: bool,
    a: Array,
    b: Array,
    c: Array,
    *,
    affine: bool,
    track_running_stats: bool,
    eps: float = 1e-5,
    momentum: float = 0.1,
    is_cumulative: bool = False,
    bias: bool = True,
    training: bool = False,
    is_unbatched: bool = False,
    output: str = "normalised",
) -> Array:
    batches = [x[None] if is_unbatched else x for x in (*c, a)]
    x = batches[-1]
    axes = (*(() if is_by_instance else (0,)), *range(2, x.ndim))
    by_channel = (x.shape[1], *(1,) * (x.ndim - 2))

    mean, variance = np.zeros(by_channel), np.ones(by_channel)
    for count, batch in enumerate(batches if training else batches[:-1], 1):
        share = 1 / count if is_cumulative else momentum
        mean += share * (batch.mean(axes, keepdims=True).mean(0) - mean)
        variance += share * (batch.var(axes, ddof=1, keepdims=True).mean(0) - variance)
    if output != "normalised":
        return (mean if output == "running_mean" else variance).ravel()

    if training or not track_running_stats:
        mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    x = (x - mean) / np.sqrt(variance + eps)
    if affine:
        weights = Weights(b, has_bias=bias)
        x = x * weights.array("weight", *by_channel)
        x = x + weights.bias("bias", by_channel[0]).reshape(by_channel)
    return np.asarray(x).reshape(a.shape)


def shape_of_output(
    is_by_instance: bool,
    a: Array,
    b: Array,
    c: Array,
    *,
    affine: bool,
    track_running_stats: bool,
    is_unbatched: bool = False,
    output: str = "normalised",
) -> Shape:
    batch, channels, *space = (1, *a.shape) if is_unbatched else a.shape
    check_layer(a, b, channels)
    need(c.shape[1:] == a.shape and 0 < len(c) <= MAX_BATCHES, "the earlier batches do not fit")
    need(np.prod(space) * (1 if is_by_instance else batch) > 1, "one number has no variance")
    need(is_by_instance or not is_unbatched, "a batch norm needs a batch")
    need(track_running_stats or output == "normalised", "it keeps no statistics")
    return a.shape if output == "normalised" else (channels,)


def draw_batches(is_by_instance: bool, d: Drawing) -> Drawn:
    count = d.pick(1, 2, 3, 1, 2, 3, *(() if is_by_instance else (0,)))
    space = (d.pick(3, 2, 5, 17), *d.integers(2, 1, 3))[:count]
    is_unbatched = is_by_instance and d.sometimes()
    shape = (d.pick(2, 3, 4), d.pick(2, 3, 1, 9), *space)[is_unbatched:]
    is_tracking = not d.sometimes()
    options = {"affine": d.flip(), "track_running_stats": is_tracking}
    options |= {"is_unbatched": True} if is_unbatched else {}
    # A mean that is not near zero, so that it matters.
    history = cast(ordinary(d, (d.pick(1, 2, 3), *shape)).values, "float64") + d.pick(2.5, -2.5)
    operands = [ordinary(d, shape), draw_weights(d, 1), d.holding(history)]
    return operands, {**options, "output": d.pick(*OUTPUTS[:1], *OUTPUTS[: 1 + 2 * is_tracking])}


def _has_spatial_axes(counts: Shape, case: Case) -> bool:
    return len(case.operands[0].shape) + ("is_unbatched" in case.options) - 2 in counts


def _spelling(name: str, counts: Shape, is_affine_by_default: bool) -> list[Api]:
    """An option that is the layer's default is left to it."""
    flags = (
        f"{flag}=omitted if {flag} == {is_affine_by_default} else {flag}"
        for flag in ("affine", "track_running_stats")
    )
    cumulative = "None if is_cumulative else " * ("Batch" in name)
    template = f"""
layer = torch.nn.{name}(
    {"" if name.startswith("Lazy") else "shapes[0][1 - is_unbatched],"} {", ".join(flags)},
    momentum={cumulative}momentum if momentum else omitted, {passing("eps bias")}, dtype=a.dtype
)
for batch in c:
    layer(batch)
y = torch.func.functional_call(layer.train(training or False), {weights_of("layer")}, a)
(y if output == "normalised" else
 layer.running_mean if output == "running_mean" else layer.running_var)
"""
    # A lazy layer takes the second axis for the channels.
    is_lazy = name.startswith("Lazy")

    def takes(case: Case) -> bool:
        return _has_spatial_axes(counts, case) and not (is_lazy and "is_unbatched" in case.options)

    return spelled(template, takes=takes)


def _spellings(kind: str) -> Iterator[list[Api]]:
    for count in (1, 2, 3):
        counts = (0, 1) if (kind, count) == ("Batch", 1) else (count,)
        yield _spelling(f"{kind}Norm{count}d", counts, kind == "Batch")
        yield _spelling(f"Lazy{kind}Norm{count}d", counts, True)


_CHOICES = {
    "eps": (0.25, 1.0),
    "momentum": (0.5, 0.75),
    "bias": (False,),
    "training": (True,),
    "output": OUTPUTS,
}

OPS = [
    module(
        "running_batch_norm",
        partial(normalised, False),
        partial(shape_of_output, False),
        *_spellings("Batch"),
        _spelling("SyncBatchNorm", (0, 1, 2, 3), True),  # in one process, it is a batch norm
        arguments=drawing(partial(draw_batches, False)),
        choices={**_CHOICES, "is_cumulative": (False, True)},
        differentiable=False,  # the statistics depend on `c`, but no gradient flows to it
    ),
    module(
        "running_instance_norm",
        partial(normalised, True),
        partial(shape_of_output, True),
        *_spellings("Instance"),
        arguments=drawing(partial(draw_batches, True)),
        choices=_CHOICES,
        differentiable=False,
    ),
]
