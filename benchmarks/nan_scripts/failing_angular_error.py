"""A gaze estimator gets NaN gradients from arccos once a prediction lines up with its target."""

import jax
import jax.numpy as jnp
import numpy as np

FEATURES = 8


def unit(v):
    return v / jnp.linalg.norm(v, axis=-1, keepdims=True)


def predict(params, x):
    return unit(x @ params["weight"] + params["bias"])


def angular_error(params, x, target):
    cosine = jnp.sum(predict(params, x) * unit(target), axis=-1)
    cosine = jnp.clip(cosine, -1.0, 1.0)
    angles = jnp.arccos(cosine)  # origin: backward
    return angles.mean()


@jax.jit
def train_step(params, x, target):
    loss, grads = jax.value_and_grad(angular_error)(params, x, target)
    return jax.tree.map(lambda p, g: p - 0.05 * g, params, grads), loss


def batches(rng, count, size=64):
    camera = rng.normal(size=(FEATURES, 3))
    for _ in range(count):
        x = rng.normal(size=(size, FEATURES))
        gaze = x @ camera + 0.01 * rng.normal(size=(size, 3))
        yield x.astype(np.float32), gaze.astype(np.float32)


def main():
    rng = np.random.default_rng(0)
    params = {"weight": jnp.asarray(rng.normal(0, 0.4, (FEATURES, 3))), "bias": jnp.zeros(3)}
    for step, (x, gaze) in enumerate(batches(rng, 250)):
        params, loss = train_step(params, x, gaze)
        if step % 25 == 0:
            print(f"step {step:3d}  error {np.degrees(float(loss)):.2f} degrees")


if __name__ == "__main__":
    main()
