"""A softmax in which the rare classes share clusters. `c` is the target classes."""

from itertools import pairwise

import numpy as np

from difffuzz.catalogue.layers.declare import (
    Weights,
    check_layer,
    draw_weights,
    module,
    ordinary,
    passing,
    softmax,
    weights_of,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import Indices, need

OF_FORWARD = ("of targets", "loss")
OUTPUTS = (*OF_FORWARD, "of all classes", "of predictions")


def log_probabilities(
    a: Array,
    b: Array,
    c: Array,
    *,
    classes: int,
    cutoffs: Shape,
    div_value: float = 4.0,
    head_bias: bool = False,
    output: str = "of targets",
) -> Array:
    size = cutoffs[0] + len(cutoffs)
    head = softmax(Weights(b, has_bias=head_bias).of("head").linear(a, size))
    shares, tail = [head[..., : cutoffs[0]]], Weights(b, has_bias=False).of("tail")
    for number, (start, end) in enumerate(pairwise((*cutoffs, classes))):
        narrow = tail.of(f"{number}.0").linear(a, int(a.shape[-1] // div_value ** (number + 1)))
        within = softmax(tail.of(f"{number}.1").linear(narrow, end - start))
        shares.append(head[..., cutoffs[0] + number, None] * within)
    logs: Array = np.log(np.concatenate(shares, -1))
    of_targets = np.take_along_axis(logs, c[..., None], -1)[..., 0]
    return np.asarray([of_targets, -of_targets.mean(), logs, logs.max(-1)][OUTPUTS.index(output)])


def shape_of_output(
    a: Array, b: Array, c: Indices, *, classes: int, cutoffs: Shape, output: str = "of targets"
) -> Shape:
    need(a.ndim == 2 or (a.ndim == 1 and output in OF_FORWARD), "it takes a batch of vectors")
    check_layer(a, b, classes, a.shape[-1])
    need(cutoffs and all(x < y for x, y in pairwise((0, *cutoffs, classes))), "cutoffs must rise")
    need(c.shape == a.shape[:-1] and 0 <= c.min() <= c.max() < classes, "the targets do not fit")
    return [c.shape, (), (*c.shape, classes), c.shape][OUTPUTS.index(output)]


@drawing
def with_targets(d: Drawing) -> Drawn:
    batch, width, classes = d.pick((4,), (9,), (1,), ()), d.pick(16, 9, 20), d.integer(4, 9)
    cutoffs = sorted(d.rng().choice(range(1, classes), d.pick(2, 1, 3), replace=False).tolist())
    operands = [ordinary(d, (*batch, width)), draw_weights(d, width), d.index(batch, classes)]
    return operands, {"classes": classes, "cutoffs": tuple(cutoffs)}


def _has_weights_to_vary(case: Case) -> bool:
    """Only the forward pass can be given weights that have derivatives."""
    return not case.derivatives or case.options.get("output", OUTPUTS[0]) in OF_FORWARD


_FORWARD = f"torch.func.functional_call(layer, {weights_of('layer')}, (a, c))"
_TEMPLATE = f"""
layer = torch.nn.AdaptiveLogSoftmaxWithLoss(
    shapes[0][-1], classes, list(cutoffs), {passing("div_value head_bias")}, dtype=a.dtype
)
if output == "of targets":
    {_FORWARD}.output
elif output == "loss":
    {_FORWARD}.loss
else:
    layer.load_state_dict({weights_of("layer")})
    if output == "of all classes":
        layer.log_prob(a)
    else:
        layer.log_prob(a).gather(1, layer.predict(a).unsqueeze(1)).squeeze(1)
"""

OPS = [
    module(
        "adaptive_log_softmax",
        log_probabilities,
        shape_of_output,
        _TEMPLATE,
        arguments=with_targets,
        choices={"div_value": (2.0, 1.5), "head_bias": (True,), "output": OUTPUTS},
        requires=_has_weights_to_vary,
    )
]
