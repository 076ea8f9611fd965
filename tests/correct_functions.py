"""Functions with nothing wrong, in float32, and the specs of their arguments."""

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

X, V, W = "float32[n,d]", "float32[d]", "float32[d,k]"
LABELS = "int64[n]:0..<d"
QKV = ["float32[2,n,d]"] * 3
torch.manual_seed(0)
CAPTURED = torch.randn(6, 4)


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x * x.sigmoid()

    @staticmethod
    def backward(context, incoming):
        (x,) = context.saved_tensors
        return incoming * x.sigmoid() * (1 + x * (-x).sigmoid())


class ThroughNumPy(torch.autograd.Function):
    """It rounds to float32 inside, whatever it is given."""

    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x + torch.from_numpy(np.tanh(x.detach().numpy().astype(np.float32)))

    @staticmethod
    def backward(context, incoming):
        return incoming * (2 - context.saved_tensors[0].tanh() ** 2)


@jax.custom_vjp
def softplus(x):
    return jnp.logaddexp(x, 0)


softplus.defvjp(lambda x: (softplus(x), x), lambda x, v: (v * jax.nn.sigmoid(x),))


def attention(q, k, v):
    scores = q @ k.mT / q.shape[-1] ** 0.5
    future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    return scores.masked_fill(future, -torch.inf).softmax(-1) @ v


def layer_norm(x, gain, bias):
    centred = x - x.mean(-1, keepdim=True)
    return centred * (centred.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * gain + bias


def jax_layer_norm(x, gain):
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * gain


def numpy_softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


FUNCTIONS = {
    "mlp": (lambda x, w, u: (x @ w).relu() @ u, [X, W, "float32[k,2]"]),
    "mlp module": (nn.Sequential(nn.Linear(6, 9), nn.ReLU(), nn.Linear(9, 2)), ["float32[n,6]"]),
    "captured weights": (lambda x: F.gelu(x @ CAPTURED), ["float32[n,6]"]),
    "attention": (attention, QKV),
    "fused attention": (F.scaled_dot_product_attention, QKV),
    "encoder layer": (nn.TransformerEncoderLayer(8, 2, 16, dropout=0), ["float32[n,2,8]"]),
    "layer norm": (layer_norm, [X, V, V]),
    "fused layer norm": (lambda x, gain: F.layer_norm(x, gain.shape, gain), [X, V]),
    "batch norm": (nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4)), ["float32[n,3]"]),
    "convolution": (
        lambda x, w: F.max_pool2d(F.conv2d(x, w), 2),
        ["float32[2,1,5,5]", "float32[3,1,2,2]"],
    ),
    "recurrent": (nn.GRU(3, 4), ["float32[4,n,3]"]),
    "cross entropy": (F.cross_entropy, [X, LABELS]),
    "by logsumexp": (
        lambda x, y: (x.logsumexp(1) - x.gather(1, y[:, None])[:, 0]).mean(),
        [X, LABELS],
    ),
    "binary loss": (F.binary_cross_entropy_with_logits, [X, f"{X}:0..1"]),
    "mean square": (F.mse_loss, [X, X]),
    "mean size": (F.l1_loss, [X, X]),
    "huber": (F.huber_loss, [X, X]),
    "hinge": (lambda x, y: (1 - x * y).clamp(min=0).mean(), [X, X]),
    "divergence": (
        lambda p, q: (p.softmax(1) * (p.log_softmax(1) - q.log_softmax(1))).sum(),
        [X, X],
    ),
    "cosine": (F.cosine_similarity, [X, X]),
    "kinks": (lambda x: x.relu() + x.abs() - F.leaky_relu(x) + F.hardtanh(x), [X]),
    "maximum": (lambda x: (x.amax(1), x.max(0).values, x.sort().values), [X]),
    "jumps": (lambda x: x.floor() + x * x.sign(), [X]),
    "norm": (lambda x: x.square().sum(1).sqrt(), [X]),
    "constant": (lambda x: x.softmax(1).sum(1), [X]),
    "zero": (lambda x: (x - x.mean()).sum(), [X]),
    "oscillating": (lambda x: (30 * x).sin(), [X]),
    "logarithm": (lambda x: x.log() * x.sqrt(), [f"{X}:0.001.."]),
    "solve": (
        lambda a, b: torch.linalg.solve(a @ a.T + torch.eye(3), b),
        ["float32[3,3]:-9..9", "float32[3]"],
    ),
    "spectrum": (lambda x: torch.fft.rfft(x) * 1j, [X]),
    "several results": (lambda x: {"loss": x.sum(), "top": x.argmax(), "log": x.detach()}, [X]),
    "custom backward": (Swish, [X]),
    "through numpy": (ThroughNumPy, [X]),
    "jax mlp": (lambda x, w: jax.nn.relu(x @ w).sum(1), ["float32[4,3]", "float32[3,5]"]),
    "jax layer norm": (jax_layer_norm, ["float32[4,3]", "float32[3]"]),
    "jax loss": (jax.jit(lambda x: -jax.nn.log_softmax(x)[:, 0].mean()), ["float32[4,3]"]),
    "jax custom_vjp": (softplus, ["float32[5]"]),
    "numpy softmax": (numpy_softmax, [X]),
}
