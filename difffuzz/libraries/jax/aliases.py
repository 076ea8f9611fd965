"""Other names that JAX has for APIs of the catalogue. `--op` takes them too."""

JAX_ALIASES = {
    "lax.bessel_i0e": "scipy.special.i0e",
    "lax.bessel_i1e": "scipy.special.i1e",
    "lax.betainc": "scipy.special.betainc",
    "lax.erf_inv": "scipy.special.erfinv",
    "lax.igamma": "scipy.special.gammainc",
    "lax.igammac": "scipy.special.gammaincc",
    "lax.lgamma": "scipy.special.gammaln",
    "lax.logistic": "nn.sigmoid",
    "nn.hard_silu": "nn.hard_swish",
    "nn.logsumexp": "scipy.special.logsumexp",
    "nn.swish": "nn.silu",
}
