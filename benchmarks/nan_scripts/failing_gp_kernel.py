"""A Gaussian process on noiseless data shrinks its noise until the Cholesky factor is NaN."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve


def rbf_kernel(params, x):
    scaled = (x[:, None] - x[None, :]) / jnp.exp(params["log_length"])
    return jnp.exp(params["log_variance"] - 0.5 * scaled**2)


def negative_log_likelihood(params, x, y):
    covariance = rbf_kernel(params, x) + jnp.exp(params["log_noise"]) * jnp.eye(len(x))
    factor = jnp.linalg.cholesky(covariance)  # origin: forward
    alpha = cho_solve((factor, True), y)
    return (0.5 * y @ alpha + jnp.log(jnp.diag(factor)).sum()) / len(x)


@jax.jit
def train_step(params, x, y):
    loss, grads = jax.value_and_grad(negative_log_likelihood)(params, x, y)
    return jax.tree.map(lambda p, g: p - 0.2 * g, params, grads), loss


def main():
    rng = np.random.default_rng(0)
    x = jnp.asarray(np.sort(rng.uniform(-3, 3, 40)), dtype=jnp.float32)
    y = jnp.sin(x) + 0.3 * x
    params = {name: jnp.zeros(()) for name in ("log_length", "log_variance", "log_noise")}
    for step in range(300):
        params, loss = train_step(params, x, y)
        if step % 25 == 0:
            print(f"step {step:3d}  nll {loss:.4f}  log noise {params['log_noise']:.2f}")


if __name__ == "__main__":
    main()
