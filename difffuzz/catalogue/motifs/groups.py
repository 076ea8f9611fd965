"""Ops by what they do in a program. These are the ones that models call most."""

ARITHMETIC = ("add", "sub", "mul", "div", "add", "mul", "maximum", "minimum", "pow")
ACTIVATIONS = ("relu", "sigmoid", "tanh", "gelu", "silu", "exp", "leaky_relu", "softplus")
FUNCTIONS = (
    *("neg", "abs", "sqrt", "rsqrt", "log", "sin", "square", "reciprocal", "floor", "sign"),
    *("erf", "clamp", "where", "remainder", "floor_divide", "lerp", "addcmul"),
)
OF_ONE = ("neg", "abs", "exp", "sqrt", "rsqrt", "reciprocal", "sigmoid", "tanh")
COMPARISONS = ("gt", "lt", "ge", "eq", "ne", "logical_and", "logical_not", "bitwise_xor")
BINARY = (
    *("atan2", "hypot", "logaddexp", "xlogy", "copysign", "fmod", "remainder", "floor_divide"),
    *("heaviside", "fmax", "ge", "eq", "logical_or", "logical_xor"),
)
ELEMENTWISE = (*ARITHMETIC, *ARITHMETIC, *ACTIVATIONS, *FUNCTIONS, *COMPARISONS)

TRANSPOSES = ("swapaxes", "permute", "matrix_transpose", "moveaxis")
SLICES = ("getitem", "getitem", "narrow", "select_index", "split", "chunk", "unstack", "diagonal")
RESHAPES = ("reshape", "reshape", "flatten", "expand_dims", "squeeze", "unflatten", "same_tensor")
STORAGE_VIEWS = ("as_strided", "as_strided", "sliding_windows")  # they go by where elements lie
VIEWS = (*TRANSPOSES, *SLICES, *RESHAPES, *STORAGE_VIEWS[1:], "expand")
BOXES = ("dynamic_slice", "dynamic_update_slice", "strided_box", "interior_pad")  # jax.lax's
REORDERINGS = ("flip", "roll", "tril", "triu", "sort", "cumsum")  # they keep the shape
COPIES = (*REORDERINGS, "pad", "pad", "tile", "repeat", "concatenate", "concatenate", "stack")
GATHERS = ("index_select", "take_along_axis", "take", "getitem", "embedding")
SCATTERS = (
    *("setitem", "setitem", "add_at", "scatter", "scatter_add", "scatter_reduce", "index_add"),
    *("index_copy", "index_fill", "masked_fill", "slice_scatter", "select_scatter"),
    *("diagonal_scatter", "multiply_at", "maximum_at"),
)
REDUCTIONS = (
    *("sum", "sum", "mean", "amax", "amin", "var", "std", "prod", "argmax", "argmin", "any"),
    *("logsumexp", "softmax", "log_softmax", "cumsum", "cummax", "vector_norm", "topk"),
)
POOLINGS = (
    *(f"{kind}_pool{rank}d" for kind in ("max", "avg") for rank in (1, 2, 2, 3)),
    *("adaptive_avg_pool2d", "adaptive_max_pool2d", "interpolate", "resample"),
    *("reduce_window_add", "reduce_window_max"),
)
REAL_OPTIONS = {  # that a training run changes from step to step
    **dict.fromkeys(("add", "sub", "elu", "addmm"), "alpha"),
    **dict.fromkeys(("softplus", "smooth_l1_loss"), "beta"),
    "leaky_relu": "negative_slope",
    "huber_loss": "delta",
    "layer_norm": "eps",
    "addcmul": "value",
    "full_like": "value",
    "softshrink": "lambd",
}
WITH_KEYWORDS = ("add", "sub", "var", "std", "gelu", "sort", "round", "addmm", "leaky_relu")
NORMALISATIONS = ("layer_norm", "rms_norm", "group_norm", "batch_norm", "normalize")
CONVOLUTIONS = ("conv1d", "conv2d", "conv2d", "conv_transpose2d")
