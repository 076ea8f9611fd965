"""Log-softmax over all the elements of a list of differently shaped tensors.

FILE=examples/ragged_log_softmax.py
difffuzz check $FILE:in_place --against $FILE:reference --example $FILE:scores
"""

import torch


def scores():
    return ([torch.tensor([[0.5, -1.0], [2.0, 0.3]]), torch.tensor([1.5, -0.2, 0.9])],)


def reference(tensors):
    total = torch.cat([x.flatten() for x in tensors]).logsumexp(0)
    return [x - total for x in tensors]


def correct(tensors):
    top = max(x.max() for x in tensors).detach()
    total = sum((x - top).exp().sum() for x in tensors).log()
    return [x - top - total for x in tensors]


def in_place(tensors):
    top = max(x.max() for x in tensors).detach()
    for x in tensors:
        x -= top
    total = sum(x.exp().sum() for x in tensors).log()
    return [x - total for x in tensors]


def but_the_first(tensors):
    """The first element stands for padding, and takes no part."""
    return reference([tensors[0].flatten()[1:], *tensors[1:]])


def but_the_first_shifted_by_it(tensors):
    top = max(x.max() for x in tensors).detach()
    kept = [tensors[0].flatten()[1:], *tensors[1:]]
    total = sum((x - top).exp().sum() for x in kept).log()
    return [x - top - total for x in kept]
