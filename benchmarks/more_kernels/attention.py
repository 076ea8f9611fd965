"""Flash attention kernels on (batch, heads, length, head size) tensors."""

import math

import torch
from kernels.common import (
    FLOATS,
    blocks,
    pad_to,
    require,
    require_dtype,
    require_no_grad,
    require_unset,
)
from torch.autograd.function import once_differentiable

BLOCK_N = 64


def _check(query, key, value, dropout_p, enable_gqa):
    require_dtype(FLOATS, query, key, value)
    require(dropout_p == 0, "dropout is not supported")
    require(not enable_gqa, "grouped queries are not supported")
    require(query.ndim == key.ndim == value.ndim == 4, "inputs must have four dimensions")
    require(key.numel() > 0, "there must be keys to attend to")
    require(key.shape[:3] == value.shape[:3], "keys and values must pair up")
    require(query.shape[:2] == key.shape[:2], "batch sizes and head counts must match")
    require(query.shape[3] == key.shape[3], "queries and keys must have the same head size")


def _check_mask(mask, query, key, is_causal):
    """Check a mask, and give the shape of the scores that it applies to."""
    shape = (*query.shape[:3], key.shape[2])
    require(not is_causal, "give attn_mask or is_causal, not both")
    require_dtype((torch.bool, torch.float32, query.dtype), mask)
    require(mask.ndim >= 2, "attn_mask must have at least two dimensions")
    require(torch.broadcast_shapes(mask.shape, shape) == shape, "attn_mask must fit the scores")
    require_no_grad(mask)
    return shape


def _scale(query, scale):
    return query.shape[-1] ** -0.5 if scale is None else scale


def _tiles(query, key, scale, causal, mask=None):
    """Each block of keys that is seen, with the queries that see it and their scores."""
    queries = query.float()
    for cols in blocks(key.shape[2], BLOCK_N):
        if causal and cols.start >= query.shape[2]:
            break
        rows = slice(cols.start if causal else 0, query.shape[2])
        scores = queries[:, :, rows] @ key[:, :, cols].float().mT * scale
        if causal:
            ahead = torch.ones(scores.shape[2:], dtype=torch.bool).triu(1)
            scores.masked_fill_(ahead, -math.inf)
        elif mask is not None:
            tile = mask[..., cols]
            scores += torch.where(tile, 0.0, -math.inf) if tile.dtype == torch.bool else tile
        yield rows, cols, scores


def _accumulators(query, value):
    top = torch.full((*query.shape[:3], 1), -math.inf)
    return top, torch.zeros_like(top), torch.zeros(*query.shape[:3], value.shape[3])


def _shift(top):
    """A query that has seen no key yet has nothing to be shifted by."""
    return torch.where(top == -math.inf, 0.0, top)


def _forward(query, key, value, scale, causal, mask=None):
    """The float32 output, with the shift and the divisor of each row's softmax."""
    top, total, acc = _accumulators(query, value)
    for rows, cols, scores in _tiles(query, key, scale, causal, mask):
        new_top = torch.maximum(top[:, :, rows], scores.amax(-1, keepdim=True))
        shift = _shift(new_top)
        weights, rescale = (scores - shift).exp(), (top[:, :, rows] - shift).exp()
        total[:, :, rows] = total[:, :, rows] * rescale + weights.sum(-1, keepdim=True)
        acc[:, :, rows] = acc[:, :, rows] * rescale + weights @ value[:, :, cols].float()
        top[:, :, rows] = new_top
    total = torch.where(total == 0, 1.0, total)  # A query that sees no key gives zeros.
    return acc / total, _shift(top), total


def _backward(grad, dk, dv, query, key, value, shift, total, scale, causal, mask=None):
    """Store the gradients of each block of keys and values, and return that of the query."""
    grad = grad.float()

    def tiles():
        for rows, cols, scores in _tiles(query, key, scale, causal, mask):
            probs = (scores - shift[:, :, rows]).exp() / total[:, :, rows]
            yield rows, cols, probs, grad[:, :, rows] @ value[:, :, cols].float().mT

    # Summed from the same products as it is taken from, so that a saturated row cancels exactly.
    delta = torch.zeros_like(total)
    for rows, _, probs, dprobs in tiles():
        delta[:, :, rows] += (probs * dprobs).sum(-1, keepdim=True)
    dq = torch.zeros(query.shape)
    for rows, cols, probs, dprobs in tiles():
        dscores = probs * (dprobs - delta[:, :, rows]) * scale
        dq[:, :, rows] += dscores @ key[:, :, cols].float()
        dk[:, :, cols] = dscores.mT @ query[:, :, rows].float()
        dv[:, :, cols] = probs.mT @ grad[:, :, rows]
    return dq.to(query.dtype)


