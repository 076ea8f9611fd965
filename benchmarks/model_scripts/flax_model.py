"""Trains a small flax transformer with random weights, on random data, in one jitted step."""

import argparse

import jax
import jax.numpy as jnp
import optax
from flax import linen as nn
from jax.interpreters import mlir

parser = argparse.ArgumentParser()
parser.add_argument("--dtype", default="float32")
parser.add_argument("--steps", type=int, default=3)
parser.add_argument("--plant", action="store_true", help="a fault in one op, in this process")
options = parser.parse_args()
dtype = getattr(jnp, options.dtype)

if options.plant:
    wrong = mlir.lower_fun(lambda x, **_: 1.2 / jnp.sqrt(x), multiple_results=False)
    mlir.register_lowering(jax.lax.rsqrt_p, wrong)


class Model(nn.Module):
    @nn.compact
    def __call__(self, tokens):
        x = nn.Embed(100, 32, dtype=dtype)(tokens)
        for _ in range(2):
            attention = nn.MultiHeadDotProductAttention(4, dtype=dtype)
            x += attention(nn.LayerNorm(dtype=dtype)(x), mask=nn.make_causal_mask(tokens))
            hidden = nn.gelu(nn.Dense(64, dtype=dtype)(nn.LayerNorm(dtype=dtype)(x)))
            x += nn.Dense(32, dtype=dtype)(hidden)
        return nn.Dense(100, dtype=dtype)(x)


model, optimiser = Model(), optax.adamw(1e-3)


def loss_of(parameters, tokens):
    logits = model.apply(parameters, tokens[:, :-1])
    return optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, 1:]).mean()


@jax.jit
def step(parameters, state, tokens):
    loss, gradients = jax.value_and_grad(loss_of)(parameters, tokens)
    updates, state = optimiser.update(gradients, state, parameters)
    return optax.apply_updates(parameters, updates), state, loss


parameters = model.init(jax.random.key(0), jnp.zeros((4, 16), int))
state = optimiser.init(parameters)
for number in range(options.steps):
    tokens = jax.random.randint(jax.random.key(number), (4, 17), 0, 100)
    parameters, state, loss = step(parameters, state, tokens)
print(loss)
