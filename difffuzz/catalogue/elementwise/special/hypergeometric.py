"""The hypergeometric functions."""

from difffuzz.catalogue.elementwise.special import limits
from difffuzz.catalogue.elementwise.special.declare import (
    JAX,
    SCIPY,
    defined_if,
    of_finite,
    special,
)
from difffuzz.exact.functions import is_natural
from difffuzz.exact.number import Ball, Number
from difffuzz.generate.domains import moderate, moderate_positive, within_one
from difffuzz.ops.api import Api


@of_finite(limits.hyp1f1)
def hyp1f1(a: Number, b: Number, x: Number) -> Ball:
    defined_if(not is_natural(-b.plain))
    return x.value.hypgeom_1f1(a.value, b.value)


@of_finite(limits.hyp2f1)
def hyp2f1(a: Number, b: Number, c: Number, x: Number) -> Ball:
    converges = x.value < 1 or (x.value == 1 and c.value - a.value - b.value > 0)
    defined_if(converges and not is_natural(-c.plain))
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
