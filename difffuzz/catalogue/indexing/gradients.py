"""Calls whose result is a gradient: options that change only that, and the tape's own methods."""

from typing import Any

import numpy as np

from difffuzz.catalogue.indexing.declare import check_range, indexing, method
from difffuzz.catalogue.indexing.scattering import element_by_element, scattered
from difffuzz.catalogue.indexing.writes import written
from difffuzz.exact.number import Number
from difffuzz.exact.terms import running_total, stored
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, arrays, drawing
from difffuzz.model.dtypes import FLOATS, Array
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import NOTHING, Gathered, Indices, need
from difffuzz.ops.op import Accuracy

LEAF = "leaf = torch.zeros_like(a, requires_grad=True)"
OF_THE_TAPE: dict[str, Any] = {
    "accuracy": Accuracy.STEPS,
    "dtypes": FLOATS,
    "differentiable": False,
}


def gradient_of(call: str, path: str) -> Any:
    """By an array like `a`, with `c` for the cotangent."""
    return spelled(f"{LEAF}; torch.autograd.grad({call}, leaf, c)[0].to_dense()", path=path)


def accumulated(x: Number, sources: Array, *, by_frequency: bool = False) -> Any:
    if not len(sources := stored(sources)):
        return 0
    return running_total(sources) / len(sources) if by_frequency else running_total(sources)


@drawing
def looked_up(d: Drawing) -> Drawn:
    rows, columns, shape = d.side(), d.side(), d.shape(most=33)
    operands = [d.array((rows, columns)), d.index(shape, rows), d.array((*shape, columns))]
    options = d.some(padding=d.integer(-rows, rows - 1))
    return operands, options | d.pick({}, {"by_frequency": True}, {"sparse": True})


def into_rows(
    a: Array, b: Indices, c: Array, *, padding: int | None = None, sparse: bool = False
) -> Gathered:
    check_range(b, len(a))
    need(a.ndim == 2 and c.shape == a[b].shape, "the cotangent does not fit")
    return written(
        a, np.where(np.isin(a[b], [] if padding is None else a[padding]), NOTHING, a[b]), c
    )


def factor_and_cotangent(
    a: Array, b: Array, *, retain: bool = False, graph: bool = False
) -> Gathered:
    return gathers.same_shape(a, b)


OPS = [
    indexing(
        "embedding_gradient",
        accumulated,
        gradient_of(
            "torch.nn.functional.embedding("
            "b, leaf, padding_idx=padding, scale_grad_by_freq=by_frequency, sparse=sparse)",
            "torch.nn.functional.embedding",
        ),
        gradient_of(
            "torch.embedding("
            "leaf, b, -1 if padding is None else padding % shapes[0][0], by_frequency, sparse)",
            "torch.embedding",
        ),
        arguments=looked_up,
        gather=into_rows,
        **OF_THE_TAPE,
    ),
    indexing(
        "gather_sparse_gradient",
        lambda x, sources: accumulated(x, sources),
        gradient_of("torch.gather(leaf, axis, b, sparse_grad=True)", "torch.gather"),
        arguments=element_by_element(),
        gather=scattered,
        requires=lambda case: case.operands[1].shape == case.operands[2].shape,
        **OF_THE_TAPE,
    ),
    indexing(
        "backward",
        lambda a, cotangent: a * cotangent,
        method(
            f"{LEAF}; (leaf * a).backward(b, retain, create_graph=graph, inputs=[leaf]); leaf.grad",
            "backward",
        ),
        method(
            "leaf = torch.zeros_like(a).requires_grad_(True); (leaf * a).backward(b); leaf.grad",
            "requires_grad_",
        ),
        method(
            f"{LEAF}; x = leaf + 1; x.retain_grad(); (x * a).backward(b); x.grad", "retain_grad"
        ),
        arguments=arrays(
            2,
            retain=lambda d, _: d.sometimes() or None,
            graph=lambda d, _: d.sometimes() or None,
        ),
        gather=factor_and_cotangent,
        **OF_THE_TAPE,
    ),
]
