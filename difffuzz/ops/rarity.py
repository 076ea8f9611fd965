"""How few people call an op. What many call, several libraries have."""

from difffuzz.ops.op import Op

_MODELS_USE = ("nn", "loss", "layer", "optimiser")
SPECIALISED = ("special", "distribution", "sampler", "masked", "polynomial")


def rarity(op: Op) -> int:
    """From 0, for `sum` or `conv2d`, to 3, for a distribution that only SciPy has."""
    libraries = len({api.library for api in op.apis})
    is_common = libraries >= 3 or op.family in _MODELS_USE
    return (0 if is_common else 3 - libraries) + (op.family in SPECIALISED)
