"""A softmax that does not subtract the largest input first, so it overflows.

difffuzz run --impl torch.softmax=examples/naive_softmax.py:softmax --dtype float32
"""


def softmax(x, dim):
    powers = x.exp()
    return powers / powers.sum(dim, keepdim=True)
