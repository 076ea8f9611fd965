"""Linear layers and attention."""

from typing import Any

import numpy as np

from difffuzz.catalogue.linalg.products import contracted, sum_of_products
from difffuzz.catalogue.networks.convolutions import affine
from difffuzz.catalogue.networks.windows import layer
from difffuzz.exact import terms
from difffuzz.exact.number import Number
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import INEXACT, Array
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, need


@drawing
def with_matrix(d: Drawing) -> Drawn:
    shape, outputs = d.shape([2, 2, 1, 3]), d.side(0)
    bias = [d.array((outputs,))] if d.flip() else []
    return [d.array(shape), d.array((outputs, shape[-1])), *bias], {}


def linear(a: Array, b: Array, c: Array | None = None) -> Gathered:
    need(b.ndim == 2 and (c is None or c.shape == b.shape[:1]), "the weights do not fit")
    shape, pieces, _ = gathers.row_and_column(a, b.T)
    return Gathered(shape, [*pieces, *([] if c is None else [np.broadcast_to(c, shape)])])


@drawing
def with_form(d: Drawing) -> Drawn:
    batch, outputs, left, right = d.shape([4], most=0)
    return [d.array(x) for x in ((batch, left), (batch, right), (outputs, left, right))], {}


@drawing
def queries_keys_and_values(d: Drawing) -> Drawn:
    batch, heads = d.integers(2, 1, 2)
    queries, keys, width = d.shape([3], 129, least=1)
    sides = [(batch, heads, count, width) for count in (queries, keys, keys)]
    if d.sometimes():
        return [d.array(shape) for shape in sides], {}
    # Larger scores would leave all the weight on one key.
    return [d.holding(d.rng().standard_normal(shape)) for shape in sides], {}


def attended(a: Array, b: Array, c: Array, *, is_causal: bool = False) -> Gathered:
    """For each element its query, all the keys, and its column of the values."""
    need(a.ndim == 4 and a.size and b.size and b.shape == c.shape, "these are not heads")
    need(a.shape[:2] == b.shape[:2] and a.shape[-1] == b.shape[-1], "the sides differ")
    columns = np.broadcast_to(c.mT[:, :, None], (*a.shape, c.shape[2]))
    pieces = [gathers.spread(a.shape, a, 1, 1), gathers.spread(a.shape, b, 2, 2), columns]
    return Gathered(a.shape, pieces, lambda at: (at[2] + 1 if is_causal else c.shape[2],))


def attention(
    seen: int, query: Array, keys: Array, values: Array, *, scale: float | None = None
) -> Any:
    factor = 1 / terms.sqrt(Number.of(len(query))) if scale is None else scale
    scores = np.array([terms.dot(query, key) * factor for key in keys[:seen]])
    weights = terms.exp(scores - Number(terms.maximum(*scores).value.mid()))
    return terms.dot(weights / terms.running_total(weights), values[:seen])


_BY_POSITION = ", ".join(f"{name}.swapaxes(1, 2)" for name in "abc")
_OPTIONS = "is_causal=is_causal, scale=scale"

OPS = [
    layer(
        "linear",
        affine,
        "F.linear(a, b, bias=c)",
        arguments=with_matrix,
        gather=linear,
        dtypes=INEXACT,
    ),
    layer(
        "bilinear",
        sum_of_products,
        "F.bilinear",
        arguments=with_form,
        gather=lambda a, b, c: contracted("bi,bj,oij->bo", a, b, c),
    ),
    layer(
        "attention",
        attention,
        f"F.scaled_dot_product_attention(a, b, c, {_OPTIONS})",
        # Its source says that the softmax is always in float32.
        spelled(
            f"jax.nn.dot_product_attention({_BY_POSITION}, {_OPTIONS}).swapaxes(1, 2)",
            takes=lambda case: case.dtype != "float64",
        ),
        arguments=queries_keys_and_values,
        gather=attended,
        choices={"is_causal": (True,), "scale": (0.5, 2.0)},
        is_structured=True,
    ),
]
