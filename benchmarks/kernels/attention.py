"""Flash attention kernels on (batch, heads, length, head size) tensors."""

import math

import torch
from torch.autograd.function import once_differentiable

from .common import (
    FLOATS,
    blocks,
    cdiv,
    pad_to,
    require,
    require_dtype,
    require_no_grad,
    require_unset,
)

BLOCK_N = 64


def _check(query, key, value, dropout_p, grouped=False):
    require_dtype(FLOATS, query, key, value)
    require(dropout_p == 0, "dropout is not supported")
    require(query.ndim == key.ndim == value.ndim == 4, "inputs must have four dimensions")
    require(key.numel() > 0, "there must be keys to attend to")
    require(key.shape[:3] == value.shape[:3], "keys and values must pair up")
    require(len(query) == len(key), "batch sizes must match")
    require(query.shape[3] == key.shape[3], "queries and keys must have the same head size")
    if grouped:
        require(query.shape[1] % key.shape[1] == 0, "key heads must divide query heads")
    else:
        require(query.shape[1] == key.shape[1], "head counts must match")


def _scale(query, scale=None):
    return query.shape[-1] ** -0.5 if scale is None else scale


def _key_heads(query, key):
    """The key and value head that each query head reads."""
    return torch.arange(query.shape[1]) // max(query.shape[1] // key.shape[1], 1)


def _scores(query, key, cols, scale, diagonal, mask):
    """Scores against one block of keys. Query i sees keys up to i + diagonal, if there is one."""
    scores = query.float() @ key[:, :, cols].float().mT * scale
    if mask is not None:
        tile = mask[..., cols]
        scores += torch.where(tile, 0.0, -math.inf) if tile.dtype == torch.bool else tile.float()
    if diagonal is not None:
        last_seen = torch.arange(query.shape[2])[:, None] + diagonal
        scores.masked_fill_(torch.arange(cols.start, cols.stop) > last_seen, -math.inf)
    return scores


def _forward(query, key, value, scale, diagonal, mask=None):
    """The float32 output, with the shift and the divisor of each row's softmax."""
    top = torch.full((*query.shape[:3], 1), -math.inf)
    total = torch.zeros_like(top)
    acc = torch.zeros(*query.shape[:3], value.shape[3])
    for cols in blocks(key.shape[2], BLOCK_N):
        scores = _scores(query, key, cols, scale, diagonal, mask)
        new_top = torch.maximum(top, scores.amax(-1, keepdim=True))
        shift = torch.where(new_top == -math.inf, 0.0, new_top)
        weights, rescale = (scores - shift).exp(), (top - shift).exp()
        total = total * rescale + weights.sum(-1, keepdim=True)
        acc = acc * rescale + weights @ value[:, :, cols].float()
        top = new_top
    total = torch.where(total == 0, 1.0, total)  # A query that sees no key gives zeros.
    return acc / total, shift, total


def _backward(grad, query, key, value, shift, total, scale, diagonal, mask=None):
    """Float32 gradients; those of the query and the key are yet to be multiplied by the scale."""
    grad = grad.float()

    def tiles():
        for cols in blocks(key.shape[2], BLOCK_N):
            probs = (_scores(query, key, cols, scale, diagonal, mask) - shift).exp() / total
            yield cols, probs, grad @ value[:, :, cols].float().mT

    # A pass of its own, rather than grad . out, so that a saturated row cancels exactly.
    delta = sum((probs * dprobs).sum(-1, keepdim=True) for _, probs, dprobs in tiles())
    dq, dk, dv = torch.zeros(query.shape), torch.empty(key.shape), torch.empty(value.shape)
    for cols, probs, dprobs in tiles():
        dscores = probs * (dprobs - delta)
        dq += dscores @ key[:, :, cols].float()
        dk[:, :, cols] = dscores.mT @ query.float()
        dv[:, :, cols] = probs.mT @ grad
    return dq, dk, dv


