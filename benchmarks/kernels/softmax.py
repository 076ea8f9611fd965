"""Softmax, log-softmax and log-sum-exp kernels."""

import math

import torch
from torch.autograd.function import once_differentiable

from .common import (
    FLOATS,
    blocks,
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


def softmax_1(input, dim, dtype=None):
    """Online softmax for inference: one pass for the statistics, one to write."""
    require_unset(dtype=dtype)
    require_dtype(FLOATS, input)
    require_last_dim(input, dim)
    require_no_grad(input)
    x = to_rows(input)
    tiles = blocks(x.shape[1], 256)
    top = torch.full((len(x), 1), -math.inf)
    total = torch.zeros(len(x), 1)
    for cols in tiles:
        tile = x[:, cols].float()
        new_top = torch.maximum(top, tile.amax(1, keepdim=True))
        total = total * (top - new_top).exp() + (tile - new_top).exp().sum(1, keepdim=True)
        top = new_top
    out = torch.empty(x.shape, dtype=x.dtype)
    for cols in tiles:
        out[:, cols] = (x[:, cols].float() - top).exp() / total
    return out.view(input.shape)


class _Softmax2(torch.autograd.Function):
    BLOCK = 512

    @staticmethod
    def forward(ctx, input, dim):
        x = to_rows(input, dim)
        top, total = softmax_stats(x, _Softmax2.BLOCK)
        out = torch.empty(x.shape, dtype=x.dtype)
        for cols in blocks(x.shape[1], _Softmax2.BLOCK):
            out[:, cols] = (x[:, cols].float() - top).exp() / total
        ctx.save_for_backward(input, top, total)
        ctx.dim = dim
        return from_rows(out, input, dim)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        input, top, total = ctx.saved_tensors
        # Recomputed, because the stored output may have been rounded to half.
        probs = (to_rows(input, ctx.dim).float() - top).exp() / total
        dy = to_rows(grad, ctx.dim).float()
        dx = probs * (dy - row_sum(probs * dy, _Softmax2.BLOCK))
        return from_rows(dx, input, ctx.dim), None


def softmax_2(input, dim, dtype=None):
    """Online softmax along any dimension."""
    require_unset(dtype=dtype)
    require_dtype(FLOATS, input)
    return _Softmax2.apply(input, dim)


class _LogSoftmax1(torch.autograd.Function):
    BLOCK = 1024

    @staticmethod
    def forward(ctx, input):
        x = to_rows(input)
        top, total = softmax_stats(x, _LogSoftmax1.BLOCK)
        ctx.save_for_backward(input, top, total)
        return from_rows((x.float() - top) - total.log(), input)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        input, top, total = ctx.saved_tensors
        x = to_rows(input)
        dy = grad.as_strided(x.shape, (x.shape[1], 1)).float()
        probs = (x.float() - top).exp() / total
        return from_rows(dy - probs * row_sum(dy, _LogSoftmax1.BLOCK), input)


def log_softmax_1(input, dim, dtype=None):
    """Log-softmax over contiguous rows."""
    require_unset(dtype=dtype)
    require_dtype(FLOATS, input)
    require_last_dim(input, dim)
    require_contiguous(input)
    return _LogSoftmax1.apply(input)


class _LogSoftmax2(torch.autograd.Function):
    BLOCK = 128

    @staticmethod
    def forward(ctx, input, dim):
        x = to_rows(input, dim)
        top, total = softmax_stats(x, _LogSoftmax2.BLOCK)
        ctx.save_for_backward(input, top, total)
        ctx.dim = dim
        # Subtracted one after the other: a large maximum would swallow the logarithm.
        return from_rows((x.float() - top) - total.log(), input, dim)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        input, top, total = ctx.saved_tensors
        probs = (to_rows(input, ctx.dim).float() - top).exp() / total
        dy = to_rows(grad, ctx.dim).float()
        return from_rows(dy - probs * row_sum(dy), input, ctx.dim), None


def log_softmax_2(input, dim, dtype=None):
    """Log-softmax along any dimension."""
    require_unset(dtype=dtype)
    require_dtype(FLOATS, input)
    return _LogSoftmax2.apply(input, dim)


def logsumexp_1(input, dim, keepdim=False, *, out=None):
    """Log-sum-exp with each row held in one power-of-two block."""
    require_unset(out=out)
    require_dtype(FLOATS, input)
    require(1 <= input.ndim <= 4, "input must have one to four dimensions")
    require_last_dim(input, dim)
    require_no_grad(input)
    x = to_rows(input)
    width = x.shape[1]
    block = 1 << max(width - 1, 0).bit_length()
    live = torch.arange(block) < width
    tile = pad_to(x, block).float()
    top = tile.amax(1, keepdim=True)
    shift = torch.where(top.isinf(), 0.0, top)
    total = torch.where(live, (tile - shift).exp(), 0.0).sum(1, keepdim=True)
    result = (shift + total.log()).to(input.dtype).view(*input.shape[:-1], 1)
    return result if keepdim else result.squeeze(-1)
