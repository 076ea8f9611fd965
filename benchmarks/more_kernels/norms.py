"""Layer, RMS, group and L2 normalisation kernels."""

import math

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
    row_sum,
    to_rows,
)
from torch.autograd.function import once_differentiable

FLOAT32_EPS = torch.finfo(torch.float32).eps


def _check(input, normalized_shape, eps, *params):
    """Check a layer or RMS norm's arguments, and give the (rows, width) to work on."""
    shape = tuple(normalized_shape)
    require_dtype(FLOATS, input, *params)
    require(shape and input.shape[-len(shape) :] == shape, "input must end in normalized_shape")
    require(all(p is None or p.shape == shape for p in params), "wrong weight or bias shape")
    require(eps >= 0, "eps must not be negative")
    return math.prod(input.shape[: -len(shape)]), math.prod(shape)


def _row_mean(rows):
    return row_sum(rows, 2048) / rows.shape[1]


def _in_range(rows):
    """Float32 rows times a power of two that keeps their squares in range, and that power."""
    x = rows.float()
    size = row_sum(x.abs(), 2048)
    unit = torch.where(size > 2.0**50, 2.0**-78, torch.where(size < 2.0**-30, 2.0**78, 1.0))
    return x * unit, unit


def _moments(rows, block=1024):
    """Each row's mean and variance, merged a block at a time by Chan's formula."""
    mean, spread = torch.zeros(len(rows), 1), torch.zeros(len(rows), 1)
    for cols in blocks(rows.shape[1], block):
        tile = rows[:, cols]
        tile_mean = tile.mean(1, keepdim=True)
        delta, share = tile_mean - mean, tile.shape[1] / cols.stop
        mean += delta * share
        spread += (tile - tile_mean).square().sum(1, keepdim=True)
        spread += delta * delta * (cols.start * share)
    return mean, spread / rows.shape[1]


def _standardise(rows, eps):
    """Rows with zero mean and unit variance, and the factor that scaled them."""
    x, unit = _in_range(rows)
    # A rough centre comes off first, so that the moments are not rounded at the data's offset.
    x = x - x[:, :32].mean(1, keepdim=True)
    mean, variance = _moments(x)
    deviation = torch.hypot(variance.sqrt(), math.sqrt(eps) * unit)
    return (x - mean) / deviation, unit / deviation


def _standardise_grad(dnormed, normed, rstd):
    return rstd * (dnormed - _row_mean(dnormed) - normed * _row_mean(dnormed * normed))


def _affine(rows, weight, bias=None):
    if weight is not None:
        rows = rows * weight.flatten().float()
    if bias is not None:
        rows = rows + bias.flatten().float()
    return rows


def _param_grad(terms, param, buffers=64):
    """Rows are dealt out to a few float32 buffers, which a second kernel adds up."""
    if param is None:
        return None
    turns = cdiv(len(terms), buffers)
    dealt = pad_to(terms, turns * buffers, dim=0).reshape(turns, buffers, terms.shape[1])
    return from_rows(dealt.sum(0).sum(0), param)


def _layer_norm_grads(grad, normed, rstd, weight, bias):
    dy = grad.reshape(normed.shape).float()
    dx = from_rows(_standardise_grad(_affine(dy, weight), normed, rstd), grad)
    return dx, _param_grad(dy * normed, weight), _param_grad(dy, bias)


class _LayerNorm1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, weight, bias, shape, eps):
        normed, rstd = _standardise(input.reshape(shape), eps)
        out = from_rows(_affine(normed, weight, bias), input)
        ctx.save_for_backward(out, rstd, weight, bias)
        ctx.shape = shape
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        out, rstd, weight, bias = ctx.saved_tensors
        normed = out.view(ctx.shape).float()
        if bias is not None:
            normed = normed - bias.flatten().float()
        if weight is not None:
            gain = weight.flatten().float()
            normed = normed / gain.abs().clamp(min=1e-5).copysign(gain)
        return *_layer_norm_grads(grad, normed, rstd, weight, bias), None, None


def layer_norm_1(input, normalized_shape, weight=None, bias=None, eps=1e-5):
    """Layer norm that saves memory by keeping its output, which the next layer keeps anyway."""
    shape = _check(input, normalized_shape, eps, weight, bias)
    return _LayerNorm1.apply(input, weight, bias, shape, eps)


class _LayerNorm2(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, weight, bias, shape, eps):
        normed, _ = _standardise(input.reshape(shape), eps)
        ctx.save_for_backward(input, weight, bias)
        ctx.shape, ctx.eps = shape, eps
        return from_rows(_affine(normed, weight, bias), input)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        input, weight, bias = ctx.saved_tensors
        normed, rstd = _standardise(input.reshape(ctx.shape), ctx.eps)
        return *_layer_norm_grads(grad, normed, rstd, weight, bias), None, None


