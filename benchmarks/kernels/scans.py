"""Cumulative sum, product and log-sum-exp kernels."""

import math

import torch
from torch.autograd.function import once_differentiable

from .common import (
    FLOATS,
    blocks,
    cdiv,
    from_rows,
    pad_to,
    require_dtype,
    require_last_dim,
    require_no_grad,
    require_unset,
    to_rows,
)


def _block_scan(tile):
    """Hillis and Steele's inclusive sum along the last dimension."""
    tile = tile.clone()
    step = 1
    while step < tile.shape[-1]:
        tile[..., step:] = tile[..., step:] + tile[..., :-step]
        step *= 2
    return tile


def _scan(rows, block=256):
    """Scan the blocks, scan their totals, and add each total to the block after it."""
    count, width = rows.shape
    if width <= block:
        return _block_scan(rows)
    tiles = cdiv(width, block)
    local = _block_scan(pad_to(rows, tiles * block).reshape(count, tiles, block))
    local[:, 1:] += _scan(local[:, :-1, -1], block)[..., None]
    return local.flatten(1)[:, :width]


def _reverse_scan(rows):
    return _scan(rows.flip(1)).flip(1)


def cumsum_1(input, dim, *, dtype=None, out=None):
    """Chained scan for inference: each block goes on from the end of the one before."""
    require_unset(dtype=dtype, out=out)
    require_dtype(FLOATS, input)
    require_last_dim(input, dim)
    require_no_grad(input)
    x = to_rows(input)
    result = torch.empty(x.shape, dtype=x.dtype)
    carry = torch.zeros(len(x), 1)
    for cols in blocks(x.shape[1], 64):
        result[:, cols] = carry + _block_scan(x[:, cols].float())
        carry = result[:, cols.stop - 1, None].float()
    return result.view(input.shape)


class _Cumsum2(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, dim):
        ctx.dim = dim
        return from_rows(_scan(to_rows(input, dim).float()), input, dim)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        return from_rows(_reverse_scan(to_rows(grad, ctx.dim).float()), grad, ctx.dim), None


def cumsum_2(input, dim, *, dtype=None, out=None):
    """Hierarchical scan along any dimension."""
    require_unset(dtype=dtype, out=out)
    require_dtype(FLOATS, input)
    return _Cumsum2.apply(input, dim)


class _Cumprod1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, dim):
        x = to_rows(input, dim)
        # Products leave the range of float32 quickly, so they run in float64.
        products = torch.empty(x.shape, dtype=torch.float64)
        carry = torch.ones(len(x), 1, dtype=torch.float64)
        for cols in blocks(x.shape[1], 128):
            products[:, cols] = torch.cat([carry, x[:, cols].double()], 1).cumprod(1)[:, 1:]
            carry = products[:, cols.stop - 1, None]
        ctx.save_for_backward(input, products)
        ctx.dim = dim
        return from_rows(products, input, dim)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        input, products = ctx.saved_tensors
        dx = _reverse_scan(to_rows(grad, ctx.dim) * products) / to_rows(input, ctx.dim)
        return from_rows(dx, input, ctx.dim), None


def cumprod_1(input, dim, *, dtype=None, out=None):
    """Chained product along any dimension."""
    require_unset(dtype=dtype, out=out)
    require_dtype((torch.float32,), input)
    return _Cumprod1.apply(input, dim)


def logcumsumexp_1(input, dim, *, out=None):
    """Sums of exponentials within a block, joined to the earlier blocks in log space."""
    require_unset(out=out)
    require_dtype(FLOATS, input)
    require_no_grad(input)
    x = to_rows(input, dim)
    result = torch.empty(x.shape)
    carry = torch.full((len(x), 1), -math.inf)
    for cols in blocks(x.shape[1], 256):
        tile = x[:, cols].float()
        top = tile.amax(1, keepdim=True)
        shift = torch.where(top.isfinite(), top, 0.0)
        result[:, cols] = torch.logaddexp(carry, shift + _block_scan((tile - shift).exp()).log())
        carry = result[:, cols.stop - 1, None]
    return from_rows(result, input, dim)
