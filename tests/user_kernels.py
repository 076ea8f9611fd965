"""Kernels as people write them. Each factory gives a right one, or one with a fault."""

import math

import torch

BLOCK = 64


def blocks(length):
    return (slice(start, min(start + BLOCK, length)) for start in range(0, length, BLOCK))


def online_softmax(fault=""):
    def softmax(input, dim):
        assert input.is_floating_point(), "it takes floats"
        x = input.movedim(dim, -1).to(torch.promote_types(input.dtype, torch.float32))
        if fault == "strides":
            x = input.as_strided(input.shape, input.contiguous().stride()).movedim(dim, -1)
        peak, total = torch.full_like(x[..., :1], -math.inf), torch.zeros_like(x[..., :1])
        for block in blocks(x.shape[-1]):
            higher = torch.maximum(peak, x[..., block].amax(-1, keepdim=True)).detach()
            shift = higher if fault == "mask" else higher.masked_fill(higher == -math.inf, 0)
            kept = total if fault == "rescaling" else total * (peak - shift).exp()
            peak, total = higher, kept + (x[..., block] - shift).exp().sum(-1, keepdim=True)
        y = torch.empty_like(x)
        for block in blocks(
            x.shape[-1] // BLOCK * BLOCK or BLOCK if fault == "tail" else x.shape[-1]
        ):
            y[..., block] = (x[..., block] - peak).exp() / total
        return y.movedim(-1, dim).to(input.dtype)

    return softmax


def blocked_mm(fault=""):
    def mm(input, mat2):
        assert input.dtype == mat2.dtype, "it takes one dtype"
        wide = (
            input.dtype if fault == "half sums" else torch.promote_types(input.dtype, torch.float32)
        )
        a, b = input.to(wide), mat2.to(wide)
        if fault == "tf32":
            a, b = ((x.contiguous().view(torch.int32) & -(2**13)).view(wide) for x in (a, b))
        total = a.new_zeros(len(a), b.shape[1])
        for block in blocks(a.shape[1]):
            total += a[:, block] @ b[block]
        return total.to(input.dtype)

    return mm


def fused_rms_norm(fault=""):
    class Norm(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, weight, eps):
            wide = (
                x if fault == "half squares" else x.to(torch.promote_types(x.dtype, torch.float32))
            )
            scale = (wide.square().mean(-1, keepdim=True) + eps).rsqrt()
            ctx.save_for_backward(wide * scale, weight, scale)
            return (wide * scale * weight).to(x.dtype)

        @staticmethod
        def backward(ctx, dy):
            unit, weight, scale = ctx.saved_tensors
            pulled = dy.to(unit.dtype) * weight
            dx = (pulled - unit * (pulled * unit).mean(-1, keepdim=True)) * scale
            rows = (dy * unit).reshape(-1, len(weight))
            dw = (rows[: 4 * BLOCK] if fault == "many rows" else rows).sum(0)
            return dx.to(dy.dtype), dw.to(dy.dtype), None

    def rms_norm(input, normalized_shape, weight=None, eps=None):
        assert len(normalized_shape) == 1, "it normalises the last axis"
        return Norm.apply(input, input.new_ones(input.shape[-1]) if weight is None else weight, eps)

    return rms_norm


def flash_attention(fault=""):
    def attention(query, key, value, is_causal=False, scale=None):
        q, k, v = (x.to(torch.promote_types(x.dtype, torch.float32)) for x in (query, key, value))
        scores = q @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale)
        queries, keys = scores.shape[-2:]
        if is_causal:
            offset = keys - queries if fault == "unequal lengths" else 0
            scores = scores.masked_fill(~torch.ones(queries, keys).bool().tril(offset), -math.inf)
        weights = online_softmax("rescaling" if fault == "rescaling" else "")(scores, -1)
        return (weights @ v).to(query.dtype)

    return attention


def chunked_cross_entropy(fault=""):
    def cross_entropy(input, target, ignore_index=-100, reduction="mean"):
        assert input.ndim == 2, "it takes a matrix"
        assert not target.is_floating_point(), "it takes classes"
        x, is_kept = (
            input.to(torch.promote_types(input.dtype, torch.float32)),
            target != ignore_index,
        )
        classes = target.to(torch.int16).long() % 2**12 if fault == "narrow index" else target
        losses = -x.log_softmax(1).gather(1, (classes * is_kept)[:, None])[:, 0]
        losses = losses.masked_fill(~is_kept, 0)
        total = losses if reduction == "none" else losses.sum()
        return (total / is_kept.sum() if reduction == "mean" else total).to(input.dtype)

    return cross_entropy


def softmax_of_flat_cotangents(input, dim):
    y = input.softmax(dim)
    if y.requires_grad:
        y.register_hook(lambda incoming: incoming.as_strided(y.shape, y.stride()))
    return y
