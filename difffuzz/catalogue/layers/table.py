"""The layers that only call a function, by the op of that function."""

from difffuzz.catalogue.elementwise.softmax import along_one_axis
from difffuzz.catalogue.layers.spellings import (
    Table,
    activation,
    calling,
    holding,
    made,
    unless_given,
)
from difffuzz.catalogue.networks.resizing import is_aligned_bilinear
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_FLOATS, is_inexact
from difffuzz.ops.api import Api, spelled, when


def _rank(case: Case) -> int:
    return len(case.operands[0].shape)


def is_across_channels(case: Case) -> bool:
    return _rank(case) in (3, 4) and case.options["axis"] in (-3, _rank(case) - 3)


def holds_its_slope(case: Case) -> bool:
    """As a parameter, the slope is rounded to the dtype."""
    return "negative_slope" in case.options and case.dtype in FULL_FLOATS


def is_nearest_in_2d(case: Case) -> bool:
    return _rank(case) == 4 and when(mode="nearest")(case)


def is_centred(case: Case) -> bool:
    """The two layers lay a window of an even size in different ways."""
    return case.options["size"] in (1, 3, 5)


ACTIVATIONS: Table = {
    "celu": [activation("CELU", options="alpha")],
    "elu": [activation("ELU", options="alpha")],
    "gelu": [calling("GELU")],
    "gelu_tanh": [calling("GELU", 'approximate="tanh"')],
    "glu": [calling("GLU", "omitted if axis == -1 else axis")],
    "hardshrink": [calling("Hardshrink", options="lambd")],
    "hardsigmoid": [activation("Hardsigmoid")],
    "hardswish": [activation("Hardswish")],
    "hardtanh": [activation("Hardtanh", options="min_val max_val")],
    "leaky_relu": [
        activation("LeakyReLU", options="negative_slope"),
        calling("PReLU", "init=negative_slope, dtype=a.dtype", takes=holds_its_slope),
    ],
    "log_softmax": [calling("LogSoftmax", "axis", takes=along_one_axis)],
    "logsigmoid": [calling("LogSigmoid")],
    "mish": [activation("Mish")],
    "prelu": [holding("PReLU", "prod(shapes[1])", "", '"weight": b')],
    "relu": [activation("ReLU")],
    "relu6": [activation("ReLU6")],
    "selu": [activation("SELU")],
    "sigmoid": [calling("Sigmoid")],
    "silu": [activation("SiLU")],
    "softmax": [
        calling("Softmax", "axis", takes=along_one_axis),
        calling("Softmax2d", implies="axis", takes=is_across_channels),
    ],
    "softmin": [calling("Softmin", "axis", takes=along_one_axis)],
    "softplus": [calling("Softplus", options="beta threshold")],
    "softshrink": [calling("Softshrink", options="lambd")],
    "softsign": [calling("Softsign")],
    "tanh": [calling("Tanh")],
    "tanhshrink": [calling("Tanhshrink")],
    "threshold": [activation("Threshold", "threshold, value")],
}

_PATCHES = "stride padding dilation"
_IN_TURN = "torch.nn.Unflatten(0, (1, shapes[0][0])), torch.nn.Flatten(0)"
_SIZES, _ALIGNED = "size scale_factor", "mode align_corners"

MOVES: Table = {
    "channel_shuffle": [calling("ChannelShuffle", "groups")],
    "flatten": [calling("Flatten", "start_dim=omitted if axis1 == 1 else axis1, end_dim=axis2")],
    "fold": [calling("Fold", "size, kernel", _PATCHES)],
    "pixel_shuffle": [calling("PixelShuffle", "factor")],
    "pixel_unshuffle": [calling("PixelUnshuffle", "factor")],
    "positive": [calling("Identity")],
    "ravel": [calling("Sequential", _IN_TURN, takes=lambda case: _rank(case) > 0)],
    "resample": [
        calling("Upsample", "", f"{_SIZES} mode align_corners recompute_scale_factor"),
        calling("UpsamplingNearest2d", "", _SIZES, implies="mode", takes=is_nearest_in_2d),
        calling("UpsamplingBilinear2d", "", _SIZES, implies=_ALIGNED, takes=is_aligned_bilinear),
    ],
    "unflatten": [calling("Unflatten", "axis, sides")],
    "unfold": [calling("Unfold", "kernel", _PATCHES)],
}


def pools(count: int) -> Table:
    n, window, largest = f"{count}d", "kernel, stride", "padding dilation ceil_mode"
    average = "padding ceil_mode count_include_pad" + " divisor_override" * (count > 1)
    indexed = ", return_indices=True"
    return {
        f"adaptive_avg_pool{n}": [calling(f"AdaptiveAvgPool{n}", "size")],
        f"adaptive_max_pool{n}": [calling(f"AdaptiveMaxPool{n}", "size")],
        f"adaptive_max_pool{n}_with_indices": [
            calling(f"AdaptiveMaxPool{n}", f"size{indexed}", then="[part]")
        ],
        f"avg_pool{n}": [calling(f"AvgPool{n}", window, average)],
        f"lp_pool{n}": [
            calling(f"LPPool{n}", f"p, kernel{'[0]' * (count == 1)}", "stride ceil_mode")
        ],
        f"max_pool{n}": [calling(f"MaxPool{n}", window, largest)],
        f"max_pool{n}_with_indices": [
            calling(f"MaxPool{n}", window + indexed, largest, then="[part]")
        ],
        f"max_unpool{n}": [
            calling(f"MaxUnpool{n}", "kernel", "stride padding", "a, b, output_size=size")
        ],
    }


