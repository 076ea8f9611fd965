"""Matrix product kernels."""

import torch
from torch.autograd.function import once_differentiable

from .common import (
    FLOATS,
    blocks,
    cdiv,
    require,
    require_dtype,
    require_no_grad,
    require_unset,
    to_rows,
)


def _product(a, b, block_k=32):
    """The main loop: slabs of the inner dimension, added into a float32 accumulator."""
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    acc = torch.zeros(*batch, a.shape[-2], b.shape[-1])
    for inner in blocks(a.shape[-1], block_k):
        acc += a[..., inner].float() @ b[..., inner, :].float()
    return acc


def _check(a, b, rank):
    require_dtype(FLOATS, a, b)
    require(a.ndim == b.ndim == rank, f"both operands must have {rank} dimensions")
    require(a.shape[:-2] == b.shape[:-2], "batch sizes must match")
    require(a.shape[-1] == b.shape[-2], "inner dimensions must match")
    require_no_grad(a, b)


def mm_1(input, mat2, *, out=None):
    """Tiled product, with programs launched in groups of rows for the sake of the L2 cache."""
    require_unset(out=out)
    _check(input, mat2, rank=2)
    block, group = 64, 4
    m, n = input.shape[0], mat2.shape[1]
    tiles_m, tiles_n = cdiv(m, block), cdiv(n, block)
    group_rows = min(tiles_m, group)
    result = torch.empty(m, n, dtype=input.dtype)
    for program in range(tiles_m * tiles_n):
        group_id, place = divmod(program, group * tiles_n)
        tile_m = group_id * group + place % group_rows
        tile_n = place // group_rows
        rows = slice(tile_m * block, (tile_m + 1) * block)
        cols = slice(tile_n * block, (tile_n + 1) * block)
        result[rows, cols] = _product(input[rows], mat2[:, cols], block_k=64)
    return result


def _to_tf32(tensor):
    """Round to ten bits of mantissa, as tensor cores take their operands."""
    rounded = ((tensor.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)
    return torch.where(tensor.isfinite() & rounded.isfinite(), rounded, tensor)


def matmul_1(input, other, *, out=None):
    """Broadcasting float32 product in TF32."""
    require_unset(out=out)
    require_dtype((torch.float32,), input, other)
    require(input.ndim >= 1 and other.ndim >= 1, "operands must have at least one dimension")
    require_no_grad(input, other)
    a = input[None] if input.ndim == 1 else input
    b = other[:, None] if other.ndim == 1 else other
    require(a.shape[-1] == b.shape[-2], "inner dimensions must match")
    result = _product(_to_tf32(a), _to_tf32(b))
    if input.ndim == 1:
        result = result.squeeze(-2)
    return result.squeeze(-1) if other.ndim == 1 else result


def _matrices(tensor):
    """Address a stack of matrices in place, so that transposed ones need no copy."""
    _, rows, cols = tensor.shape
    return tensor.as_strided(tensor.shape, (rows * cols, tensor.stride(1), tensor.stride(2)))


def bmm_1(input, mat2, *, out=None):
    """Strided batched product."""
    require_unset(out=out)
    _check(input, mat2, rank=3)
    return _product(_matrices(input), _matrices(mat2)).to(input.dtype)


def addmm_1(input, mat1, mat2, *, beta=1, alpha=1, out=None):
    """Product with the scaling and the addition fused into its epilogue."""
    require_unset(out=out)
    _check(mat1, mat2, rank=2)
    require_dtype(FLOATS, mat1, input)
    require_no_grad(input)
    addend = input.expand(mat1.shape[0], mat2.shape[1])
    result = torch.empty(addend.shape, dtype=input.dtype)
    for cols in blocks(mat2.shape[1], 128):
        acc = _product(mat1, mat2[:, cols]) if alpha else 0.0
        result[:, cols] = alpha * acc + beta * addend[:, cols].float()
    return result


class _Linear1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, weight, bias):
        ctx.save_for_backward(input, weight)
        acc = _product(to_rows(input), weight.T, block_k=64)
        if bias is not None:
            acc += bias.float()
        result = torch.empty(*input.shape[:-1], len(weight), dtype=input.dtype)
        result.view(acc.shape).copy_(acc)
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        input, weight = ctx.saved_tensors
        dy = to_rows(grad)
        dx = _product(dy, weight, block_k=64).to(grad.dtype).view(input.shape)
        dw = _product(dy.T, to_rows(input), block_k=64).to(grad.dtype)
        db = dy.float().sum(0).to(grad.dtype) if ctx.needs_input_grad[2] else None
        return dx, dw, db


def linear_1(input, weight, bias=None):
    """Linear layer with the bias added before the accumulator is rounded."""
    require_dtype(FLOATS, input, weight, bias)
    require(input.ndim >= 1 and weight.ndim == 2, "weight must be a matrix, input not a scalar")
    require(input.shape[-1] == weight.shape[1], "inner dimensions must match")
    require(bias is None or bias.shape == weight.shape[:1], "bias must have one value per output")
    return _Linear1.apply(input, weight, bias)
