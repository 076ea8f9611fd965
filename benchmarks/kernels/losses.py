"""Fused loss kernels."""

import torch
from torch.autograd.function import once_differentiable

from .common import (
    FLOATS,
    cdiv,
    pad_to,
    require,
    require_dtype,
    require_no_grad,
    require_unset,
    row_sum,
    softmax_stats,
)

REDUCTIONS = ("none", "mean", "sum")


def _total(terms, block=1024):
    """A two-stage reduction: one partial sum for each block, then their sum."""
    count = cdiv(terms.numel(), block)
    return pad_to(terms.flatten(), count * block).view(count, block).sum(1).sum()


def _reduce(terms, reduction, count, dtype):
    if reduction == "none":
        return terms.to(dtype)
    return (_total(terms) / count if reduction == "mean" else _total(terms)).to(dtype)


def _term_grad(grad, reduction, count):
    """The gradient of each term that went into `_reduce`."""
    return grad.float() / count if reduction == "mean" else grad.float()


def _check_pair(input, target, reduction, reductions=REDUCTIONS):
    require_dtype(FLOATS, input, target)
    require(input.shape == target.shape, "input and target must have the same shape")
    require(reduction in reductions, f"reduction must be one of {reductions}")


def _check_classes(input, target, ignore_index, reduction):
    require_dtype(FLOATS, input)
    require(input.ndim == 2 and input.shape[1] > 0, "input must be (rows, classes)")
    require(target.dtype == torch.int64, "target must hold int64 class indices")
    require(target.shape == input.shape[:1], "target must have one class for each row")
    require(reduction in REDUCTIONS, f"reduction must be one of {REDUCTIONS}")
    known = (target >= 0) & (target < input.shape[1])
    require((known | (target == ignore_index)).all(), "target is out of range")


