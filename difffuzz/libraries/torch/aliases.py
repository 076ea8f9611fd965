"""Other names that torch has for APIs of the catalogue. `--op` takes them too."""

from difffuzz.libraries.numpy.aliases import ARCS

_SPECIAL = ("digamma", "erf", "erfc", "erfinv", "i0", "logit", "polygamma", "xlogy")
_FUNCTIONAL = (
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
_LINALG = ("cross", "det", "matrix_exp", "matrix_power", "slogdet")
TORCH_ALIASES = {
    **ARCS,
    **{name: f"nn.functional.{name}" for name in _FUNCTIONAL},
    **{name: f"linalg.{name}" for name in _LINALG},
    **{name: f"special.{name}" for name in _SPECIAL},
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

_MODULES = ("torch", "torch.nn.functional", "torch.linalg", "torch.special")
TORCH_RESPELLINGS = {
    r"F\.(.+)": [r"torch.nn.functional.\1"],
    r"((?:nn|Tensor)\.[A-Za-z_*].*)": [r"torch.\1"],
    r"torch\.Tensor\.(?:__)?([^.]+?)(?:__?)?": [rf"{module}.\1" for module in _MODULES],
    r"(?:(?:torch\.ops\.)?aten\.|aten::)(?:linalg_|special_|fft_)?(\w+)(?:\.\w+)?": [
        rf"{module}.\1" for module in (*_MODULES, "torch.fft")
    ],
    # A layer is its function, give or take the ends of its name.
    r"(?:torch\.nn\.)?BCELoss": ["torch.nn.functional.binary_cross_entropy"],
    r"(?:torch\.nn\.)?BCEWithLogitsLoss": ["torch.nn.functional.binary_cross_entropy_with_logits"],
    r"(?:torch\.nn\.|(?=(?-i:[A-Z])))(\w+)": [r"torch.nn.functional.\1"],
    r"(?:torch\.nn\.)?(\w+?)(?:Loss|(?<=Norm)\dd|(?<=Pad)\dd)": [r"torch.nn.functional.\1"],
}