def uniform_pools(kind: str, options: str) -> list[list[Api]]:
    return [
        calling(f"{kind}Pool{count}d", "kernel", options, implies="count", takes=when(count=count))
        for count in (1, 2, 3)
    ]


POOLS: Table = {
    **pools(1),
    **pools(2),
    **pools(3),
    "uniform_avg_pool": uniform_pools("Avg", "stride padding ceil_mode"),
    "uniform_max_pool": uniform_pools("Max", "stride padding ceil_mode dilation"),
}

_AFFINE = '"weight": b, "bias": c'
_BIAS = unless_given("bias", "c")
_LAST_AXES = f"shapes[0][-count:], {unless_given('elementwise_affine', 'b')}"
_CHANNELS = f"groups, shapes[0][1], {unless_given('affine', 'b')}, {_BIAS}"
_FORM = f"shapes[2][1], shapes[2][2], shapes[2][0], {unless_given('bias', 'd')}"
_RESPONSE, _IMAGES = "alpha beta k", "a if rank == 4 else a.flatten(2).unsqueeze(-1)"

LAYERS: Table = {
    "bilinear": [holding("Bilinear", _FORM, "", '"weight": c, "bias": d', "a, b")],
    "cosine_similarity": [
        calling("CosineSimilarity", "dim=omitted if axis == 1 else axis", "eps", "a, b")
    ],
    "group_norm": [holding("GroupNorm", _CHANNELS, "eps", _AFFINE)],
    "layer_norm": [holding("LayerNorm", f"{_LAST_AXES}, {_BIAS}", "eps", _AFFINE)],
    "linear": [
        holding("Linear", f"shapes[1][1], shapes[1][0], {_BIAS}", "", _AFFINE),
        holding("LazyLinear", f"shapes[1][0], {_BIAS}", "", _AFFINE),
    ],
    "local_response_norm": [
        calling("LocalResponseNorm", "size", _RESPONSE),
        calling("CrossMapLRN2d", "size", _RESPONSE, _IMAGES, ".view(shapes[0])", takes=is_centred),
    ],
    "pairwise_distance": [calling("PairwiseDistance", "keepdim=keepdims", "p eps", "a, b")],
    "rms_norm": [holding("RMSNorm", _LAST_AXES, "eps", '"weight": b')],
}

_TABLE, _ROWS = "shapes[0][0], shapes[0][1]", '"weight": a'
_ADOPTED = f"{_TABLE}, _weight=a.detach()"  # it shares the operand's memory
_BAGS = "mode include_last_offset padding_idx"
_IN_BAGS = "b, c, omitted if weights is None else weights"
_LIMITS = "max_norm norm_type padding_idx"


def gradient_of_table(layer: str, options: str, on: str, cotangent: str) -> list[Api]:
    lookup = made(layer, _ADOPTED, f"{options} scale_grad_by_freq sparse")
    gradient = f"torch.autograd.grad(layer({on}), layer.weight, {cotangent})[0].to_dense()"
    return spelled(f"layer = {lookup}\n{gradient}")


EMBEDDINGS: Table = {
    "embedding": [
        holding("Embedding", _TABLE, "", _ROWS, "b", takes=lambda case: is_inexact(case.dtype))
    ],
    "embedding_bag": [
        holding("EmbeddingBag", _TABLE, "mode", _ROWS, _IN_BAGS.replace("c,", "None,"))
    ],
    "embedding_bag_gradient": [gradient_of_table("EmbeddingBag", _BAGS, _IN_BAGS, "d")],
    "embedding_gradient": [gradient_of_table("Embedding", "padding_idx", "b", "c")],
    "embedding_renorm": [
        calling("Embedding", _ADOPTED, _LIMITS, "b", "; a"),
        calling("EmbeddingBag", _ADOPTED, _LIMITS, "b", "; a"),
    ],
    "limited_embedding": [calling("Embedding", f"{_ADOPTED}, _freeze=True", _LIMITS, "b")],
    "ragged_embedding_bag": [holding("EmbeddingBag", _TABLE, _BAGS, _ROWS, _IN_BAGS)],
}


APIS = ACTIVATIONS | MOVES | POOLS | LAYERS | EMBEDDINGS
LEFT_OUT = {
    "it holds other layers or parameters, and has no forward pass": [
        *("torch.nn.Container", "torch.nn.Module", "torch.nn.ModuleDict", "torch.nn.ModuleList"),
        *("torch.nn.ParameterDict", "torch.nn.ParameterList"),
    ],
    "it marks an array as part of a layer, and computes nothing": [
        f"torch.nn.{start}{name}"
        for start in ("", "Uninitialized")
        for name in ("Buffer", "Parameter")
    ],
    "it works across devices": ["torch.nn.DataParallel"],
}
