"""A set regressor trains properly on NaN-padded point sets, max-pooling over minus infinity."""

import jax
import jax.numpy as jnp
import numpy as np

POINTS, WIDTH = 12, 32


def predict(params, points):
    present = ~jnp.isnan(points).any(axis=-1, keepdims=True)
    features = jax.nn.relu(jnp.where(present, points, 0.0) @ params["embed"])
    pooled = jnp.where(present, features, -jnp.inf).max(axis=1)
    return pooled @ params["head"] + params["bias"]


def extent_loss(params, points):
    extent = jnp.nanmax(points, axis=1) - jnp.nanmin(points, axis=1)
    return jnp.mean((predict(params, points) - extent) ** 2)


@jax.jit
def train_step(params, points):
    loss, grads = jax.value_and_grad(extent_loss)(params, points)
    return jax.tree.map(lambda p, g: p - 0.02 * g, params, grads), loss


def sample_sets(rng, count=32):
    points = rng.normal(size=(count, POINTS, 3)).astype(np.float32)
    points[np.arange(POINTS) >= rng.integers(3, POINTS + 1, (count, 1))] = np.nan
    return points


def main():
    rng = np.random.default_rng(0)
    params = {
        "embed": jnp.asarray(rng.normal(0, 0.5, (3, WIDTH))),
        "head": jnp.asarray(rng.normal(0, 0.1, (WIDTH, 3))),
        "bias": jnp.zeros(3),
    }
    for step in range(200):
        params, loss = train_step(params, sample_sets(rng))
        if step % 25 == 0:
            print(f"step {step:3d}  loss {loss:.4f}")


if __name__ == "__main__":
    main()
