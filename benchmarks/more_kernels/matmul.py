"""Matrix product kernels."""

import torch
from kernels.common import (
    FLOATS,
    blocks,
    cdiv,
    from_rows,
    pad_to,
    require,
    require_dtype,
    require_no_grad,
    require_unset,
    to_rows,
)
from torch.autograd.function import once_differentiable

BLOCK_M = BLOCK_N = 128
BLOCK_K = 64
MULTIPROCESSORS = 132


def _product(a, b):
    """The main loop: slabs of the inner dimension, added into a float32 accumulator."""
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    acc = torch.zeros(*batch, a.shape[-2], b.shape[-1])
    for inner in blocks(a.shape[-1], BLOCK_K):
        acc += a[..., inner].float() @ b[..., inner, :].float()
    return acc


def _splits(a, b):
    """How many programs share a tile's inner dimension, so that few tiles still fill the GPU."""
    tiles = max(cdiv(a.shape[0], BLOCK_M) * cdiv(b.shape[1], BLOCK_N), 1)
    return max(min(MULTIPROCESSORS // tiles, a.shape[1] // 512, 8), 1)


def _check(a, b, rank):
    require_dtype(FLOATS, a, b)
    require(a.ndim == b.ndim == rank, f"both operands must have {rank} dimensions")
    require(a.shape[:-2] == b.shape[:-2], "batch sizes must match")
    require(a.shape[-1] == b.shape[-2], "inner dimensions must match")


def mm_1(input, mat2, *, out=None):
    """Split-K product for inference, with a float32 workspace in place of atomics."""
    require_unset(out=out)
    _check(input, mat2, rank=2)
    require_no_grad(input, mat2)
    splits = _splits(input, mat2)
    share = input.shape[1] // splits
    workspace = torch.empty(splits, input.shape[0], mat2.shape[1])
    for split in range(splits):
        inner = slice(split * share, (split + 1) * share)
        workspace[split] = _product(input[:, inner], mat2[inner])
    return workspace.sum(0).to(input.dtype)


class _Matmul1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, b):
        ctx.save_for_backward(a, b)
        return _product(a, b).to(a.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        a, b = ctx.saved_tensors
        # Broadcast batches are added up before anything is rounded.
        da = _product(grad, b.mT).sum_to_size(a.shape)
        db = _product(a.mT, grad).sum_to_size(b.shape)
        return da.to(a.dtype), db.to(b.dtype)


def matmul_1(input, other, *, out=None):
    """Broadcasting product for training."""
    require_unset(out=out)
    require_dtype(FLOATS, input, other)
    require(input.ndim >= 1 and other.ndim >= 1, "operands must have at least one dimension")
    a = input[None] if input.ndim == 1 else input
    b = other[:, None] if other.ndim == 1 else other
    require(a.shape[-1] == b.shape[-2], "inner dimensions must match")
    result = _Matmul1.apply(a, b)
    if input.ndim == 1:
        result = result.squeeze(-2)
    return result.squeeze(-1) if other.ndim == 1 else result


def bmm_1(input, mat2, *, out=None):
    """Batched product for inference that always multiplies whole slabs."""
    require_unset(out=out)
    _check(input, mat2, rank=3)
    require_no_grad(input, mat2)
    batch, m, k = input.shape
    depth = cdiv(k, BLOCK_K) * BLOCK_K
    # The zeros that fill one operand's last slab spare the other a mask.
    memory = pad_to(input.flatten(), input.numel() + BLOCK_K)
    a = memory.as_strided((batch, m, depth), (m * k, k, 1))
    return _product(a, pad_to(mat2, depth, dim=1)).to(input.dtype)


def _split_product(a, b):
    """The product in float32, with each split of the inner dimension given whole slabs."""
    slabs = max(cdiv(a.shape[1], BLOCK_K * _splits(a, b)), 1)
    acc = torch.zeros(a.shape[0], b.shape[1])
    for inner in blocks(a.shape[1], slabs * BLOCK_K):
        acc += _product(a[:, inner], b[inner])
    return acc


class _Addmm1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, mat1, mat2, beta, alpha):
        acc = torch.zeros(mat1.shape[0], mat2.shape[1])
        # As in BLAS, an operand whose factor is zero is not read.
        if alpha and mat1.shape[1]:
            acc += alpha * _split_product(mat1, mat2)
        if beta:
            acc += beta * input.float()
        ctx.save_for_backward(mat1, mat2)
        ctx.shape, ctx.beta, ctx.alpha = input.shape, beta, alpha
        return acc.to(input.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        mat1, mat2 = ctx.saved_tensors
        grads = (
            ctx.beta * grad.float().sum_to_size(ctx.shape),
            ctx.alpha * _split_product(grad, mat2.T),
            ctx.alpha * _split_product(mat1.T, grad),
        )
        return *(g.to(grad.dtype) for g in grads), None, None


def addmm_1(input, mat1, mat2, *, beta=1, alpha=1, out=None):
    """Split-K product with the scaling and the addition fused into its reduction."""
    require_unset(out=out)
    _check(mat1, mat2, rank=2)
    require_dtype(FLOATS, mat1, input)
    shape = (mat1.shape[0], mat2.shape[1])
    require(torch.broadcast_shapes(input.shape, shape) == shape, "input must fit the product")
    return _Addmm1.apply(input, mat1, mat2, beta, alpha)


class _Linear1(torch.autograd.Function):
    TOKENS = 128

    @staticmethod
    def forward(ctx, input, weight, bias):
        ctx.save_for_backward(input, weight)
        acc = _product(to_rows(input), weight.T)
        if bias is not None:
            acc += bias.float()
        result = torch.empty(*input.shape[:-1], len(weight), dtype=input.dtype)
        result.view(acc.shape).copy_(acc)
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        input, weight = ctx.saved_tensors
        x, dy = to_rows(input), to_rows(grad)
        dx, dw = torch.empty(x.shape, dtype=x.dtype), torch.zeros_like(weight)
        for rows in blocks(len(x), _Linear1.TOKENS):
            dx[rows] = _product(dy[rows], weight)
            dw += _product(dy[rows].T, x[rows])
        db = dy.float().sum(0).to(grad.dtype) if ctx.needs_input_grad[2] else None
        return from_rows(dx, input), dw, db


def linear_1(input, weight, bias=None):
    """Linear layer whose backward pass makes both products from one load of the gradient."""
    require_dtype(FLOATS, input, weight, bias)
    require(input.ndim >= 1 and weight.ndim == 2, "weight must be a matrix, input not a scalar")
    require(input.shape[-1] == weight.shape[1], "inner dimensions must match")
    require(bias is None or bias.shape == weight.shape[:1], "bias must have one value per output")
    return _Linear1.apply(input, weight, bias)
