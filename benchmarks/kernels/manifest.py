"""What each kernel stands for, what its author says of it, and what is wrong with it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch

from . import attention, losses, matmul, norms, scans, softmax

Call = tuple[tuple, dict]


class Kernel(NamedTuple):
    function: Callable
    api: str  # The dotted path of the function that it stands for.
    fault: str  # "" for a right kernel.
    dtypes: tuple[str, ...]
    ranks: tuple[int, ...]  # Of the first argument; () for any.
    contiguous: bool  # Whether it takes only contiguous inputs.
    options: dict[str, tuple]  # The only values that a keyword may have; None is "not given".
    precision: str  # "" unless it is documented to work in a lower one than usual.
    sample: Callable[[torch.Generator], Call]  # As the author's own unit test draws them.
    trigger: Callable[[], Call] | None  # Arguments on which the fault shows.


def _kernel(
    function,
    api,
    sample,
    *,
    fault="",
    trigger=None,
    dtypes=("float32", "float16", "bfloat16"),
    ranks=(),
    contiguous=False,
    options=None,
    precision="",
):
    """A `Kernel` whose trigger is drawn like a sample, but from a fixed seed."""
    fixed = trigger and (lambda: trigger(torch.Generator().manual_seed(0)))
    return Kernel(
        function, api, fault, dtypes, ranks, contiguous, options or {}, precision, sample, fixed
    )


def _draw(*args, dtype=torch.float32, **kwargs):
    """A sampler that puts torch.randn in place of each tuple, and passes the rest as it is."""

    def sample(generator):
        drawn = (
            torch.randn(arg, generator=generator).to(dtype) if isinstance(arg, tuple) else arg
            for arg in args
        )
        return tuple(drawn), dict(kwargs)

    return sample


def _edit(sample, change, position=0):
    """A sampler that applies `change` to one argument of another's."""

    def edited(generator):
        args, kwargs = sample(generator)
        return (*args[:position], change(args[position]), *args[position + 1 :]), kwargs

    return edited


def _fill(value, columns):
    return lambda tensor: tensor.index_fill(-1, torch.tensor(columns), value)


def _classes(rows, classes, **kwargs):
    def sample(generator):
        logits = torch.randn(rows, classes, generator=generator)
        return (logits, torch.randint(classes, (rows,), generator=generator)), dict(kwargs)

    return sample


def _distributions(generator):
    student, teacher = torch.randn(2, 16, 128, generator=generator)
    return (student.log_softmax(-1), teacher.softmax(-1)), {"reduction": "batchmean"}


def _qkv(shape, **kwargs):
    return _draw(shape, shape, shape, **kwargs)


def _unset(*names):
    return dict.fromkeys(names, (None,))


_F = "torch.nn.functional."
_SDPA = _F + "scaled_dot_product_attention"
_LAST_DIM = {"dim": (-1,)}
_NO_DROPOUT = {"dropout_p": (None, 0.0)}
_PLAIN_ATTENTION = _NO_DROPOUT | _unset("attn_mask") | {"enable_gqa": (None, False)}
_NO_LEGACY = _unset("size_average", "reduce")