class _CrossEntropy1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, target, ignore_index, reduction):
        live = target != ignore_index
        labels = torch.where(live, target, 0)[:, None]
        top, total = softmax_stats(input, 4096)
        losses = (top - input.gather(1, labels).float()) + total.log()
        ctx.save_for_backward(input, labels, live, top, total)
        ctx.reduction = reduction
        return _reduce(torch.where(live, losses[:, 0], 0.0), reduction, live.sum(), input.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        input, labels, live, top, total = ctx.saved_tensors
        dloss = torch.where(live, _term_grad(grad, ctx.reduction, len(input)), 0.0)
        dx = (input.float() - top).exp() / total
        dx.scatter_add_(1, labels, torch.full(labels.shape, -1.0))
        return (dx * dloss[:, None]).to(input.dtype), None, None, None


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
    """Cross entropy for language models, which never stores the probabilities."""
    require_unset(weight=weight, size_average=size_average, reduce=reduce)
    require(label_smoothing == 0, "label smoothing is not supported")
    _check_classes(input, target, ignore_index, reduction)
    return _CrossEntropy1.apply(input, target, ignore_index, reduction)


class _CrossEntropy2(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, target, weight, ignore_index, reduction, smoothing):
        live = target != ignore_index
        labels = torch.where(live, target, 0)[:, None]
        top, total = softmax_stats(input, 2048)
        surprise = (top - input.float()) + total.log()
        losses = (1 - smoothing) * weight[labels] * surprise.gather(1, labels)
        if smoothing:  # Skipped when zero, so that masked classes do not give 0 * inf.
            losses += row_sum(surprise * (weight * (smoothing / len(weight))))
        count = _total(torch.where(live, weight[labels[:, 0]], 0.0))
        count = torch.where(count == 0, torch.nan, count)  # Without weight there is no mean.
        ctx.save_for_backward(input, weight, labels, live, top, total, count)
        ctx.reduction, ctx.smoothing = reduction, smoothing
        return _reduce(torch.where(live, losses[:, 0], 0.0), reduction, count, input.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        input, weight, labels, live, top, total, count = ctx.saved_tensors
        dloss = torch.where(live, _term_grad(grad, ctx.reduction, count), 0.0)
        wanted = (weight * (ctx.smoothing / len(weight))).repeat(len(input), 1)
        wanted.scatter_add_(1, labels, (1 - ctx.smoothing) * weight[labels])
        dx = (input.float() - top).exp() / total * row_sum(wanted) - wanted
        return (dx * dloss[:, None]).to(input.dtype), None, None, None, None, None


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
    """Cross entropy with class weights and label smoothing."""
    require_unset(size_average=size_average, reduce=reduce)
    require(0 <= label_smoothing <= 1, "label_smoothing must be between 0 and 1")
    _check_classes(input, target, ignore_index, reduction)
    require_dtype(FLOATS, input, weight)
    require_no_grad(weight)
    weight = torch.ones(input.shape[1]) if weight is None else weight.float()
    require(weight.shape == input.shape[1:], "weight must have one value for each class")
    return _CrossEntropy2.apply(input, target, weight, ignore_index, reduction, label_smoothing)


def kl_div_1(input, target, size_average=None, reduce=None, reduction="mean", log_target=False):
    """Kullback-Leibler divergence for evaluation."""
    require_unset(size_average=size_average, reduce=reduce)
    _check_pair(input, target, reduction, (*REDUCTIONS, "batchmean"))
    require_no_grad(input, target)
    x, t = input.float(), target.float()
    terms = t.exp() * (t - x) if log_target else t * (t.log() - x)
    if reduction == "batchmean":
        return _reduce(terms, "mean", len(torch.atleast_1d(input)), input.dtype)
    return _reduce(terms, reduction, input.numel(), input.dtype)


class _MseLoss1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, target, reduction):
        error = input.detach().float().contiguous()
        error -= target
        ctx.save_for_backward(error)
        ctx.reduction = reduction
        return _reduce(error * error, reduction, error.numel(), input.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        (error,) = ctx.saved_tensors
        dx = (2 * error * _term_grad(grad, ctx.reduction, error.numel())).to(grad.dtype)
        return dx, -dx, None


def mse_loss_1(input, target, size_average=None, reduce=None, reduction="mean", weight=None):
    """Squared error that keeps a single float32 buffer for its backward pass."""
    require_unset(size_average=size_average, reduce=reduce, weight=weight)
    _check_pair(input, target, reduction)
    return _MseLoss1.apply(input, target, reduction)


class _BinaryCrossEntropy1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, target, weight, pos_weight, reduction):
        x, t = input.float(), target.float()
        # Both softplus(x) and softplus(-x) are this plus a ramp, and neither overflows.
        bend = (-x.abs()).exp().log1p()
        below = x.clamp(max=0)
        terms = (1 - t) * (x - below + bend) + pos_weight * t * (bend - below)
        ctx.save_for_backward(input, target, weight, pos_weight, bend)
        ctx.reduction = reduction
        return _reduce(terms * weight, reduction, input.numel(), input.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        input, target, weight, pos_weight, bend = ctx.saved_tensors
        x, t = input.float(), target.float()
        dterms = _term_grad(grad, ctx.reduction, input.numel()) * weight
        dx = dterms * ((1 - t) * x.sigmoid() - pos_weight * t * (-x).sigmoid())
        dt = dterms * ((pos_weight - 1) * bend + pos_weight * (-x).relu() - x.relu())
        return dx.to(grad.dtype), dt.to(grad.dtype), None, None, None


def binary_cross_entropy_1(
    input, target, weight=None, size_average=None, reduce=None, reduction="mean", pos_weight=None
):
    """Binary cross entropy on logits, with both kinds of weight."""
    require_unset(size_average=size_average, reduce=reduce)
    _check_pair(input, target, reduction)
    require_dtype(FLOATS, input, weight, pos_weight)
    require_no_grad(weight, pos_weight)
    weight, pos_weight = (
        (torch.ones(()) if w is None else w.float()).expand(input.shape)
        for w in (weight, pos_weight)
    )
    return _BinaryCrossEntropy1.apply(input, target, weight, pos_weight, reduction)