def attention_1(
    query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False
):
    """Attention for inference, with heads widened to a size that the tensor cores take."""
    require_unset(attn_mask=attn_mask)
    _check(query, key, value, dropout_p, enable_gqa)
    require_no_grad(query, key, value)
    head = 1 << (query.shape[3] - 1).bit_length()
    query, key = pad_to(query, head), pad_to(key, head)
    return _forward(query, key, value, _scale(query, scale), is_causal)[0].to(query.dtype)


class _Attention2(torch.autograd.Function):
    @staticmethod
    def forward(ctx, query, key, value, scale, causal):
        out, shift, total = _forward(query, key, value, scale, causal)
        ctx.save_for_backward(query, key, value, shift, total)
        ctx.scale, ctx.causal = scale, causal
        return out.to(query.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        saved = ctx.saved_tensors
        dk, dv = torch.empty_like(saved[1]), torch.empty_like(saved[2])
        return _backward(grad, dk, dv, *saved, ctx.scale, ctx.causal), dk, dv, None, None


def attention_2(
    query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False
):
    """Attention for training, which skips the blocks above the diagonal."""
    require_unset(attn_mask=attn_mask)
    _check(query, key, value, dropout_p, enable_gqa)
    return _Attention2.apply(query, key, value, _scale(query, scale), is_causal)


def attention_3(
    query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False
):
    """Masked attention for inference, with one program for each head of each sequence."""
    _check(query, key, value, dropout_p, enable_gqa)
    require_no_grad(query, key, value)
    if attn_mask is not None:
        batch, heads, *plane = _check_mask(attn_mask, query, key, is_causal)
        planes = attn_mask.reshape(math.prod(attn_mask.shape[:-2]), *attn_mask.shape[-2:])
        programs = torch.arange(batch * heads).view(batch, heads)
        attn_mask = planes[programs % len(planes)].expand(batch, heads, *plane)
    out, _, _ = _forward(query, key, value, _scale(query, scale), is_causal, attn_mask)
    return out.to(query.dtype)


class _Attention4(torch.autograd.Function):
    @staticmethod
    def forward(ctx, query, key, value, mask, scale, causal):
        out, shift, total = _forward(query, key, value, scale, causal, mask)
        ctx.save_for_backward(query, key, value, shift, total, mask)
        ctx.scale, ctx.causal = scale, causal
        return out.to(query.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        *saved, mask = ctx.saved_tensors
        dk, dv = torch.zeros_like(saved[1]), torch.zeros_like(saved[2])
        dq = _backward(grad, dk, dv, *saved, ctx.scale, ctx.causal, mask)
        return dq, dk, dv, None, None, None


def attention_4(
    query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False
):
    """Attention for training, with boolean and additive masks."""
    _check(query, key, value, dropout_p, enable_gqa)
    if attn_mask is not None:
        attn_mask = attn_mask.expand(_check_mask(attn_mask, query, key, is_causal))
    return _Attention4.apply(query, key, value, attn_mask, _scale(query, scale), is_causal)


def attention_5(
    query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False
):
    """Attention for inference that moves a row's shift only when its weights would grow large."""
    require_unset(attn_mask=attn_mask)
    _check(query, key, value, dropout_p, enable_gqa)
    require_no_grad(query, key, value)
    headroom = math.log(256)
    top, total, acc = _accumulators(query, value)
    for rows, cols, scores in _tiles(query, key, _scale(query, scale), is_causal):
        old_top, tile_top = top[:, :, rows], scores.amax(-1, keepdim=True)
        moved = tile_top > old_top + headroom
        if moved.any():
            acc[:, :, rows] *= torch.where(moved, (old_top - tile_top).exp(), 1.0)
            top[:, :, rows] = torch.where(moved, tile_top, old_top)
        weights = (scores - _shift(top[:, :, rows])).exp()
        total[:, :, rows] += weights.sum(-1, keepdim=True)
        acc[:, :, rows] += weights @ value[:, :, cols].float()
    return (acc / torch.where(total == 0, 1.0, total)).to(query.dtype)