KERNELS = [
    _kernel(
        softmax.softmax_1,
        "torch.softmax",
        _draw((32, 1024), dim=-1),
        options=_LAST_DIM | _unset("dtype"),
        fault="A row whose whole first block is -inf turns to NaN, from exp(-inf - -inf).",
        trigger=_edit(_draw((4, 512), dim=-1), _fill(-math.inf, range(300))),
    ),
    _kernel(softmax.softmax_2, "torch.softmax", _draw((64, 781), dim=-1), options=_unset("dtype")),
    _kernel(
        softmax.log_softmax_1,
        "torch.log_softmax",
        _draw((32, 512), dim=-1),
        contiguous=True,
        options=_LAST_DIM | _unset("dtype"),
        fault="The backward pass reads the incoming gradient as if it were contiguous.",
        trigger=_draw((8, 16), dim=-1),
    ),
    _kernel(
        softmax.log_softmax_2,
        "torch.log_softmax",
        _draw((8, 16, 256), dim=-1),
        options=_unset("dtype"),
    ),
    _kernel(
        softmax.logsumexp_1,
        "torch.logsumexp",
        _draw((32, 1000), dim=-1),
        ranks=(1, 2, 3, 4),
        options=_LAST_DIM | _unset("out"),
        fault="Padding lanes enter the maximum as 0, so very negative rows underflow to -inf.",
        trigger=_edit(_draw((4, 100), dim=-1), lambda x: x - 200),
    ),
    _kernel(norms.layer_norm_1, _F + "layer_norm", _draw((4, 32, 768), [768], (768,), (768,))),
    _kernel(
        norms.layer_norm_2,
        _F + "layer_norm",
        _draw((32, 768), [768], (768,), (768,)),
        fault="The variance is E[x^2] - E[x]^2, which cancels when the mean dwarfs the spread.",
        trigger=_edit(_draw((8, 768), [768]), lambda x: x + 3000),
    ),
    _kernel(
        norms.layer_norm_3,
        _F + "layer_norm",
        _draw((4, 16, 512), [512], (512,), (512,)),
        contiguous=True,
        fault="Rows per program are rounded down, so parameter gradients miss the last rows.",
        trigger=_draw((150, 32), [32], (32,), (32,)),
    ),
    _kernel(
        norms.rms_norm_1,
        _F + "rms_norm",
        _draw((16, 1024), [1024], (1024,), dtype=torch.float16, eps=1e-6),
        fault="Values are squared before the cast to float32, so float16 overflows from 256 up.",
        trigger=_edit(_draw((4, 256), [256], dtype=torch.float16, eps=1e-6), _fill(300.0, [7])),
    ),
    _kernel(norms.rms_norm_2, _F + "rms_norm", _draw((2, 32, 512), [512], (512,), eps=1e-6)),
    _kernel(
        norms.group_norm_1,
        _F + "group_norm",
        _draw((2, 32, 16, 16), 8, (32,), (32,)),
        ranks=(2, 3, 4, 5),
        contiguous=True,
        fault="A short last block is merged into the running moments as if it were full.",
        trigger=_draw((2, 8, 12, 12), 2),
    ),
    _kernel(
        matmul.mm_1,
        "torch.mm",
        _draw((256, 128), (128, 256)),
        ranks=(2,),
        options=_unset("out"),
        fault="A short last group of row tiles is mapped as a full one, leaving tiles unwritten.",
        trigger=_draw((320, 32), (32, 128)),
    ),
    _kernel(
        matmul.matmul_1,
        "torch.matmul",
        _draw((4, 64, 32), (32, 64)),
        dtypes=("float32",),
        options=_unset("out"),
        precision="tf32",
    ),
    _kernel(
        matmul.bmm_1,
        "torch.bmm",
        _draw((4, 64, 128), (4, 128, 64)),
        ranks=(3,),
        options=_unset("out"),
        fault="The batch stride is taken to be rows * columns, wrong for sliced or permuted input.",
        trigger=_edit(_draw((4, 24, 32), (4, 32, 8)), lambda x: x[:, :16]),
    ),
    _kernel(
        matmul.addmm_1,
        "torch.addmm",
        _draw((64, 128), (64, 96), (96, 128), beta=0.5, alpha=2.0),
        ranks=(0, 1, 2),
        options=_unset("out"),
        fault="With beta=0 the addend is still read, so its NaNs and infinities reach the result.",
        trigger=_edit(_draw((8, 8), (8, 16), (16, 8), beta=0), _fill(math.nan, [3])),
    ),
    _kernel(matmul.linear_1, _F + "linear", _draw((4, 16, 256), (128, 256), (128,))),
    _kernel(
        scans.cumsum_1,
        "torch.cumsum",
        _draw((16, 512), dim=-1),
        options=_LAST_DIM | _unset("dtype", "out"),
        fault="The carry is read back from the output, so in half types it drifts and then stalls.",
        trigger=_edit(_draw((2, 32768), dtype=torch.bfloat16, dim=-1), torch.abs),
    ),
    _kernel(
        scans.cumsum_2, "torch.cumsum", _draw((16, 1000), dim=-1), options=_unset("dtype", "out")
    ),
    _kernel(
        scans.cumprod_1,
        "torch.cumprod",
        _draw((16, 64), dim=-1),
        dtypes=("float32",),
        options=_unset("dtype", "out"),
        fault="The backward pass divides by the input, so the gradient at a zero is NaN.",
        trigger=_edit(_draw((4, 8), dim=-1), _fill(0.0, [3])),
    ),
    _kernel(
        scans.logcumsumexp_1,
        "torch.logcumsumexp",
        _draw((16, 512), dim=-1),
        options=_unset("out"),
        fault="A block is shifted by its maximum, so prefixes far below it underflow to -inf.",
        trigger=_edit(_draw((4, 32), dim=-1), _fill(150.0, [20])),
    ),
    _kernel(
        attention.attention_1,
        _SDPA,
        _qkv((2, 4, 128, 64), is_causal=True),
        ranks=(4,),
        options=_PLAIN_ATTENTION,
        fault="The causal mask is aligned bottom right, not top left, when the lengths differ.",
        trigger=_draw((1, 2, 8, 16), (1, 2, 24, 16), (1, 2, 24, 16), is_causal=True),
    ),
    _kernel(
        attention.attention_2,
        _SDPA,
        _qkv((2, 4, 128, 32), is_causal=True),
        ranks=(4,),
        options=_PLAIN_ATTENTION,
        fault="The backward pass multiplies by the default scale even when another was given.",
        trigger=_qkv((1, 2, 16, 16), scale=0.5),
    ),
    _kernel(
        attention.attention_3,
        _SDPA,
        _qkv((2, 4, 128, 64), is_causal=True),
        ranks=(4,),
        options=_NO_DROPOUT,
    ),
    _kernel(
        attention.attention_4,
        _SDPA,
        _qkv((2, 8, 64, 64), is_causal=True),
        ranks=(4,),
        options=_NO_DROPOUT | _unset("attn_mask"),
        fault="Query heads are mapped to key heads by remainder rather than by quotient.",
        trigger=_draw((1, 4, 16, 16), (1, 2, 16, 16), (1, 2, 16, 16), enable_gqa=True),
    ),
    _kernel(
        attention.attention_5,
        _SDPA,
        _qkv((2, 4, 128, 64), dtype=torch.float16),
        ranks=(4,),
        options=_PLAIN_ATTENTION,
        fault="Keys that pad the last block are not masked, so they take a share of the softmax.",
        trigger=_qkv((1, 2, 100, 16)),
    ),
    _kernel(
        losses.cross_entropy_1,
        _F + "cross_entropy",
        _classes(32, 1000),
        ranks=(2,),
        options=_NO_LEGACY | _unset("weight") | {"label_smoothing": (None, 0.0)},
        fault="The backward pass of the mean divides by all rows, the ignored ones included.",
        trigger=_edit(_classes(8, 10), _fill(-100, range(4)), position=1),
    ),
    _kernel(
        losses.cross_entropy_2,
        _F + "cross_entropy",
        _classes(64, 1000, label_smoothing=0.1),
        ranks=(2,),
        options=_NO_LEGACY,
    ),
    _kernel(
        losses.kl_div_1,
        _F + "kl_div",
        _distributions,
        options=_NO_LEGACY,
        fault="A target probability of exactly zero gives 0 * log(0), which is NaN.",
        trigger=_edit(_distributions, _fill(0.0, [5]), position=1),
    ),
    _kernel(
        losses.mse_loss_1,
        _F + "mse_loss",
        _draw((64, 256), (64, 256)),
        options=_NO_LEGACY | _unset("weight"),
        fault="A contiguous float32 input is not copied, so it is overwritten with the error.",
        trigger=_draw((4, 8), (4, 8)),
    ),
    _kernel(
        losses.binary_cross_entropy_1,
        _F + "binary_cross_entropy_with_logits",
        _edit(_draw((64, 128), (64, 128)), lambda x: (x > 0).float(), position=1),
        options=_NO_LEGACY,
    ),
]
