"""Softmax, log-softmax and log-sum-exp kernels."""

import math

import torch
from kernels.common import (
    FLOATS,
    blocks,
    cdiv,
    from_rows,
    pad_to,
    require,
    require_contiguous,
    require_dtype,
    require_last_dim,
    require_no_grad,
    require_unset,
    row_sum,
    softmax_stats,
    to_rows,
)
from torch.autograd.function import once_differentiable

LOG2_E = math.log2(math.e)


def _exp(x):
    """The hardware has only a base-two exponential."""
    return (x * LOG2_E).exp2()


def _shift(top):
    """An infinite maximum is nothing to be shifted by."""
    return torch.where(top.isinf(), 0.0, top)


def split_stats(rows, block):
    """Each row's maximum and its sum of exp(x - maximum), merged from independent blocks."""
    count = max(cdiv(rows.shape[1], block), 1)
    lanes = block if count > 1 else max(rows.shape[1], 1)
    tiles = pad_to(rows.float(), count * lanes, -math.inf).reshape(len(rows), count, lanes)
    tops = tiles.amax(2)
    totals = _exp(tiles - _shift(tops)[..., None]).sum(2)
    top = tops.amax(1, keepdim=True)
    return top, (totals * _exp(tops - _shift(top))).sum(1, keepdim=True)


def softmax_1(input, dim, dtype=None):
    """Softmax for inference, with each row held in registers."""
    require_unset(dtype=dtype)
    require_dtype(FLOATS, input)
    require_last_dim(input, dim)
    require_no_grad(input)
    x = to_rows(input)
    width = x.shape[1]
    lanes = 1 << max(width - 1, 0).bit_length()
    tile = pad_to(x.float(), lanes, -10000.0)
    weights = _exp(tile - tile.amax(1, keepdim=True))
    return from_rows(weights[:, :width] / weights.sum(1, keepdim=True), input)


class _Softmax2(torch.autograd.Function):
    BLOCK = 1024

    @staticmethod
    def forward(ctx, input, dim):
        x = to_rows(input, dim)
        top, total = split_stats(x, _Softmax2.BLOCK)
        # A row with an infinite maximum has no softmax.
        inverse = torch.where(top.isinf(), math.nan, total.reciprocal())
        out = from_rows(_exp(x.float() - top) * inverse, input, dim)
        ctx.save_for_backward(out)
        ctx.dim = dim
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        (out,) = ctx.saved_tensors
        probs, dy = to_rows(out, ctx.dim).float(), to_rows(grad, ctx.dim).float()
        dx = probs * (dy - row_sum(probs * dy, _Softmax2.BLOCK))
        return from_rows(dx, out, ctx.dim), None


def softmax_2(input, dim, dtype=None):
    """Softmax along any dimension, which shares a long row between programs."""
    require_unset(dtype=dtype)
    require_dtype(FLOATS, input)
    return _Softmax2.apply(input, dim)


class _LogSoftmax1(torch.autograd.Function):
    MAX_BLOCK = 8192

    @staticmethod
    def forward(ctx, input, dim):
        x = to_rows(input, dim)
        ctx.block = min(1 << max(x.shape[1] - 1, 0).bit_length(), _LogSoftmax1.MAX_BLOCK)
        top, total = softmax_stats(x, ctx.block)
        ctx.save_for_backward(input, top, total)
        ctx.dim = dim
        return from_rows((x.float() - top) - total.log(), input, dim)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        input, top, total = ctx.saved_tensors
        x, dy = to_rows(input, ctx.dim), to_rows(grad, ctx.dim).float()
        share = dy[:, : ctx.block].sum(1, keepdim=True) / total
        dx = torch.empty(x.shape, dtype=x.dtype)
        for cols in blocks(x.shape[1], ctx.block):
            dx[:, cols] = dy[:, cols] - (x[:, cols].float() - top).exp() * share
        return from_rows(dx, input, ctx.dim), None


def log_softmax_1(input, dim, dtype=None):
    """Log-softmax along any dimension, with its block fitted to the row."""
    require_unset(dtype=dtype)
    require_dtype(FLOATS, input)
    return _LogSoftmax1.apply(input, dim)


def _vector_stats(rows):
    """Softmax statistics from 16-byte loads, which must start on an aligned address."""
    count, width = rows.shape
    vector = 16 // rows.element_size()
    heads = -torch.arange(count) * width % vector
    top, total = torch.empty(count, 1), torch.empty(count, 1)
    for head in heads.unique().tolist():
        chosen = heads == head
        end = width - (width - head) % vector
        body, tail = rows[chosen, head:end], rows[chosen, end:]
        top[chosen], total[chosen] = softmax_stats(torch.cat([body, tail], 1), 512 * vector)
    return top, total


def log_softmax_2(input, dim, dtype=None):
    """Log-softmax for inference: a warp for a short row, vector loads for a long one."""
    require_unset(dtype=dtype)
    require_dtype(FLOATS, input)
    require_last_dim(input, dim)
    require_contiguous(input)
    require_no_grad(input)
    x = to_rows(input)
    top, total = softmax_stats(x, 1024) if x.shape[1] <= 1024 else _vector_stats(x)
    return from_rows((x.float() - top) - total.log(), input)


class _Logsumexp1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, rows):
        top, total = split_stats(rows, 512)
        ctx.save_for_backward(rows, top, total)
        return (_shift(top) + total.log()).to(rows.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        rows, top, total = ctx.saved_tensors
        # Not exp(x - result): the result is rounded at the size of the maximum.
        return (_exp(rows.float() - top) / total * grad.float()).to(rows.dtype)


def logsumexp_1(input, dim, keepdim=False, *, out=None):
    """Two-stage log-sum-exp over one dimension or several."""
    require_unset(out=out)
    require_dtype(FLOATS, input)
    x = torch.atleast_1d(input)
    given = [dim] if isinstance(dim, int) else list(dim)
    require(given and all(-x.ndim <= d < x.ndim for d in given), "dim must name dimensions")
    reduced = sorted({d % x.ndim for d in given})
    require(len(reduced) == len(given), "dim must not repeat")
    kept = [d for d in range(x.ndim) if d not in reduced]
    shape = [x.shape[d] for d in kept]
    width = math.prod(x.shape[d] for d in reduced)
    result = _Logsumexp1.apply(x.permute(kept + reduced).reshape(math.prod(shape), width))
    if keepdim:
        shape = [1 if d in reduced else size for d, size in enumerate(input.shape)]
    return result.view(shape)
