"""Layer, RMS and group normalisation kernels."""

import math

import torch
from torch.autograd.function import once_differentiable

from .common import (
    FLOATS,
    blocks,
    from_rows,
    require,
    require_contiguous,
    require_dtype,
    require_no_grad,
    row_sum,
)

FLOAT32_EPS = torch.finfo(torch.float32).eps


def _check(input, normalized_shape, *params):
    """Check a layer or RMS norm's arguments, and give the (rows, width) to work on."""
    shape = tuple(normalized_shape)
    require_dtype(FLOATS, input, *params)
    require(shape and input.shape[-len(shape) :] == shape, "input must end in normalized_shape")
    require(all(p is None or p.shape == shape for p in params), "wrong weight or bias shape")
    return math.prod(input.shape[: -len(shape)]), math.prod(shape)


def _row_mean(rows):
    return row_sum(rows) / rows.shape[1]


def _reciprocal_rms(rows, eps):
    squares = _row_mean(rows * rows)
    # Rows whose squares overflow are measured again at a smaller scale.
    shrink = 2.0**-80
    rescued = _row_mean((rows * shrink).square()).rsqrt() * shrink
    return torch.where(squares.isinf(), rescued, (squares + eps).rsqrt())


def _affine(rows, weight, bias=None):
    if weight is not None:
        rows = rows * weight.flatten().float()
    if bias is not None:
        rows = rows + bias.flatten().float()
    return rows


def _standardise(rows, eps):
    """Rows with zero mean and unit variance, and the factor that scaled them."""
    centred = rows.float() - _row_mean(rows)
    # The first mean is rounded at the size of the data; the second takes out what it left.
    centred -= _row_mean(centred)
    rstd = _reciprocal_rms(centred, eps)
    return centred * rstd, rstd


def _layer_norm_input_grad(dy, normed, rstd, weight):
    scaled = _affine(dy, weight)
    return rstd * (scaled - _row_mean(scaled) - normed * _row_mean(scaled * normed))


def _param_grad(terms, param, programs):
    """Add up one partial sum for each program's rows, as is done in place of atomics."""
    if param is None:
        return None
    partial = torch.empty(len(programs), terms.shape[1])
    for program, rows in enumerate(programs):
        partial[program] = terms[rows].sum(0)
    return from_rows(partial.sum(0), param)


class _LayerNorm1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, weight, bias, shape, eps):
        normed, rstd = _standardise(input.reshape(shape), eps)
        ctx.save_for_backward(normed, rstd, weight, bias)
        return from_rows(_affine(normed, weight, bias), input)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        normed, rstd, weight, bias = ctx.saved_tensors
        dy = grad.reshape(normed.shape).float()
        dx = from_rows(_layer_norm_input_grad(dy, normed, rstd, weight), grad)
        programs = blocks(len(dy), 64)
        dw = _param_grad(dy * normed, weight, programs)
        return dx, dw, _param_grad(dy, bias, programs), None, None


def layer_norm_1(input, normalized_shape, weight=None, bias=None, eps=1e-5):
    """Layer norm whose backward pass gives each program a block of rows."""
    shape = _check(input, normalized_shape, weight, bias)
    return _LayerNorm1.apply(input, weight, bias, shape, eps)


def layer_norm_2(input, normalized_shape, weight=None, bias=None, eps=1e-5):
    """Layer norm for inference that gathers both moments in one pass."""
    rows, width = _check(input, normalized_shape, weight, bias)
    require_no_grad(input, weight, bias)
    x = input.reshape(rows, width)
    total, squares = torch.zeros(rows, 1), torch.zeros(rows, 1)
    for cols in blocks(width, 1024):
        tile = x[:, cols].float()
        total += tile.sum(1, keepdim=True)
        squares += (tile * tile).sum(1, keepdim=True)
    mean = total / width
    variance = (squares / width - mean * mean).clamp(min=0)
    return from_rows(_affine((x.float() - mean) * (variance + eps).rsqrt(), weight, bias), input)