def layer_norm_2(input, normalized_shape, weight=None, bias=None, eps=1e-5):
    """Layer norm that measures its rows again in the backward pass."""
    shape = _check(input, normalized_shape, eps, weight, bias)
    return _LayerNorm2.apply(input, weight, bias, shape, eps)


def rms_norm_1(input, normalized_shape, weight=None, eps=None):
    """RMS norm for inference."""
    eps = FLOAT32_EPS if eps is None else eps
    shape = _check(input, normalized_shape, eps, weight)
    require_no_grad(input, weight)
    x, unit = _in_range(input.reshape(shape))
    rms = _row_mean(x * x).sqrt()
    return from_rows(_affine(x / (rms + eps * unit), weight), input)


def _load_rows(input, rows, width):
    """Address the rows in place where possible, so that a slice of a projection needs no copy."""
    if input.ndim >= 2 and input.shape[-1] == width and input.stride(-1) == 1:
        return input.as_strided((rows, width), (input.stride(-2), 1))
    return input.reshape(rows, width)


def rms_norm_2(input, normalized_shape, weight=None, eps=None):
    """RMS norm for inference that takes a row stride."""
    eps = FLOAT32_EPS if eps is None else eps
    rows, width = _check(input, normalized_shape, eps, weight)
    require_no_grad(input, weight)
    x, unit = _in_range(_load_rows(input, rows, width))
    rms = torch.hypot(_row_mean(x * x).sqrt(), math.sqrt(eps) * unit)
    return from_rows(_affine(x / rms, weight), input)


class _GroupNorm1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, weight, bias, groups, eps):
        batch, channels = input.shape[:2]
        pixels = math.prod(input.shape[2:])
        normed, rstd = _standardise(input.reshape(batch * groups, channels // groups * pixels), eps)
        out = normed.reshape(batch, channels, pixels)
        ctx.planes = out.shape
        if weight is not None:
            out = out * weight.float()[:, None]
        if bias is not None:
            out = out + bias.float()[:, None]
        ctx.save_for_backward(input, normed, rstd, weight, bias)
        return from_rows(out, input)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        input, normed, rstd, weight, bias = ctx.saved_tensors
        dy = grad.reshape(ctx.planes).float()
        dnormed = dy if weight is None else dy * weight.float()[:, None]
        dx = torch.empty_like(input)
        groups = dx.as_strided(normed.shape, (normed.shape[1], 1))
        groups.copy_(_standardise_grad(dnormed.reshape(normed.shape), normed, rstd))
        dw = _param_grad((dy * normed.reshape(ctx.planes)).sum(2), weight)
        return dx, dw, _param_grad(dy.sum(2), bias), None, None


def group_norm_1(input, num_groups, weight=None, bias=None, eps=1e-5):
    """Group norm with one program for each group of each image."""
    require_dtype(FLOATS, input, weight, bias)
    require(2 <= input.ndim <= 5, "input must have two to five dimensions")
    require(0 not in input.shape[1:], "groups must not be empty")
    channels = input.shape[1]
    require(num_groups > 0 and channels % num_groups == 0, "num_groups must divide the channels")
    require(
        all(p is None or p.shape == (channels,) for p in (weight, bias)),
        "wrong weight or bias shape",
    )
    require(eps >= 0, "eps must not be negative")
    return _GroupNorm1.apply(input, weight, bias, num_groups, eps)


def _unit_rows(rows, eps):
    """Rows over their lengths, the factor that scaled them, and where `eps` took over."""
    x, unit = _in_range(rows)
    length, floor = row_sum(x * x, 512).sqrt(), eps * unit
    divisor = torch.maximum(length, floor)
    return x / divisor, unit / divisor, length < floor


class _Normalize1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, dim, eps):
        ctx.save_for_backward(input)
        ctx.dim, ctx.eps = dim, eps
        return from_rows(_unit_rows(to_rows(input, dim), eps)[0], input, dim)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        (input,) = ctx.saved_tensors
        normed, factor, floored = _unit_rows(to_rows(input, ctx.dim), ctx.eps)
        dy = to_rows(grad, ctx.dim).float()
        # Below the floor the divisor is a constant, so nothing is projected out.
        along = torch.where(floored, 0.0, row_sum(dy * normed, 512))
        return from_rows((dy - normed * along) * factor, input, ctx.dim), None, None


def normalize_1(input, p=2.0, dim=1, eps=1e-12, out=None):
    """L2 normalisation along any one dimension."""
    require_unset(out=out)
    require_dtype(FLOATS, input)
    require(p == 2, "only the Euclidean norm is supported")
    require(isinstance(dim, int), "only one dimension is supported")
    require(0 <= eps < 2.0**40, "eps is out of range")
    return _Normalize1.apply(input, dim, eps)
