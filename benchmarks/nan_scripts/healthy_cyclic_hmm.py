"""A hidden Markov model trains properly in log space, with forbidden moves at minus infinity."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from jax.scipy.stats import norm

STATES = 4
ALLOWED = np.eye(STATES) + np.roll(np.eye(STATES), 1, axis=1)  # stay, or move on by one


def log_likelihood(params, sequence):
    log_transition = jax.nn.log_softmax(params["transition"] + jnp.log(ALLOWED))
    log_emission = norm.logpdf(sequence[:, None], params["mean"], jnp.exp(params["log_scale"]))

    def advance(alpha, emission):
        return logsumexp(alpha[:, None] + log_transition, axis=0) + emission, None

    alpha, _ = jax.lax.scan(advance, log_emission[0] - np.log(STATES), log_emission[1:])
    return logsumexp(alpha) / len(sequence)


def batch_loss(params, sequences):
    return -jax.vmap(log_likelihood, in_axes=(None, 0))(params, sequences).mean()


@jax.jit
def train_step(params, sequences):
    loss, grads = jax.value_and_grad(batch_loss)(params, sequences)
    return jax.tree.map(lambda p, g: p - 0.2 * g, params, grads), loss


def sample_sequences(rng, count=16, length=20):
    moves = np.cumsum(rng.random((count, length)) < 0.25, axis=1)
    states = (rng.integers(STATES, size=(count, 1)) + moves) % STATES
    return rng.normal(2.0 * states - 3, 0.4).astype(np.float32)


def main():
    rng = np.random.default_rng(0)
    params = {
        "transition": jnp.zeros((STATES, STATES)),
        "mean": jnp.linspace(-1.5, 1.5, STATES),
        "log_scale": jnp.zeros(STATES),
    }
    for step in range(150):
        params, loss = train_step(params, sample_sequences(rng))
        if step % 20 == 0:
            print(f"step {step:3d}  nll {loss:.4f}")


if __name__ == "__main__":
    main()
