"""Argument checks, tiling and layout helpers that the kernels share."""

import math

import torch

FLOATS = (torch.float32, torch.float16, torch.bfloat16)


class UnsupportedError(NotImplementedError):
    """The kernel does not take these arguments."""


class ForwardOnlyError(UnsupportedError):
    """The kernel has no gradient for an argument that asks for one."""


def require(condition, message):
    if not condition:
        raise UnsupportedError(message)


def require_unset(**options):
    for name, value in options.items():
        require(value is None, f"{name} is not supported")


def require_dtype(allowed, first, *others):
    require(first.dtype in allowed, f"{first.dtype} is not supported")
    require(all(t is None or t.dtype == first.dtype for t in others), "dtypes must match")


def require_contiguous(*tensors):
    require(all(t is None or t.is_contiguous() for t in tensors), "inputs must be contiguous")


def require_last_dim(tensor, dim):
    require(dim in (-1, max(tensor.ndim - 1, 0)), "only the last dimension is supported")


def require_no_grad(*tensors):
    """Refuse, rather than silently cut the graph."""
    if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors):
        raise ForwardOnlyError("no backward pass for an argument that requires grad")


def cdiv(size, block):
    return (size + block - 1) // block


def blocks(size, block):
    """Slices that cover range(size); the last may be short."""
    return [slice(start, min(start + block, size)) for start in range(0, size, block)]


def pad_to(tensor, size, other=0.0, dim=-1):
    """A masked load: lanes past the end of `dim` read as `other`."""
    shape = list(tensor.shape)
    shape[dim] = size - shape[dim]
    return torch.cat([tensor, tensor.new_full(shape, other)], dim)


def to_rows(tensor, dim=-1):
    """The tensor as a matrix whose rows run along `dim`."""
    moved = torch.atleast_1d(tensor).movedim(dim, -1)
    return moved.reshape(math.prod(moved.shape[:-1]), moved.shape[-1])


def from_rows(rows, like, dim=-1):
    """Undo `to_rows`, into a new contiguous tensor with the shape and dtype of `like`."""
    out = torch.empty(like.shape, dtype=like.dtype)
    moved = torch.atleast_1d(out).movedim(dim, -1)
    moved.copy_(rows.reshape(moved.shape))
    return out


def row_sum(rows, block=1024):
    """Sum each row in float32, a block at a time."""
    total = torch.zeros(len(rows), 1)
    for cols in blocks(rows.shape[1], block):
        total += rows[:, cols].float().sum(1, keepdim=True)
    return total


def softmax_stats(rows, block):
    """Each row's maximum and its sum of exp(x - maximum), in one pass."""
    top = torch.full((len(rows), 1), -math.inf)
    total = torch.zeros(len(rows), 1)
    for cols in blocks(rows.shape[1], block):
        tile = rows[:, cols].float()
        new_top = torch.maximum(top, tile.amax(1, keepdim=True))
        # A row that is all masked so far has nothing to be shifted by.
        shift = torch.where(new_top == -math.inf, 0.0, new_top)
        total = total * (top - shift).exp() + (tile - shift).exp().sum(1, keepdim=True)
        top = new_top
    return top, total
