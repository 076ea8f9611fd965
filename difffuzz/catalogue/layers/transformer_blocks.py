"""The Transformer's definition, as "Attention Is All You Need" and torch's docs give it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import erf, pi, sqrt

import numpy as np

from difffuzz.catalogue.layers import attention
from difffuzz.catalogue.layers.declare import Weights
from difffuzz.model.dtypes import Array

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + np.vectorize(erf)(x / sqrt(2))) / 2,
    "tanh": np.tanh,
    "tanh gelu": lambda x: x * (1 + np.tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2,
}


@dataclass(frozen=True)
class Blocks:
    """Each sequence is (batch, places, features). `added` goes to its scores of attention."""

    heads: int
    feedforward: int
    activation: str
    eps: float
    norm_first: bool
    kept: float  # of each block's output, by a dropout that is certain or has no effect

    def normalised(self, weights: Weights, x: Array) -> Array:
        spread = np.sqrt(x.var(-1, keepdims=True) + self.eps)
        standard, width = (x - x.mean(-1, keepdims=True)) / spread, x.shape[-1]
        return np.asarray(standard * weights.array("weight", width) + weights.bias("bias", width))

    def attended(self, weights: Weights, x: Array, memory: Array, added: Array) -> Array:
        queries, keys, values = attention.projected(weights, self.heads, x, memory, memory)
        return attention.mixed(weights, attention.shares_of(queries, keys, added), values)

    def fed_forward(self, weights: Weights, x: Array) -> Array:
        inner = ACTIVATIONS[self.activation](weights.of("linear1").linear(x, self.feedforward))
        return weights.of("linear2").linear(inner, x.shape[-1])

    def layer(self, weights: Weights, x: Array, added: Array, *memory_and_added: Array) -> Array:
        """A decoder's if it has a memory, and else an encoder's."""
        blocks: list[Callable[[Array], Array]]
        blocks = [lambda x: self.attended(weights.of("self_attn"), x, x, added)]
        if memory_and_added:
            across = weights.of("multihead_attn")
            blocks.append(lambda x: self.attended(across, x, *memory_and_added))
        blocks.append(lambda x: self.fed_forward(weights, x))
        for number, block in enumerate(blocks, 1):
            norm = weights.of(f"norm{number}")
            if self.norm_first:
                x = x + self.kept * block(self.normalised(norm, x))
            else:
                x = self.normalised(norm, x + self.kept * block(x))
        return x

    def stack(self, weights: Weights, depth: int, has_norm: bool, x: Array, *rest: Array) -> Array:
        for number in range(depth):
            x = self.layer(weights.of(f"layers.{number}"), x, *rest)
        return self.normalised(weights.of("norm"), x) if has_norm else x
