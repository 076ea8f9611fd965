"""Fused loss kernels."""

import math

import torch
from kernels.common import (
    FLOATS,
    cdiv,
    from_rows,
    pad_to,
    require,
    require_dtype,
    require_no_grad,
    require_unset,
    softmax_stats,
    to_rows,
)
from torch.autograd.function import once_differentiable

from .softmax import split_stats

REDUCTIONS = ("none", "mean", "sum")


def _total(terms, threads=4096):
    """A grid-stride reduction: each thread adds up its own terms, then the threads are joined."""
    turns = cdiv(terms.numel(), threads)
    return pad_to(terms.flatten(), turns * threads).view(turns, threads).sum(0).sum()


def _reduce(terms, reduction, count, dtype):
    if reduction == "none":
        return terms.to(dtype)
    return (_total(terms) / count if reduction == "mean" else _total(terms)).to(dtype)


def _term_grad(grad, reduction, count):
    """The gradient of each term that went into `_reduce`."""
    return grad.float() / count if reduction == "mean" else grad.float()


def _check_pair(input, target, reduction):
    require_dtype(FLOATS, input, target)
    require(input.shape == target.shape, "input and target must have the same shape")
    require(reduction in REDUCTIONS, f"reduction must be one of {REDUCTIONS}")


def _check_classes(input, target, ignore_index, reduction, label_smoothing):
    require_dtype(FLOATS, input)
    require(label_smoothing == 0, "label smoothing is not supported")
    require(input.shape[1] > 0, "there must be classes to choose from")
    require(target.dtype == torch.int64, "target must hold int64 class indices")
    require(target.shape == (len(input), *input.shape[2:]), "wrong target shape")
    require(reduction in REDUCTIONS, f"reduction must be one of {REDUCTIONS}")
    known = (target >= 0) & (target < input.shape[1])
    require((known | (target == ignore_index)).all(), "target is out of range")


