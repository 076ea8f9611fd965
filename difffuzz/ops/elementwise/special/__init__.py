"""Special functions. Their poles and limits are mathematics'; a NaN in gives a NaN out."""

from difffuzz.ops.elementwise.special import (
    bessel,
    entropy,
    error,
    gamma,
    hypergeometric,
    integrals,
    polynomials,
)

_MODULES = (error, gamma, entropy, integrals, bessel, polynomials, hypergeometric)

OPS = [op for module in _MODULES for op in module.OPS]
