"""The hypergeometric functions."""

from difffuzz.catalogue.elementwise.special.declare import JAX, SCIPY, of_finite, require, special
from difffuzz.exact.functions import is_natural
from difffuzz.exact.number import Ball, Number
from difffuzz.generate.domains import moderate, moderate_positive, within_one
from difffuzz.ops.api import Api


@of_finite
def hyp1f1(a: Number, b: Number, x: Number) -> Ball:
    require(not is_natural(-b.plain))
    return x.value.hypgeom_1f1(a.value, b.value)


@of_finite
def hyp2f1(a: Number, b: Number, c: Number, x: Number) -> Ball:
    converges = x.value < 1 or (x.value == 1 and c.value - a.value - b.value > 0)
    require(converges and not is_natural(-c.plain))
    return x.value.hypgeom_2f1(a.value, b.value, c.value)


def spellings(name: str) -> list[Api | str]:
    # "The JAX version only accepts positive and real inputs."
    in_jax = Api(f"{JAX}.{name}", domain=lambda *inputs: not any(x <= 0 for x in inputs))
    return [in_jax, f"{SCIPY}.{name}"]


OPS = [
    special(
        "hyp1f1", hyp1f1, *spellings("hyp1f1"), operands=(moderate_positive,) * 2 + (moderate,)
    ),
    special(
        "hyp2f1", hyp2f1, *spellings("hyp2f1"), operands=(moderate_positive,) * 3 + (within_one,)
    ),
]
