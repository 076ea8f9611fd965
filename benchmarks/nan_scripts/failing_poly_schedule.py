"""A ranker's learning rate turns NaN when training runs past the end of its polynomial decay."""

import jax
import jax.numpy as jnp
import numpy as np

QUERIES, CANDIDATES, FEATURES = 500, 8, 10
BATCH, EPOCHS = 32, 12
TOTAL_STEPS = EPOCHS * (QUERIES // BATCH)


def learning_rate(step, base=0.05, power=0.9):
    remaining = 1 - step / TOTAL_STEPS
    return base * remaining**power  # origin: forward


def score(params, x):
    return jnp.tanh(x @ params["hidden"]) @ params["out"]


def listwise_loss(params, x, valid, clicked):
    logits = jnp.where(valid, score(params, x), -jnp.inf)
    log_probs = jax.nn.log_softmax(logits)
    return -jnp.take_along_axis(log_probs, clicked[:, None], axis=1).mean()


@jax.jit
def train_step(params, velocity, step, batch):
    loss, grads = jax.value_and_grad(listwise_loss)(params, *batch)
    velocity = jax.tree.map(lambda v, g: 0.9 * v + g, velocity, grads)
    rate = learning_rate(step)
    params = jax.tree.map(lambda p, v: p - rate * v, params, velocity)
    return params, velocity, loss


def make_queries(rng):
    x = rng.normal(size=(QUERIES, CANDIDATES, FEATURES)).astype(np.float32)
    valid = np.arange(CANDIDATES) < rng.integers(3, CANDIDATES + 1, (QUERIES, 1))
    clicked = np.where(valid, x @ rng.normal(size=FEATURES), -np.inf).argmax(axis=1)
    return x, valid, clicked


def main():
    rng = np.random.default_rng(0)
    data = make_queries(rng)
    params = {
        "hidden": jnp.asarray(rng.normal(0, 0.3, (FEATURES, 16))),
        "out": jnp.asarray(rng.normal(0, 0.3, 16)),
    }
    velocity = jax.tree.map(jnp.zeros_like, params)
    step = 0
    for epoch in range(EPOCHS):
        for start in range(0, QUERIES, BATCH):
            batch = [column[start : start + BATCH] for column in data]
            params, velocity, loss = train_step(params, velocity, step, batch)
            step += 1
        print(f"epoch {epoch:2d}  step {step:3d}  loss {loss:.4f}")


if __name__ == "__main__":
    main()
