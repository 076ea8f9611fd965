"""Hand-written backward passes, each with a slip.

difffuzz check examples/custom_backward.py:StepByGradient --arg 'float32[n]'
"""

import torch


class StepByGradient(torch.autograd.Function):
    """Takes the incoming gradient for the step of a finite difference, and loses the chain rule."""

    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x.sin()

    @staticmethod
    def backward(context, incoming):
        (x,) = context.saved_tensors
        return ((x + incoming).sin() - x.sin()) / incoming


class SmallLoss(torch.autograd.Function):
    """Its gradient is twice too large, and so small that `gradcheck` passes it."""

    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return 1e-6 * (x * x).sum() / 2

    @staticmethod
    def backward(context, incoming):
        (x,) = context.saved_tensors
        return incoming * 2e-6 * x


class MeanSquare(torch.autograd.Function):
    """Forgets that it took a mean over the batch."""

    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return (x * x).sum(1).mean()

    @staticmethod
    def backward(context, incoming):
        (x,) = context.saved_tensors
        return incoming * 2 * x


def batch():
    return (torch.linspace(-2, 2, 64 * 3).reshape(64, 3),)