class _LayerNorm3(torch.autograd.Function):
    MULTIPROCESSORS = 108

    @staticmethod
    def forward(ctx, input, weight, bias, shape, eps):
        normed, rstd = _standardise(input.view(shape), eps)
        ctx.save_for_backward(normed, rstd, weight, bias)
        return from_rows(_affine(normed, weight, bias), input)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        normed, rstd, weight, bias = ctx.saved_tensors
        dy = grad.reshape(normed.shape).float()
        dx = from_rows(_layer_norm_input_grad(dy, normed, rstd, weight), grad)
        count = max(1, min(len(dy), _LayerNorm3.MULTIPROCESSORS))
        share = len(dy) // count
        programs = [slice(program * share, (program + 1) * share) for program in range(count)]
        dw = _param_grad(dy * normed, weight, programs)
        return dx, dw, _param_grad(dy, bias, programs), None, None


def layer_norm_3(input, normalized_shape, weight=None, bias=None, eps=1e-5):
    """Layer norm whose backward pass runs one program on each multiprocessor."""
    shape = _check(input, normalized_shape, weight, bias)
    require_contiguous(input, weight, bias)
    return _LayerNorm3.apply(input, weight, bias, shape, eps)


def rms_norm_1(input, normalized_shape, weight=None, eps=None):
    """RMS norm for inference, with a float32 accumulator."""
    rows, width = _check(input, normalized_shape, weight)
    require_no_grad(input, weight)
    x = input.reshape(rows, width)
    squares = torch.zeros(rows, 1)
    for cols in blocks(width, 2048):
        tile = x[:, cols]
        squares += (tile * tile).float().sum(1, keepdim=True)
    rstd = (squares / width + (FLOAT32_EPS if eps is None else eps)).rsqrt()
    return from_rows(_affine(x.float() * rstd, weight), input)


class _RmsNorm2(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, weight, shape, eps):
        x = input.reshape(shape).float()
        rstd = _reciprocal_rms(x, eps)
        ctx.save_for_backward(input, rstd, weight)
        ctx.shape = shape
        return from_rows(_affine(x * rstd, weight), input)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        input, rstd, weight = ctx.saved_tensors
        normed = input.reshape(ctx.shape).float() * rstd
        dy = grad.reshape(ctx.shape).float()
        scaled = _affine(dy, weight)
        dx = rstd * (scaled - normed * _row_mean(scaled * normed))
        dw = _param_grad(dy * normed, weight, blocks(len(dy), 32))
        return from_rows(dx, input), dw, None, None


def rms_norm_2(input, normalized_shape, weight=None, eps=None):
    """RMS norm that keeps only the reciprocal norms for its backward pass."""
    shape = _check(input, normalized_shape, weight)
    return _RmsNorm2.apply(input, weight, shape, FLOAT32_EPS if eps is None else eps)


def group_norm_1(input, num_groups, weight=None, bias=None, eps=1e-5):
    """Group norm for inference that merges its blocks' moments by Chan's formula."""
    require_dtype(FLOATS, input, weight, bias)
    require(2 <= input.ndim <= 5, "input must have two to five dimensions")
    require_contiguous(input, weight, bias)
    require_no_grad(input, weight, bias)
    batch, channels = input.shape[:2]
    require(num_groups > 0 and channels % num_groups == 0, "num_groups must divide the channels")
    require(
        all(p is None or p.shape == (channels,) for p in (weight, bias)),
        "wrong weight or bias shape",
    )
    block = 512
    pixels = math.prod(input.shape[2:])
    width = channels // num_groups * pixels
    x = input.view(batch * num_groups, width).float()
    x = x - x[:, :1]  # Keeps the running mean small whatever the data's offset.
    count, mean, spread = 0, torch.zeros(len(x), 1), torch.zeros(len(x), 1)
    for cols in blocks(width, block):
        tile = x[:, cols]
        tile_mean = tile.mean(1, keepdim=True)
        delta = tile_mean - mean
        share = block / (count + block)
        mean += delta * share
        spread += (tile - tile_mean).square().sum(1, keepdim=True) + delta * delta * (count * share)
        count += block
    out = ((x - mean) * (spread / width + eps).rsqrt()).view(batch, channels, pixels)
    if weight is not None:
        out *= weight.float()[:, None]
    if bias is not None:
        out += bias.float()[:, None]
    return from_rows(out, input)
