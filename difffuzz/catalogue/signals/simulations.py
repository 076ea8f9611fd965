"""What a linear system does in time, one step after another."""

from typing import Any

import numpy as np

from difffuzz.catalogue.signals.declare import defined, where
from difffuzz.catalogue.signals.samples import samples, some_arrays
from difffuzz.catalogue.signals.systems import STEPS, a_system, check_system, one_step
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array
from difffuzz.ops.gathers import ArrayOption, need


def stepped(
    step: list[Array], c: Array, d: Array, inputs: Array, start: Array | None
) -> tuple[Array, Array]:
    """The outputs and the states. `step` is as `one_step` gives it."""
    carried, held, rising = step
    states = [np.zeros(len(carried)) if start is None else start]
    need(states[0].shape == (len(carried),) and inputs.ndim == 2, "they do not fit")
    for now, change in zip(inputs, np.diff(inputs, axis=0), strict=False):
        states.append(carried @ states[-1] + held @ now + rising @ change)
    return np.array(states) @ c.T + inputs @ d.T, np.array(states)


def lsim(
    a: Array,
    b: Array,
    c: Array,
    d: Array,
    inputs: Array,
    *,
    dt: float,
    start: ArrayOption = None,
    interp: bool = True,
) -> list[Array]:
    check_system(a, b, c, d)
    carried, held, rising = one_step(a, b, dt)
    found = stepped([carried, held, rising * interp], c, d, inputs, start)
    return [np.arange(len(inputs)) * dt, *(x.ravel() for x in found)]


def dlsim(
    a: Array,
    b: Array,
    c: Array,
    d: Array,
    inputs: Array,
    *,
    dt: float,
    start: ArrayOption = None,
    stride: int | None = None,
) -> list[Array]:
    """An input that is given only at every few steps is joined by lines."""
    check_system(a, b, c, d)
    need(inputs.ndim == 2 and len(inputs) > 1 and dt * 8 % 1 == 0, "rounding could lose a step")
    at = np.arange((len(inputs) - 1) * (stride or 1) + 1)
    inputs = np.transpose([np.interp(at, at[:: stride or 1], x) for x in inputs.T])
    return [at * dt, *stepped([a, b, 0 * b], c, d, inputs, start)]


def system_and_inputs(d: Drawing) -> Drawn:
    system = a_system(d)
    states, inputs = system[1].shape
    return [*system, samples(d, d.integer(2, 7), inputs)], some_arrays(d, start=samples(d, states))


def standard_response(
    a: Array,
    b: Array,
    c: Array,
    d: Array,
    *,
    to: str,
    dt: float,
    count: int,
    start: ArrayOption = None,
) -> list[Array]:
    """An impulse only moves the state, as what passes straight through cannot be sampled."""
    check_system(a, b, c, d)
    need(len(b.T) == 1 and 1 < count <= 100, "it takes one input")
    if to == "impulse":
        start = b[:, 0] + (0 if start is None else start)
    inputs = np.full((count, 1), float(to == "step"))
    return [np.arange(count) * dt, stepped(one_step(a, b, dt), c, d, inputs, start)[0].ravel()]


def sampled_response(
    a: Array,
    b: Array,
    c: Array,
    d: Array,
    *,
    to: str,
    dt: float,
    count: int = 100,
    start: ArrayOption = None,
    by_times: bool = False,
) -> list[Any]:
    """For each input in turn."""
    check_system(a, b, c, d)
    need(1 < count <= 100 and dt * 8 % 1 == 0, "rounding could lose a step")
    pulse = np.ones(count) if to == "step" else np.arange(count) == 0
    outputs = [stepped([a, b, 0 * b], c, d, np.outer(pulse, x), start)[0] for x in np.eye(len(b.T))]
    return [np.arange(count) * dt, outputs]


def system_and_count(d: Drawing, *, is_sampled: bool = False) -> Drawn:
    system = a_system(d, inputs=0 if is_sampled else 1)
    options = some_arrays(d, start=samples(d, system[0].shape[0]))
    if is_sampled and d.sometimes():
        return system, options
    return system, {
        **options,
        "count": d.integer(2, 8),
        **(d.some(by_times=True) if is_sampled else {}),
    }


_SYSTEM = "(a, b, c, d)"
_SAMPLED = "(a, b, c, d, dt)"
_TIMES = "ns.arange(count) * dt"
_STANDARD = {"to": ("impulse", "step"), "dt": STEPS}

OPS = [
    defined(
        "lsim",
        lsim,
        system_and_inputs,
        f"scipy.signal.lsim({_SYSTEM}, e, ns.arange(len(e)) * dt, "
        "X0=start, interp=interp)[part].ravel()",
        parts=(1, 1, 2, 0),
        choices={"dt": STEPS, "interp": (False,)},
    ),
    defined(
        "dlsim",
        dlsim,
        system_and_inputs,
        "scipy.signal.dlsim(scipy.signal.dlti(a, b, c, d, dt=dt), e, x0=start, "
        "t=omitted if stride is None else ns.arange(len(e)) * (stride * dt))[part]",
        parts=(1, 1, 2, 0),
        choices={"dt": STEPS, "stride": (1, 2, 3)},
    ),
    defined(
        "standard_response",
        standard_response,
        system_and_count,
        where(
            f"scipy.signal.impulse({_SYSTEM}, X0=omitted if start is None else start[:, None], "
            f"T={_TIMES})[part].ravel()",
            to="impulse",
        ),
        where(f"scipy.signal.step({_SYSTEM}, X0=start, T={_TIMES})[part].ravel()", to="step"),
        parts=(1, 1, 1, 0),
        choices=_STANDARD,
    ),
    defined(
        "sampled_response",
        sampled_response,
        lambda d: system_and_count(d, is_sampled=True),
        *(
            where(
                f"ns.array(scipy.signal.d{to}({_SAMPLED}, x0=start, "
                f"t={_TIMES} if by_times else omitted, "
                "n=omitted if by_times or count == 100 else count)[part])",
                to=to,
            )
            for to in ("impulse", "step")
        ),
        parts=(1, 1, 1, 0),
        choices=_STANDARD,
    ),
]
