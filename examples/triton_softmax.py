"""A Triton softmax that is wrong in its last block, and the mended one.

    pip install triton
    TRITON_INTERPRET=1 difffuzz run --impl torch.softmax=examples/triton_softmax.py:softmax \
        --dtype float32 --rank 2 --option dim=-1 --check value

Rows that fit one block are right, and so are those of whole blocks, as most tests have them.
On a GPU, leave out TRITON_INTERPRET and add `--backend torch:cuda`.
"""

import torch
import triton
import triton.language as tl

MAX_BLOCK = 1024


@triton.jit
def softmax_kernel(
    x, y, row_stride, column_stride, length, BLOCK: tl.constexpr, IS_MENDED: tl.constexpr
):
    x += tl.program_id(0) * row_stride
    y += tl.program_id(0) * length
    peak, total = -float("inf"), 0.0
    for start in range(0, length, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        # The fault: the mask takes no account of `start`, so the last block reads past the row.
        is_inside = (columns if IS_MENDED else tl.arange(0, BLOCK)) < length
        block = tl.load(x + columns * column_stride, is_inside, -float("inf")).to(tl.float32)
        higher = tl.maximum(peak, tl.max(block))
        shift = tl.where(higher == -float("inf"), 0.0, higher)  # a mask may hide all so far
        total = total * tl.exp(peak - shift) + tl.sum(tl.exp(block - shift))
        peak = higher
    for start in range(0, length, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        block = tl.load(x + columns * column_stride, columns < length).to(tl.float32)
        tl.store(y + columns, tl.exp(block - peak) / total, columns < length)


def launch(x, dim, is_mended):
    assert x.ndim == 2, "it takes a matrix"
    assert dim in (1, -1), "it works along rows"
    y = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    if x.numel():
        block = min(triton.next_power_of_2(x.shape[1]), MAX_BLOCK)
        softmax_kernel[(len(x),)](x, y, *x.stride(), x.shape[1], block, is_mended)
    return y


def softmax(x, dim):
    return launch(x, dim, is_mended=False)


def mended_softmax(x, dim):
    return launch(x, dim, is_mended=True)
