"""How the incomplete gamma function changes with its shape parameter."""

from difffuzz.catalogue.elementwise.declare import of_one_dtype
from difffuzz.catalogue.elementwise.special.declare import of_finite, require, special
from difffuzz.exact.number import Ball, Number
from difffuzz.generate.domains import moderate_positive
from difffuzz.model.dtypes import FLOATS


def at_infinity(a: Number, x: Number) -> int | None:
    """The function levels off at 0 or at 1."""
    return 0 if a.is_finite != x.is_finite and min(a.plain, x.plain) > 0 else None


@of_finite(at_infinity)
def igamma_grad_a(a: Number, x: Number) -> Ball:
    """From the power series of the lower function, term by term."""
    require(a.plain > 0 and x.plain >= 0)
    if x.is_zero:
        return 0
    shape, end = a.value, x.value
    series = (-end).hypgeom([shape] * 2, [shape + 1] * 2) * end**shape * shape.rgamma() / shape**2
    return end.gamma_lower(shape, regularized=1) * (end.log() - shape.digamma()) - series


OPS = [
    special(
        "igamma_grad_a",
        igamma_grad_a,
        "jax.lax.igamma_grad_a",
        operands=(moderate_positive, moderate_positive),
        dtypes=FLOATS,
        requires=of_one_dtype,
        differentiable=False,  # JAX has no rule for it
    )
]
