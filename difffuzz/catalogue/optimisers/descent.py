"""The optimisers that keep no second moment."""

from typing import Any

import numpy as np

from difffuzz.catalogue.optimisers.declare import DECAY, MAXIMIZE, numbered, optimiser, pair
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array


def sgd(
    x: Array,
    gradients: Array,
    *,
    lr: float = 1e-3,
    momentum: float = 0,
    dampening: float = 0,
    weight_decay: float = 0,
    nesterov: bool = False,
) -> Array:
    velocity = np.zeros_like(x)
    for t, g in numbered(gradients):
        g = g + weight_decay * x
        if momentum:
            velocity = momentum * velocity + (1 - dampening) * g if t > 1 else g
            g = g + momentum * velocity if nesterov else velocity
        x = x - lr * g
    return x


def is_sound_nesterov(case: Case) -> bool:
    given = case.options
    return "nesterov" not in given or ("momentum" in given and "dampening" not in given)


def asgd(
    x: Array,
    gradients: Array,
    *,
    lr: float = 1e-2,
    lambd: float = 1e-4,
    alpha: float = 0.75,
    t0: float = 1e6,
    weight_decay: float = 0,
    averaged: bool = False,
) -> Array:
    """torch's docs give no formula. This is Bottou's schedule, counted in steps already taken."""
    average = x
    for taken, g in enumerate(gradients):
        rate = lr / (1 + lambd * lr * taken) ** alpha
        x = x * (1 - lambd * rate) - rate * (g + weight_decay * x)
        average = average + (x - average) / max(1, taken - t0)
    return average if averaged else x


def rprop(
    x: Array,
    gradients: Array,
    *,
    lr: float = 1e-2,
    eta_minus: float = 0.5,
    eta_plus: float = 1.2,
    least_step: float = 1e-6,
    largest_step: float = 50,
) -> Array:
    step, previous = np.full_like(x, lr), np.zeros_like(x)
    for g in gradients:
        agreement = previous * g
        step = np.where(agreement > 0, np.minimum(step * eta_plus, largest_step), step)
        step = np.where(agreement < 0, np.maximum(step * eta_minus, least_step), step)
        previous = np.where(agreement < 0, 0, g)
        x = x - step * np.sign(previous)
    return x


def starts_within_its_steps(case: Case) -> bool:
    """The docs do not say what becomes of a first step that is already out of bounds."""
    given: dict[str, Any] = {"lr": 1e-2, "least_step": 1e-6, "largest_step": 50, **case.options}
    rates = (given["lr"], given.get("second_lr", given["lr"]))
    return all(given["least_step"] <= rate <= given["largest_step"] for rate in rates)


OPS = [
    optimiser(
        "SGD",
        sgd,
        {"momentum": (0.5, 0.9), "dampening": (0.25,), "nesterov": (True,), **DECAY, **MAXIMIZE},
        ways="foreach fused differentiable",
        requires=is_sound_nesterov,
    ),
    optimiser(
        "ASGD",
        asgd,
        {"lambd": (0.5, 0.25), "alpha": (0.5, 2.0), "t0": (1.0, 2.0), "averaged": (True,)}
        | DECAY
        | MAXIMIZE,
        spelling={"averaged": ""},
        result='(optimiser.state[{0}].get("ax", {0}) if averaged else {0})',
    ),
    optimiser(
        "Rprop",
        rprop,
        {
            "eta_minus": (0.25, 0.75),
            "eta_plus": (2.0, 1.5),
            "least_step": (0.25,),
            "largest_step": (1.0,),
            **MAXIMIZE,
        },
        spelling=pair("etas", "eta_minus", "eta_plus", (0.5, 1.2))
        | pair("step_sizes", "least_step", "largest_step", (1e-6, 50)),
        requires=starts_within_its_steps,
    ),
]
