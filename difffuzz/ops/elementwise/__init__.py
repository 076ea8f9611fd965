"""Dense ops that work on each element alone, and the activations that work along an axis."""

from difffuzz.ops.elementwise import (
    activations,
    arithmetic,
    elementary,
    logic,
    parts,
    powers,
    softmax,
    special,
)

_MODULES = (elementary, parts, arithmetic, powers, logic, special, activations, softmax)

OPS = [op for module in _MODULES for op in module.OPS]
