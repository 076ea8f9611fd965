"""A tiny library of functions of torch's tensors. One of them is wrong."""

import torch


def softcap(x, cap):
    return cap * torch.tanh(x / cap)


def rms_norm(x, weight, eps):
    return x / (x.square().mean(-1, keepdim=True).sqrt() + eps) * weight  # eps is misplaced


def relu(x):
    return x.clamp(min=0)
