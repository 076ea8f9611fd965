"""The layers that draw at random. In training they are judged by what holds over many draws."""

from functools import partial

import numpy as np

from difffuzz.catalogue.layers.declare import module, ordinary, passing
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape
from difffuzz.ops.api import Api, of_ranks, spelled
from difffuzz.ops.gathers import need
from difffuzz.ops.op import Op

# So many that a share is eight standard deviations from being rounded to another quarter.
DRAWS = 1024
MAX_SAMPLE = 256
SELU_LIMIT = -1.7580993408473766  # of SELU at -inf. An alpha dropout drops to it.
SUMMARIES = ("in evaluation", "kept", "dropped", "share kept", "goes with the first")

# `a` is one sample. Its numbers are made positive, so that one that is kept is the larger.
_DROPOUT = f"""
torch.manual_seed(0)
layer = {{path}}({passing("p inplace")})
if summary == "in evaluation":
    layer.eval()(a.unsqueeze(0).clone())[0]
else:
    y = layer(a.abs().expand({DRAWS}, *shapes[0]).clone())
    if summary == "kept":
        y.amax(0)
    elif summary == "dropped":
        y.amin(0)
    elif summary == "share kept":
        ((y == y.amax(0)).to(a.dtype).mean(0) * 4).round() / 4
    else:
        kept = (y == y.amax(0)).flatten(1)
        (kept == kept[:, :1]).all(0).view(shapes[0]).to(a.dtype)
"""
_LEAKY = f"""
torch.manual_seed(0)
layer = torch.nn.RReLU({passing("lower upper inplace")})
if summary == "in evaluation":
    layer.eval()(a.clone())
else:
    slopes = layer(a.expand({DRAWS}, *shapes[0]).clone()) / a
    (torch.stack([slopes.amin(0), slopes.mean(0), slopes.amax(0)]) * 8).round() / 8
"""


@drawing
def one_sample(d: Drawing) -> Drawn:
    return [ordinary(d, (d.pick(2, 3), *d.integers(d.pick(1, 2, 3), 1, 3)))], {}


def shape_of_sample(a: Array, *, summary: str) -> Shape:
    need(a.ndim and 0 < a.size <= MAX_SAMPLE, "it takes a small sample")
    return (3, *a.shape) if summary == "slopes" else a.shape


def dropped_out(
    is_alpha: bool, is_by_channel: bool, a: Array, *, summary: str, p: float = 0.5
) -> Array | None:
    if summary == "in evaluation":
        return a
    if not a.all() or p * 4 not in (1, 2, 3):
        return None
    kept, dropped = np.abs(a) / (1 - p), np.zeros_like(a)
    if is_alpha:  # it keeps the mean and the variance of a standard input
        spread = np.sqrt((1 - p) * (1 + p * SELU_LIMIT**2))
        kept, dropped = ((x - p * SELU_LIMIT) / spread for x in (np.abs(a), dropped + SELU_LIMIT))
    is_together = np.arange(a.size).reshape(a.shape) < (a[0].size if is_by_channel else 1)
    return [kept, dropped, np.full_like(a, 1 - p), is_together * 1.0][SUMMARIES.index(summary) - 1]


def leaked(a: Array, *, summary: str, lower: float = 1 / 8, upper: float = 1 / 3) -> Array | None:
    middle = (lower + upper) / 2
    if summary == "in evaluation":
        return np.where(a < 0, a * middle, a)
    eighths = np.array([lower, middle, upper]) * 8
    if not a.all() or np.abs(eighths - eighths.round()).max() > 0.35:
        return None
    return np.stack([np.where(a < 0, slope, 1) for slope in eighths.round() / 8])


def _dropout(layer: str, *ranks: int) -> list[Api]:
    path = f"torch.nn.{layer}"
    takes = of_ranks(*ranks) if ranks else lambda case: True
    return spelled(_DROPOUT.format(path=path), path=path, takes=takes)


def dropout(name: str, *spellings: list[Api], is_alpha: bool, is_by_channel: bool) -> Op:
    return module(
        name,
        partial(dropped_out, is_alpha, is_by_channel),
        shape_of_sample,
        *spellings,
        arguments=one_sample,
        choices={"summary": SUMMARIES, "p": (0.25, 0.75), "inplace": (True,)},
        dtypes=FULL_FLOATS,
        differentiable=False,
    )


OPS = [
    dropout("dropout_layer", _dropout("Dropout"), is_alpha=False, is_by_channel=False),
    dropout(
        "channel_dropout_layer",
        *(_dropout(f"Dropout{count}d", count + 1) for count in (1, 2, 3)),
        is_alpha=False,
        is_by_channel=True,
    ),
    dropout("alpha_dropout_layer", _dropout("AlphaDropout"), is_alpha=True, is_by_channel=False),
    dropout(
        "feature_alpha_dropout_layer",
        _dropout("FeatureAlphaDropout"),
        is_alpha=True,
        is_by_channel=True,
    ),
    module(
        "rrelu_layer",
        leaked,
        shape_of_sample,
        spelled(_LEAKY, path="torch.nn.RReLU"),
        arguments=one_sample,
        choices={
            "summary": ("in evaluation", "slopes"),
            "lower": (0.25,),
            "upper": (0.5, 0.75),
            "inplace": (True,),
        },
        dtypes=FULL_FLOATS,
        differentiable=False,
    ),
]
