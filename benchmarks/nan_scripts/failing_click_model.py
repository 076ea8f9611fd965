"""A bfloat16 click model takes the log of zero once a probability rounds up to exactly one."""

import jax
import jax.numpy as jnp
import numpy as np

FEATURES, EPS = 12, 1e-7


def click_probability(params, x):
    half = jax.tree.map(lambda p: p.astype(jnp.bfloat16), params)
    return jax.nn.sigmoid(x @ half["weight"] + half["bias"])


def log_loss(params, x, clicked):
    p = jnp.clip(click_probability(params, x), EPS, 1 - EPS)
    log_click = jnp.log(p)
    log_skip = jnp.log(1 - p)  # origin: forward
    return -jnp.mean(clicked * log_click + (1 - clicked) * log_skip, dtype=jnp.float32)


def sample_impressions(rng, taste, size=64):
    x = rng.normal(size=(size, FEATURES))
    clicked = x @ taste + rng.logistic(size=size) > 0
    return jnp.asarray(x, dtype=jnp.bfloat16), jnp.asarray(clicked, dtype=jnp.bfloat16)


def main():
    rng = np.random.default_rng(0)
    taste = 1.5 * rng.normal(size=FEATURES)
    params = {"weight": jnp.zeros(FEATURES), "bias": jnp.zeros(())}
    loss_and_grads = jax.value_and_grad(log_loss)
    for step in range(60):
        loss, grads = loss_and_grads(params, *sample_impressions(rng, taste))
        params = jax.tree.map(lambda p, g: p - 0.5 * g, params, grads)
        if step % 5 == 0:
            print(f"step {step:2d}  log loss {loss:.4f}")


if __name__ == "__main__":
    main()
