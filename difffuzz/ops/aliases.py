"""Other names that a library has for an API of the catalogue. `--op` takes them too."""

_ARCS = {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")}
_NUMPY = {
    **_ARCS,
    "absolute": "abs",
    "around": "round",
    "bitwise_invert": "bitwise_not",
    "concat": "concatenate",
    "transpose": "permute_dims",
    "conjugate": "conj",
    "degrees": "rad2deg",
    "invert": "bitwise_not",
    "left_shift": "bitwise_left_shift",
    "mod": "remainder",
    "power": "pow",
    "radians": "deg2rad",
    "right_shift": "bitwise_right_shift",
    "true_divide": "divide",
}
_TORCH_SPECIAL = ("digamma", "erf", "erfc", "erfinv", "i0", "logit", "polygamma", "xlogy")
_TORCH_FUNCTIONAL = (
    *(f"{name}{count}d" for name in ("conv", "conv_transpose", "max_pool") for count in (1, 2, 3)),
    *("avg_pool1d", "bilinear", "cosine_similarity", "group_norm", "layer_norm", "rms_norm"),
    *(
        "celu",
        "log_softmax",
        "pairwise_distance",
        "pdist",
        "pixel_shuffle",
        "relu",
        "selu",
        "softmax",
    ),
)
_TORCH_LINALG = ("cross", "det", "matrix_exp", "matrix_power", "slogdet")
_TORCH = {
    **_ARCS,
    **{name: f"nn.functional.{name}" for name in _TORCH_FUNCTIONAL},
    **{name: f"linalg.{name}" for name in _TORCH_LINALG},
    **{name: f"special.{name}" for name in _TORCH_SPECIAL},
    **{
        f"special.{name}": name for name in ("exp2", "expm1", "log1p", "logsumexp", "round", "sinc")
    },
    "absolute": "abs",
    "clip": "clamp",
    "concat": "cat",
    "concatenate": "cat",
    "divide": "div",
    "ger": "outer",
    "inverse": "linalg.inv",
    "linalg.matmul": "matmul",
    "moveaxis": "movedim",
    "orgqr": "linalg.householder_product",
    "row_stack": "vstack",
    "swapaxes": "transpose",
    "swapdims": "transpose",
    "trapz": "trapezoid",
    "fix": "trunc",
    "greater": "gt",
    "greater_equal": "ge",
    "igamma": "special.gammainc",
    "igammac": "special.gammaincc",
    "less": "lt",
    "less_equal": "le",
    "lgamma": "special.gammaln",
    "multiply": "mul",
    "mvlgamma": "special.multigammaln",
    "negative": "neg",
    "nn.functional.sigmoid": "sigmoid",
    "nn.functional.tanh": "tanh",
    "not_equal": "ne",
    "special.expit": "sigmoid",
    "special.log_softmax": "nn.functional.log_softmax",
    "special.psi": "special.digamma",
    "special.softmax": "nn.functional.softmax",
    "subtract": "sub",
    "true_divide": "div",
}
_JAX = {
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
_BY_MODULE = {
    "torch": _TORCH,
    "jax": _JAX,
    "jax.numpy": _NUMPY,
    "numpy": _NUMPY,
    "scipy.special": {"psi": "digamma", "jn": "jv"},
}

ALIASES = {
    f"{module}.{alias}": f"{module}.{name}"
    for module, names in _BY_MODULE.items()
    for alias, name in names.items()
}