class _CrossEntropy1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, target, weight, ignore_index, reduction):
        x = to_rows(input, 1)
        live = target.reshape(-1, 1) != ignore_index
        labels = torch.where(live, target.reshape(-1, 1), 0)
        top, total = split_stats(x, 2048)
        total = torch.where(top.isinf(), math.nan, total)  # Such a row has no softmax.
        weights = torch.where(live, weight[labels], 0.0)
        surprise = (top - x.gather(1, labels).float()) + total.log()
        losses = torch.where(live, weights * surprise, 0.0).view(target.shape)
        count = _total(weights)
        ctx.save_for_backward(input, labels, live, weights, top, total, count)
        ctx.reduction = reduction
        return _reduce(losses, reduction, count, input.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        input, labels, live, weights, top, total, count = ctx.saved_tensors
        dloss = _term_grad(grad, ctx.reduction, count).reshape(-1, 1)
        dx = (to_rows(input, 1).float() - top).exp() / total
        dx.scatter_add_(1, labels, torch.full(labels.shape, -1.0))
        dx *= torch.where(live, dloss * weights, 0.0)
        return from_rows(dx, input, 1), None, None, None, None


def cross_entropy_1(
    input,
    target,
    weight=None,
    size_average=None,
    ignore_index=-100,
    reduce=None,
    reduction="mean",
    label_smoothing=0.0,
):
    """Cross entropy with class weights, for rows, sequences and images."""
    require_unset(size_average=size_average, reduce=reduce)
    require(2 <= input.ndim <= 4, "input must have two to four dimensions")
    _check_classes(input, target, ignore_index, reduction, label_smoothing)
    require_dtype(FLOATS, input, weight)
    require_no_grad(weight)
    weight = torch.ones(input.shape[1]) if weight is None else weight.float()
    require(weight.shape == input.shape[1:2], "weight must have one value for each class")
    return _CrossEntropy1.apply(input, target, weight, ignore_index, reduction)


class _CrossEntropy2(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, target, ignore_index, reduction):
        live = target != ignore_index
        labels = torch.where(live, target, 0)[:, None]
        top, total = softmax_stats(input, 32768)
        losses = (top - input.gather(1, labels).float()) + total.log()
        dx = (input.float() - top).exp() / total
        dx.scatter_add_(1, labels, torch.full(labels.shape, -1.0))
        dx *= torch.where(live, _term_grad(torch.ones(()), reduction, live.sum()), 0.0)[:, None]
        ctx.save_for_backward(dx)
        return _reduce(torch.where(live, losses[:, 0], 0.0), reduction, live.sum(), input.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        (dx,) = ctx.saved_tensors
        factor = grad.flatten()[:1, None].float()
        return (dx * factor).to(grad.dtype), None, None, None


def cross_entropy_2(
    input,
    target,
    weight=None,
    size_average=None,
    ignore_index=-100,
    reduce=None,
    reduction="mean",
    label_smoothing=0.0,
):
    """Cross entropy for language models, which makes its gradient while the logits are loaded."""
    require_unset(weight=weight, size_average=size_average, reduce=reduce)
    require(input.ndim == 2, "input must be (rows, classes)")
    _check_classes(input, target, ignore_index, reduction, label_smoothing)
    return _CrossEntropy2.apply(input, target, ignore_index, reduction)


def binary_cross_entropy_1(
    input, target, weight=None, size_average=None, reduce=None, reduction="mean", pos_weight=None
):
    """Binary cross entropy on logits, for evaluation."""
    require_unset(size_average=size_average, reduce=reduce)
    _check_pair(input, target, reduction)
    require_dtype(FLOATS, input, weight, pos_weight)
    require_no_grad(input, target, weight, pos_weight)
    x, t = input.float(), target.float()
    surprise = (-x).exp().log1p()
    if pos_weight is not None:
        surprise = surprise * (1 + (pos_weight.float().expand(x.shape) - 1) * t)
    terms = (1 - t) * x + surprise
    if weight is not None:
        terms = terms * weight.float().expand(x.shape)
    return _reduce(terms, reduction, input.numel(), input.dtype)


class _SmoothL1Loss1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, target, reduction, beta):
        error = input.float() - target.float()
        size = error.abs()
        terms = torch.where(size < beta, 0.5 * size * size / beta, size - 0.5 * beta)
        ctx.save_for_backward(error)
        ctx.reduction, ctx.beta = reduction, beta
        return _reduce(terms, reduction, error.numel(), input.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        (error,) = ctx.saved_tensors
        slope = torch.where(error.abs() >= ctx.beta, error.sign(), error)
        dx = (slope * _term_grad(grad, ctx.reduction, error.numel())).to(grad.dtype)
        return dx, -dx, None, None


def smooth_l1_loss_1(input, target, size_average=None, reduce=None, reduction="mean", beta=1.0):
    """Smooth L1 loss for box regression."""
    require_unset(size_average=size_average, reduce=reduce)
    _check_pair(input, target, reduction)
    require(beta >= 0, "beta must not be negative")
    return _SmoothL1Loss1.apply(input, target, reduction, beta)


class _HuberLoss1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, target, reduction, delta):
        error = input.float() - target.float()
        # With the slope clamped, one expression serves both the parabola and the lines.
        slope = error.clamp(-delta, delta)
        ctx.save_for_backward(slope)
        ctx.reduction = reduction
        terms = slope.abs() * (error.abs() - 0.5 * slope.abs())
        return _reduce(terms, reduction, error.numel(), input.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        (slope,) = ctx.saved_tensors
        dx = (slope * _term_grad(grad, ctx.reduction, slope.numel())).to(grad.dtype)
        return dx, -dx, None, None


def huber_loss_1(input, target, reduction="mean", delta=1.0, weight=None):
    """Huber loss without a branch."""
    require_unset(weight=weight)
    _check_pair(input, target, reduction)
    require(0 < delta <= torch.finfo(torch.float32).max, "delta must be positive and finite")
    return _HuberLoss1.apply(input, target, reduction, delta)
