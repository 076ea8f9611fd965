"""A block in torch, and ports to JAX. Two of them trust a default that differs.

difffuzz check examples/jax_port.py:with_default_gelu --against examples/jax_port.py:original \\
    --arg 'float32[n,d]' --arg 'float32[d,8]'
"""

import jax
import jax.numpy as jnp
import torch.nn.functional as F


def original(x, weight):
    hidden = F.gelu(x @ weight)
    return hidden / (hidden.var(-1, keepdim=True) + 1e-3).sqrt()


def port(x, weight, approximate=False, ddof=1):
    hidden = jax.nn.gelu(x @ weight, approximate=approximate)
    return hidden / jnp.sqrt(hidden.var(-1, keepdims=True, ddof=ddof) + 1e-3)


def with_default_gelu(x, weight):
    return port(x, weight, approximate=True)


def with_default_ddof(x, weight):
    return port(x, weight, ddof=0)
