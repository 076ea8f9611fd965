"""Cumulative sum, product and log-sum-exp kernels."""

import math

import torch
from kernels.common import (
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
from torch.autograd.function import once_differentiable

WARP = 32


def _shuffle_scan(tile, lanes, combine=torch.add):
    """Kogge and Stone's inclusive scan across the lanes of the last dimension."""
    tile = tile.clone()
    for level in range((lanes - 1).bit_length()):
        step = 1 << level
        tile[..., step:] = combine(tile[..., :-step], tile[..., step:])
    return tile


def _tiles(rows, block):
    """Float32 rows cut into (rows, tiles, block), with zeros after their ends."""
    count = cdiv(rows.shape[1], block)
    return pad_to(rows.float(), count * block).reshape(len(rows), count, block)


def _chained_sum(rows, items=8):
    """Each lane scans a few items, the warp scans the lanes, and the tiles are chained."""
    active = min(max(cdiv(rows.shape[1], items), 1), WARP)
    tiles = _tiles(rows, active * items).unflatten(2, (active, items))
    for item in range(1, items):
        tiles[..., item] += tiles[..., item - 1]
    lanes = _shuffle_scan(tiles[..., -1], active)
    tiles[:, :, 1:] += lanes[..., :-1, None]
    # The one sum whose length grows with the row is kept in float64.
    carries = lanes[..., -1].double().cumsum(1).float()
    tiles[:, 1:] += carries[:, :-1, None, None]
    return tiles.flatten(1)[:, : rows.shape[1]]


class _Cumsum1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, dim):
        ctx.dim = dim
        return from_rows(_chained_sum(to_rows(input, dim)), input, dim)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        dx = _chained_sum(to_rows(grad, ctx.dim).flip(1)).flip(1)
        return from_rows(dx, grad, ctx.dim), None


def cumsum_1(input, dim, *, dtype=None, out=None):
    """Single-pass scan along any dimension."""
    require_unset(dtype=dtype, out=out)
    require_dtype(FLOATS, input)
    return _Cumsum1.apply(input, dim)


def cumsum_2(input, dim, *, dtype=None, out=None):
    """Scan for inference in three launches: the blocks, their totals, and the offsets."""
    require_unset(dtype=dtype, out=out)
    require_dtype(FLOATS, input)
    require_last_dim(input, dim)
    require_no_grad(input)
    x = to_rows(input)
    threads = min(max(x.shape[1], 1), 256)
    local = _shuffle_scan(_tiles(x, threads), threads)
    offsets = _shuffle_scan(local[..., -1], threads)
    local[:, 1:] += offsets[:, :-1, None]
    return from_rows(local.flatten(1)[:, : x.shape[1]], input)


def cumprod_1(input, dim, *, dtype=None, out=None):
    """Chunked product for inference, as is used for decay gates."""
    require_unset(dtype=dtype, out=out)
    require_dtype(FLOATS, input)
    require_no_grad(input)
    x = to_rows(input, dim)
    result = torch.empty(x.shape, dtype=x.dtype)
    # Products leave the range of float32 quickly, so they run in float64.
    carry = torch.ones(len(x), 1, dtype=torch.float64)
    for cols in blocks(x.shape[1], 64):
        tile = x[:, cols].double()
        result[:, cols] = torch.cat([carry, tile], 1).cumprod(1)[:, 1:]
        carry = tile.prod(1, keepdim=True)
    return from_rows(result, input, dim)


def _log_add(a, b):
    return torch.maximum(a, b) + (-(a - b).abs()).exp().log1p()


def logcumsumexp_1(input, dim, *, out=None):
    """Associative scan for inference that stays in log space throughout."""
    require_unset(out=out)
    require_dtype(FLOATS, input)
    require_no_grad(input)
    block = 1024
    x = to_rows(input, dim)
    result = torch.empty(x.shape)
    carry = torch.full((len(x), 1), -math.inf)
    for cols in blocks(x.shape[1], block):
        result[:, cols] = _log_add(carry, _shuffle_scan(x[:, cols].float(), block, _log_add))
        carry = result[:, cols.stop - 1, None]
    return from_rows(result, input, dim)
