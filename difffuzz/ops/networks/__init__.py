"""The layers and the losses of neural networks."""

from difffuzz.ops.networks import (
    classification,
    convolutions,
    layers,
    losses,
    normalisations,
    pooling,
)

_MODULES = (convolutions, pooling, normalisations, layers, losses, classification)

OPS = [op for module in _MODULES for op in module.OPS]
