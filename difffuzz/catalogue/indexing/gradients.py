"""Calls whose result is a gradient: options that change only that, and the tape's own methods."""

from typing import Any

from difffuzz.catalogue.indexing.declare import indexing, method
from difffuzz.catalogue.indexing.scattering import element_by_element, scattered
from difffuzz.exact.number import Number
from difffuzz.exact.terms import running_total, stored
from difffuzz.generate.drawing import arrays
from difffuzz.model.dtypes import FLOATS, Array
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered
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


def accumulated(x: Number, sources: Array) -> Any:
    return running_total(stored(sources))


def factor_and_cotangent(
    a: Array, b: Array, *, retain: bool = False, graph: bool = False
) -> Gathered:
    return gathers.same_shape(a, b)


OPS = [
    indexing(
        "gather_sparse_gradient",
        accumulated,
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
