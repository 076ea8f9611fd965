"""Linear systems in state space: x' = A x + B u, and y = C x + D u."""

from typing import Any

import numpy as np

from difffuzz.catalogue.signals.declare import defined, in_single, passing
from difffuzz.catalogue.signals.rational import check_points, evaluated, points
from difffuzz.catalogue.signals.samples import roots, uniform
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import Array
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import need

# How much of each step the generalised bilinear transform takes from its end.
ALPHAS = {"bilinear": 0.5, "tustin": 0.5, "euler": 0.0, "forward_diff": 0.0, "backward_diff": 1.0}
STEPS = (0.5, 0.25, 0.125)


def check_system(a: Array, b: Array, c: Array, d: Array) -> None:
    need(all(x.ndim == 2 for x in (a, b, c, d)), "it takes matrices")
    need(
        len(a) == len(a.T) == len(b) == len(c.T) and d.shape == (len(c), len(b.T)),
        "they do not fit",
    )
    need(
        np.linalg.norm(a, 2) < 1.3 and np.abs(c).min() > 0 < np.abs(b).min(),
        "it is too fast, or cut",
    )


def a_system(d: Drawing, *, inputs: int = 0) -> list[Dense]:
    states, outputs, inputs = d.integer(1, 3), d.integer(1, 2), inputs or d.integer(1, 3)
    shapes = [(states, inputs), (outputs, states), (outputs, inputs)]
    rng = d.rng()
    return [uniform(d, -0.4, 0.4, states, states), *(d.holding(rng.normal(size=x)) for x in shapes)]


def resolved(at: Array, a: Array, b: Array) -> Array:
    return np.linalg.solve(at[:, None, None] * np.eye(len(a)) - a, b)


def response(at: Array, a: Array, b: Array, c: Array, d: Array, *, source: int = 0) -> Array:
    """Of each output, to one input."""
    check_points(at)
    check_system(a, b, c, d)
    need(source >= 0, "there is no such input")
    return np.asarray((c @ resolved(at, a, b) + d)[..., source].T)


def system_and_source(d: Drawing) -> Drawn:
    system = a_system(d)
    return [points(d), *system], d.some(source=d.integer(0, system[1].shape[1] - 1))


def completed(a: Array, b: Array, c: Array, d: Array, *, missing: str) -> Array:
    check_system(a, b, c, d)
    a, b, c, d = (x * (name not in missing) for name, x in zip("ABCD", (a, b, c, d), strict=True))
    return np.block([[a, b], [c, d]])


def one_step(a: Array, b: Array, dt: float) -> list[Array]:
    """What the state, a constant input, and an input that rises from 0 to 1 each lead to."""
    need(dt <= 1, "the step is too long")
    terms = [np.eye(len(a))]
    for k in range(1, 24):
        terms.append(terms[-1] @ a * dt / k)
    held, rising = (
        sum(x / np.prod(k + 1.0 + np.arange(order)) for k, x in enumerate(terms)) @ b * dt
        for order in (1, 2)
    )
    return [np.sum(terms, 0), held, rising]


def discretised(
    z: Array,
    a: Array,
    b: Array,
    c: Array,
    d: Array,
    *,
    dt: float,
    method: str = "zoh",
    alpha: float | None = None,
) -> Array:
    check_points(z)
    check_system(a, b, c, d)
    need(np.linalg.eigvals(a).real.max() * dt < 0.25, "a pole may come near a point")
    if method in (*ALPHAS, "gbt"):
        share: Any = ALPHAS.get(method, alpha)
        need(0 <= share <= 1, "there is no such transform")
        return np.asarray(c @ resolved((z - 1) / (dt * (share * z + 1 - share)), a, b) + d)
    carried, held, rising = one_step(a, b, dt)
    need(method != "impulse" or not d.any(), "an impulse cannot be sampled")
    ahead = z[:, None, None]
    drive = {"zoh": held, "foh": held + (ahead - 1) * rising, "impulse": ahead * b * dt}[method]
    return np.asarray(c @ resolved(z, carried, drive) + d)


def system_and_method(d: Drawing) -> Drawn:
    *system, direct = a_system(d)
    method = d.pick("zoh", "foh", "impulse", "gbt", "gbt", *ALPHAS)
    options: dict[str, Any] = {"method": method}
    options |= {"alpha": d.pick(0.25, 0.75, 0.0, 1.0)} if method == "gbt" else {}
    return [points(d), *system, d.holding(direct.values * (method != "impulse"))], options


def placed(a: Array, b: Array, poles: Array) -> Any:
    """The characteristic polynomial once the state is fed back."""
    need(a.ndim == b.ndim == 2 and len(a) == len(a.T) == len(b) == poles.size, "they do not fit")
    need(np.isrealobj(a) and np.isrealobj(b) and np.isrealobj(np.poly(poles)), "it must be real")
    reached = np.hstack([np.linalg.matrix_power(a, k) @ b for k in range(len(a))])
    gaps = np.abs(poles[:, None] - poles) + np.eye(len(a))
    need(len(b.T) <= len(a) and max(map(np.linalg.cond, (reached, b))) < 100, "it is hard to steer")
    need(gaps.min() > 0.1, "poles are close together")
    return np.poly(poles)


def plant_and_poles(d: Drawing) -> Drawn:
    rng, states, d.dtype = d.rng(), d.integer(2, 4), "float64"
    plant = [d.holding(rng.normal(size=(states, x))) for x in (states, d.integer(1, states))]
    poles = roots(d, states, 2) - 1
    return [*plant, Dense(poles if poles.imag.any() else poles.real)], {}


_GIVEN = ", ".join(f"{x}=omitted if {x!r} in missing else {x.lower()}" for x in "ABCD")

OPS = [
    defined(
        "from_state_space",
        response,
        system_and_source,
        in_single(
            "rows, den = scipy.signal.ss2tf(b, c, d, e, input=source); "
            "ns.array([ns.polyval(row, a) for row in rows]) / ns.polyval(den, a)"
        ),
        spelled(
            evaluated("scipy.signal.ss2zpk(b, c, d, e, input=source)", "zpk", "[None]"),
            takes=lambda case: case.operands[3].shape[0] == 1,
        ),
    ),
    defined(
        "abcd_normalize",
        completed,
        lambda d: (a_system(d), {}),
        f"A, B, C, D = scipy.signal.abcd_normalize({_GIVEN}); ns.block([[A, B], [C, D]])",
        choices={"missing": ("none", "A", "B", "C", "D", "AD", "BC", "AB", "AC")},
    ),
    defined(
        "cont2discrete",
        discretised,
        system_and_method,
        evaluated(
            "scipy.signal.cont2discrete((b, c, d, e), dt, alpha=alpha, "
            "method=omitted if method == 'zoh' else method)[:4]",
            "ss",
        ),
        choices={"dt": STEPS, "method": ("zoh", "foh", "impulse", "gbt", *ALPHAS)},
    ),
    defined(
        "place_poles",
        placed,
        plant_and_poles,
        in_single(
            f"found = scipy.signal.place_poles(a, b, c, {passing('method rtol maxiter')}); "
            "ns.poly(found.computed_poles if fact == 'computed' else found.requested_poles "
            "if fact == 'requested' else a - b @ found.gain_matrix).real"
        ),
        choices={
            "fact": ("computed", "requested"),
            "method": ("YT", "YT", "KNV0"),
            "rtol": (0.1,),
            "maxiter": (3,),
        },
        dtypes=("float64", "complex128"),
    ),
]
