"""What the layers share: ordinary inputs, and weights that all come from one operand.

A layer has too many parameters for each to be an operand. So each is the vector `b`, repeated from
a start that its name sets. A vector of any length will do, which lets a finding shrink.
"""

from collections.abc import Callable, Mapping
from math import prod
from typing import Any

import numpy as np

from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import FLOATS, Array, Shape, kind
from difffuzz.model.options import Option
from difffuzz.ops.gathers import check_size, need, reading_everything
from difffuzz.ops.op import Op, Spelling
from difffuzz.oracles.reference import Reference

MAX_WIDTH = 64  # of a layer, in features or channels
MAX_DEPTH = 4
# They are prime, so that the rows of a matrix differ.
_LENGTHS_OF_WEIGHTS = (31, 61, 127)

# torch takes its fast paths only if no gradient is wanted. Left alone, no weight asks for one.
AUTOGRAD = {"autograd": ("off", "of weights")}
_FILLED = 'b[(torch.arange(x.numel()) + int.from_bytes(name.encode(), "big") % len(b)) % len(b)]'


def weights_of(layer: str) -> str:
    """For a template: the parameters by name, as `Weights` has them."""
    return f"{{name: {_FILLED}.view_as(x) for name, x in {layer}.named_parameters()}}"


def tracked_weights_of(layer: str) -> str:
    """As `weights_of`, in an op that has the option `autograd`."""
    plain = weights_of(layer)
    tracked = plain.replace(".view_as(x)", ".view_as(x).requires_grad_()")
    return f'({tracked} if autograd == "of weights" else {plain})'


def minding_autograd(function: str) -> str:
    return f'(torch.no_grad()({function}) if autograd == "off" else {function})'


def forward(arguments: str, keywords: str = "") -> str:
    """For a template: `layer` is called with its weights, as the option `autograd` says."""
    call = minding_autograd("torch.func.functional_call")
    by_keyword = f"dict({keywords})" if keywords else ""
    return f"{call}(layer, {tracked_weights_of('layer')}, ({arguments},), {by_keyword})"


def passing(names: str) -> str:
    """For a template: each of these options, by its own name."""
    return ", ".join(f"{name}={name}" for name in names.split())


def perhaps_one_number(sides: str) -> str:
    """For a template: a tuple, or the one number that stands for it if all of its are the same."""
    return f"({sides}[0] if {sides} == {sides}[:1] * len({sides}) else {sides})"


class Weights:
    """The parameters of a layer, by the names that torch gives them."""

    def __init__(self, numbers: Array, *, has_bias: bool = True, prefix: str = "") -> None:
        self._numbers, self._has_bias, self._prefix = numbers, has_bias, prefix

    def of(self, part: str) -> "Weights":
        return Weights(self._numbers, has_bias=self._has_bias, prefix=f"{self._prefix}{part}.")

    def array(self, name: str, *shape: int) -> Array:
        start = int.from_bytes((self._prefix + name).encode(), "big") % len(self._numbers)
        return self._numbers.take(np.arange(prod(shape)) + start, mode="wrap").reshape(shape)

    def bias(self, name: str, size: int) -> Array:
        return self.array(name, size) if self._has_bias else np.zeros(size)

    def linear(self, x: Array, size: int, name: str = "{}") -> Array:
        """`name` has a place for the words "weight" and "bias"."""
        matrix = self.array(name.format("weight"), size, x.shape[-1])
        return np.asarray(x @ matrix.T + self.bias(name.format("bias"), size))


def ordinary(d: Drawing, shape: Shape, low: float = 0.125, high: float = 2.0) -> Dense:
    """Of both signs. One tiny number would make a whole result inconclusive."""
    rng = d.rng()
    real, imag = rng.uniform(low, high, (2, *shape)) * rng.choice([-1, 1], (2, *shape))
    return d.holding(real + 1j * imag if kind(d.dtype) == "complex" else real)


def draw_weights(d: Drawing, width: int) -> Dense:
    """So small that a sum of `width` terms stays near 1, where no gate is saturated."""
    high = min(1.5 / width**0.5, 1)
    return ordinary(d, (d.pick(*_LENGTHS_OF_WEIGHTS),), high / 8, high)


def draw_mode(d: Drawing) -> dict[str, Option]:
    """Dropout is certain, or has no effect. Only then is a result known."""
    if d.pick(False, False, True):
        return {"training": True, "dropout": d.pick(0.0, 0.0, 1.0)}
    return {"training": False, **d.some(dropout=0.5)}


MODE = {"training": (False, True), "dropout": (0.0, 0.5, 1.0)}


def is_certain(case: Case, dropout: float = 0.0) -> bool:
    """Whether its result owes nothing to chance, given the layer's default for `dropout`."""
    return not case.options.get("training") or case.options.get("dropout", dropout) in (0, 1)


def check_layer(a: Array, weights: Array, *widths: int) -> None:
    need(a.size and weights.ndim == 1 and weights.size, "the input or the weights are off")
    need(all(0 < width <= MAX_WIDTH for width in widths), "a width is out of range")
    check_size(a.size, 2**14)


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def module(
    name: str,
    definition: Callable[..., Array | None],
    shape_of: Callable[..., Shape],
    *spellings: Spelling,
    requires: Callable[[Case], bool] = lambda case: True,
    **details: Any,
) -> Op:
    shared: Mapping[str, Any] = {"dtypes": FLOATS, "is_structured": True}
    return Op(
        name,
        "layer",
        gather=reading_everything(shape_of),
        spellings=spellings,
        oracles=[Reference(definition)],
        # A derivative settles for itself what autograd does.
        requires=lambda case: (
            not (case.derivatives and "autograd" in case.options) and requires(case)
        ),
        **{**shared, **details},
    )
