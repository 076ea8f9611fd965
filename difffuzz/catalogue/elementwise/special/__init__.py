"""Special functions. Their poles and limits are mathematics'; a NaN in gives a NaN out."""

MODULE_ORDER = ("error", "gamma", "entropy", "integrals", "bessel", "polynomials", "hypergeometric")