def attention_1(
    query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False
):
    """Self- and cross-attention for inference."""
    require_unset(attn_mask=attn_mask)
    require(not enable_gqa, "grouped queries are not supported")
    _check(query, key, value, dropout_p)
    require_no_grad(query, key, value)
    diagonal = key.shape[2] - query.shape[2] if is_causal else None
    return _forward(query, key, value, _scale(query, scale), diagonal)[0].to(query.dtype)


class _Attention2(torch.autograd.Function):
    @staticmethod
    def forward(ctx, query, key, value, scale, diagonal):
        out, shift, total = _forward(query, key, value, scale, diagonal)
        ctx.save_for_backward(query, key, value, shift, total)
        ctx.scale, ctx.diagonal = scale, diagonal
        return out.to(query.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        dq, dk, dv = _backward(grad, *ctx.saved_tensors, ctx.scale, ctx.diagonal)
        scale = _scale(dq)
        return *(g.to(grad.dtype) for g in (dq * scale, dk * scale, dv)), None, None


def attention_2(
    query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False
):
    """Attention for training, which recomputes the probabilities in its backward pass."""
    require_unset(attn_mask=attn_mask)
    require(not enable_gqa, "grouped queries are not supported")
    _check(query, key, value, dropout_p)
    return _Attention2.apply(query, key, value, _scale(query, scale), 0 if is_causal else None)


class _Attention3(torch.autograd.Function):
    @staticmethod
    def forward(ctx, query, key, value, mask, scale, diagonal):
        heads = _key_heads(query, key)
        out, shift, total = _forward(query, key[:, heads], value[:, heads], scale, diagonal, mask)
        ctx.save_for_backward(query, key, value, mask, shift, total)
        ctx.scale, ctx.diagonal = scale, diagonal
        return out.to(query.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        query, key, value, mask, *saved = ctx.saved_tensors
        heads = _key_heads(query, key)
        dq, dk, dv = _backward(
            grad, query, key[:, heads], value[:, heads], *saved, ctx.scale, ctx.diagonal, mask
        )
        dk = torch.zeros(key.shape).index_add_(1, heads, dk)
        dv = torch.zeros(value.shape).index_add_(1, heads, dv)
        return *(g.to(grad.dtype) for g in (dq * ctx.scale, dk * ctx.scale, dv)), None, None, None


def attention_3(
    query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False
):
    """Attention for training, with masks and grouped queries."""
    _check(query, key, value, dropout_p, enable_gqa)
    if attn_mask is not None:
        require(not is_causal, "give attn_mask or is_causal, not both")
        require_dtype((torch.bool, torch.float32, query.dtype), attn_mask)
        require_no_grad(attn_mask)
        attn_mask = attn_mask.expand(*query.shape[:3], key.shape[2])
    diagonal = 0 if is_causal else None
    return _Attention3.apply(query, key, value, attn_mask, _scale(query, scale), diagonal)


def attention_4(
    query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False
):
    """Grouped-query attention for inference."""
    require_unset(attn_mask=attn_mask)
    _check(query, key, value, dropout_p, enable_gqa)
    require_no_grad(query, key, value)
    heads = torch.arange(query.shape[1]) % key.shape[1]
    diagonal = 0 if is_causal else None
    out, _, _ = _forward(query, key[:, heads], value[:, heads], _scale(query, scale), diagonal)
    return out.to(query.dtype)


def attention_5(
    query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False
):
    """Attention for inference that always loads whole blocks."""
    require_unset(attn_mask=attn_mask)
    require(not enable_gqa, "grouped queries are not supported")
    _check(query, key, value, dropout_p)
    require_no_grad(query, key, value)
    length = cdiv(key.shape[2], BLOCK_N) * BLOCK_N
    key, value = pad_to(key, length, dim=2), pad_to(value, length, dim=2)
    out, _, _ = _forward(query, key, value, _scale(query, scale), 0 if is_causal else None)
    return out.to(query.dtype)
