"""What each kernel stands for, what its author says of it, and what is wrong with it."""

import math

import torch
from kernels.manifest import _classes, _draw, _edit, _fill, _kernel, _qkv, _unset

from . import attention, losses, matmul, norms, scans, softmax


def _padded_batch(generator):
    """Two sequences of different lengths, with the mask that hides the shorter one's padding."""
    args, kwargs = _qkv((2, 2, 16, 16))(generator)
    mask = torch.arange(16) < torch.tensor([16, 9]).view(2, 1, 1, 1)
    return (*args, mask), kwargs


def _binary(shape):
    return _edit(_draw(shape, shape), lambda x: (x > 0).float(), position=1)


_F = "torch.nn.functional."
_SDPA = _F + "scaled_dot_product_attention"
_LAST_DIM = {"dim": (-1,)}
_MASKED_ATTENTION = {"dropout_p": (None, 0.0), "enable_gqa": (None, False)}
_PLAIN_ATTENTION = _MASKED_ATTENTION | _unset("attn_mask")
_NO_LEGACY = _unset("size_average", "reduce")
_NO_SMOOTHING = {"label_smoothing": (None, 0.0)}

KERNELS = [
    _kernel(
        softmax.softmax_1,
        "torch.softmax",
        _draw((64, 781), dim=-1),
        options=_LAST_DIM | _unset("dtype"),
        fault="Padding lanes hold -10000, not -inf, so they take a share of a row that is as low.",
        trigger=_edit(_draw((4, 20), dim=-1), lambda x: x - 10000),
    ),
    _kernel(softmax.softmax_2, "torch.softmax", _draw((32, 1024), dim=-1), options=_unset("dtype")),
    _kernel(
        softmax.log_softmax_1,
        "torch.log_softmax",
        _draw((32, 1000), dim=-1),
        options=_unset("dtype"),
        fault="The backward pass sums only the first block of a gradient longer than the largest.",
        trigger=_draw((4, 12000), dim=-1),
    ),
    _kernel(
        softmax.log_softmax_2,
        "torch.log_softmax",
        _draw((16, 4096), dim=-1),
        contiguous=True,
        options=_LAST_DIM | _unset("dtype"),
        fault="A long row that starts off a 16-byte boundary loses the values before the next one.",
        trigger=_edit(_draw((4, 1501), dim=-1), _fill(8.0, [0])),
    ),
    _kernel(
        softmax.logsumexp_1, "torch.logsumexp", _draw((32, 1000), dim=-1), options=_unset("out")
    ),
    _kernel(
        norms.layer_norm_1,
        _F + "layer_norm",
        _draw((4, 16, 512), [512], (512,), (512,)),
        fault="The backward pass rebuilds the input from the output, which fails at a zero weight.",
        trigger=_edit(_draw((8, 32), [32], (32,), (32,)), _fill(0.0, [5]), position=2),
    ),
    _kernel(norms.layer_norm_2, _F + "layer_norm", _draw((4, 32, 768), [768], (768,), (768,))),
    _kernel(
        norms.rms_norm_1,
        _F + "rms_norm",
        _draw((16, 1024), [1024], (1024,), eps=1e-6),
        fault="Epsilon is added after the square root, so small rows come out too large.",
        trigger=_edit(_draw((4, 64), [64], eps=1e-6), lambda x: x * 1e-3),
    ),
    _kernel(
        norms.rms_norm_2,
        _F + "rms_norm",
        _draw((2, 32, 512), [512], (512,), eps=1e-6),
        fault="One row stride serves all leading dimensions, wrong if they are sliced or permuted.",
        trigger=_edit(_draw((4, 12, 64), [64], eps=1e-6), lambda x: x[:, :8]),
    ),
    _kernel(
        norms.group_norm_1,
        _F + "group_norm",
        _draw((2, 32, 16, 16), 8, (32,), (32,)),
        ranks=(2, 3, 4, 5),
        fault="The input's gradient is written in row-major order to a buffer with its strides.",
        trigger=_edit(_draw((2, 8, 4, 4), 2), lambda x: x.to(memory_format=torch.channels_last)),
    ),
    _kernel(
        norms.normalize_1,
        _F + "normalize",
        _draw((64, 128), dim=-1),
        options={"p": (None, 2.0)} | _unset("out"),
    ),
    _kernel(
        matmul.mm_1,
        "torch.mm",
        _draw((128, 1024), (1024, 128)),
        ranks=(2,),
        options=_unset("out"),
        fault="Each split's share of a long inner dimension is rounded down, dropping the rest.",
        trigger=_draw((8, 1601), (1601, 8)),
    ),
    _kernel(matmul.matmul_1, "torch.matmul", _draw((4, 64, 128), (128, 64)), options=_unset("out")),
    _kernel(
        matmul.bmm_1,
        "torch.bmm",
        _draw((4, 64, 128), (4, 128, 64)),
        ranks=(3,),
        options=_unset("out"),
        fault="A short last slab reads on into the next rows, whose NaNs and infinities leak in.",
        trigger=_edit(
            _draw((2, 8, 40), (2, 40, 8)), lambda x: x.index_fill(1, torch.tensor(5), math.nan)
        ),
    ),
    _kernel(
        matmul.addmm_1,
        "torch.addmm",
        _draw((128,), (64, 256), (256, 128)),
        ranks=(0, 1, 2),
        options=_unset("out"),
    ),
    _kernel(
        matmul.linear_1,
        _F + "linear",
        _draw((4, 32, 256), (128, 256), (128,)),
        fault="The weight's gradient is added up in its own dtype, so in half types it drifts.",
        trigger=_draw((8192, 16), (16, 16), dtype=torch.bfloat16),
    ),
    _kernel(
        scans.cumsum_1, "torch.cumsum", _draw((16, 1000), dim=-1), options=_unset("dtype", "out")
    ),
    _kernel(
        scans.cumsum_2,
        "torch.cumsum",
        _draw((8, 4096), dim=-1),
        options=_LAST_DIM | _unset("dtype", "out"),
        fault="The totals are scanned as one block, too few steps for more blocks than threads.",
        trigger=_draw((1, 70000), dim=-1),
    ),
    _kernel(
        scans.cumprod_1,
        "torch.cumprod",
        _draw((16, 256), dim=-1),
        options=_unset("dtype", "out"),
        fault="The carry is the last chunk's product alone, so the third chunk forgets the first.",
        trigger=_edit(_draw((4, 200), dim=-1), lambda x: 1 + x / 50),
    ),
    _kernel(
        scans.logcumsumexp_1,
        "torch.logcumsumexp",
        _draw((16, 512), dim=-1),
        options=_unset("out"),
        fault="Joining two equal infinities gives NaN, as with two masked values side by side.",
        trigger=_edit(_draw((4, 32), dim=-1), _fill(-math.inf, [10, 11])),
    ),
    _kernel(
        attention.attention_1,
        _SDPA,
        _qkv((2, 4, 128, 64), dtype=torch.float16),
        ranks=(4,),
        options=_PLAIN_ATTENTION,
        fault="The default scale comes from the head size after it is padded to a power of two.",
        trigger=_qkv((1, 2, 16, 40)),
    ),
    _kernel(
        attention.attention_2,
        _SDPA,
        _qkv((2, 4, 128, 64), is_causal=True),
        ranks=(4,),
        options=_PLAIN_ATTENTION,
        fault="The gradients of key blocks that no causal query sees are left unwritten.",
        trigger=_draw((1, 2, 16, 16), (1, 2, 100, 16), (1, 2, 100, 16), is_causal=True),
    ),
    _kernel(
        attention.attention_3,
        _SDPA,
        _qkv((2, 4, 128, 64)),
        ranks=(4,),
        options=_MASKED_ATTENTION,
        fault="A mask that differs by sequence and is shared by heads goes to the wrong sequences.",
        trigger=_padded_batch,
    ),
    _kernel(
        attention.attention_4,
        _SDPA,
        _qkv((2, 4, 128, 32), is_causal=True),
        ranks=(4,),
        options=_MASKED_ATTENTION,
    ),
    _kernel(
        attention.attention_5,
        _SDPA,
        _qkv((2, 4, 256, 64), is_causal=True),
        ranks=(4,),
        options=_PLAIN_ATTENTION,
        fault="When a later block moves the shift, the output is rescaled but its divisor is not.",
        trigger=_edit(_qkv((1, 2, 128, 16)), lambda x: x * 8),
    ),
    _kernel(
        losses.cross_entropy_1,
        _F + "cross_entropy",
        _classes(64, 1000),
        ranks=(2, 3, 4),
        options=_NO_LEGACY | _NO_SMOOTHING,
    ),
    _kernel(
        losses.cross_entropy_2,
        _F + "cross_entropy",
        _classes(32, 4096),
        ranks=(2,),
        options=_NO_LEGACY | _NO_SMOOTHING | _unset("weight"),
        fault="The incoming gradient is read as a scalar, so unreduced rows all get the first's.",
        trigger=_classes(8, 10, reduction="none"),
    ),
    _kernel(
        losses.binary_cross_entropy_1,
        _F + "binary_cross_entropy_with_logits",
        _binary((64, 128)),
        options=_NO_LEGACY,
        fault="log(1 + exp(-x)) is taken as written, so logits below -88 give an infinite loss.",
        trigger=_edit(_binary((4, 8)), _fill(-100.0, [3])),
    ),
    _kernel(
        losses.smooth_l1_loss_1,
        _F + "smooth_l1_loss",
        _draw((256, 4), (256, 4)),
        options=_NO_LEGACY,
        fault="The slope of the quadratic part is not divided by beta in the backward pass.",
        trigger=_draw((8, 4), (8, 4), beta=0.5, reduction="sum"),
    ),
    _kernel(
        losses.huber_loss_1,
        _F + "huber_loss",
        _draw((64, 256), (64, 256)),
        options=_unset("weight"),
    ),
]
