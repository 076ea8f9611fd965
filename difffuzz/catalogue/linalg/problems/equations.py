"""Matrix equations: Sylvester's, Lyapunov's and Riccati's."""

from typing import Any

import numpy as np

from difffuzz.catalogue.linalg.problems import drawings
from difffuzz.catalogue.linalg.problems.declare import (
    MARGIN,
    choosing,
    norm,
    problem,
    provided,
    regular,
    shape_of,
    sides_of,
    sizeable,
)
from difffuzz.catalogue.linalg.problems.drawings import definite, held, normal
from difffuzz.catalogue.linalg.problems.functions import sign
from difffuzz.catalogue.linalg.problems.schur import diagonalised
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.matrices import adjoint
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import spelled, when
from difffuzz.ops.gathers import ArrayOption
from difffuzz.ops.op import ResultDtype

BILINEAR_FROM = 10  # the side at which SciPy's default method changes


def contraction(d: Drawing, *shape: int) -> Array:
    """Its eigenvalues are mostly within the unit circle."""
    return np.asarray(drawings.varied(d, *shape) / (1 + 2 * shape[-1] ** 0.5))


@drawing
def sylvester_equations(d: Drawing) -> Drawn:
    batch, rows, columns = drawings.batch(d), d.integer(1, 5), d.integer(1, 4)
    a, b = (drawings.varied(d, *batch, n, n) + np.eye(n) * d.pick(2, 3, 0) for n in (rows, columns))
    return held(d, a, b, normal(d, *d.pick(batch, ()), rows, columns))


def sylvester(a: Array, b: Array, c: Array, *, method: str = "schur") -> Array:
    if method == "eigen":  # its docs warn that this one is less accurate
        regular(np.kron(diagonalised(a)[1], diagonalised(b)[1]), 1 / MARGIN)
    operator = np.kron(a, np.eye(len(b))) + np.kron(np.eye(len(a)), b.T)
    provided(norm(operator) > MARGIN)  # JAX has an absolute tolerance for a singular one
    return np.linalg.solve(regular(operator, beside=norm(a) + norm(b)), c.ravel()).reshape(c.shape)


@drawing
def lyapunov_equations(d: Drawing) -> Drawn:
    shape, is_discrete = (*drawings.batch(d), *(drawings.side(d),) * 2), d.flip()
    a = contraction(d, *shape) - np.eye(shape[-1]) * (not is_discrete)
    return held(d, a, (definite if d.flip() else normal)(d, *shape), discrete=is_discrete)


def lyapunov_shape(a: Shape, b: Shape, *, discrete: bool) -> Shape:
    return shape_of("nn", sides_of("nn nn", a, b))


def lyapunov(a: Array, b: Array, *, discrete: bool, method: str = "") -> Array:
    if not discrete:
        return sylvester(a, adjoint(a), b)
    if method == "bilinear" or (not method and len(a) >= BILINEAR_FROM):
        regular(a + np.eye(len(a)), MARGIN**-0.5, beside=1)  # as its docs say, it inverts this
    operator = np.eye(a.size) - np.kron(a, a.conj())
    return np.linalg.solve(regular(operator, beside=1), b.ravel()).reshape(b.shape)


@drawing
def riccati_equations(d: Drawing) -> Drawn:
    batch, states, inputs = drawings.batch(d), d.integer(1, 4), d.integer(1, 3)
    square, wide, is_discrete = (*batch, states, states), (*batch, states, inputs), d.flip()
    a = contraction(d, *square) * d.pick(1, 2) - np.eye(states) * d.pick(1, 0) * (not is_discrete)
    weights = definite(d, *square), definite(d, *batch, inputs, inputs)
    extras = {"descriptor": np.eye(states) + contraction(d, *square), "cross": normal(d, *wide) / 4}
    operands, options = held(d, a, normal(d, *wide), *weights, discrete=is_discrete)
    return operands, {**options, **{x: d.holding(y) for x, y in extras.items() if d.flip()}}


def riccati_shape(
    a: Shape,
    b: Shape,
    c: Shape,
    d: Shape,
    *,
    discrete: bool,
    descriptor: ArrayOption = None,
    cross: ArrayOption = None,
) -> Shape:
    return shape_of("nn", sides_of("nn nk nn kk nn nk", a, b, c, d, descriptor, cross))  # type: ignore[arg-type]


def riccati(
    a: Array,
    b: Array,
    q: Array,
    r: Array,
    *,
    discrete: bool,
    descriptor: Array | None = None,
    cross: Array | None = None,
) -> Array:
    """The stabilising solution, whose graph is the stable subspace of the Hamiltonian matrix."""
    identity, weight = np.eye(len(a)), np.linalg.inv(regular(r, 1 / MARGIN, beside=1))
    if cross is not None:
        a, q = a - b @ weight @ adjoint(cross), q - cross @ weight @ adjoint(cross)
    undo = identity if descriptor is None else np.linalg.inv(regular(descriptor, 8, beside=1))
    a, gain = undo @ a, undo @ b @ weight @ adjoint(undo @ b)
    hamiltonian = np.block([[a, -gain], [-q, -adjoint(a)]])
    if discrete:  # Cayley's transform takes the unit disc to the left half plane
        left = np.block([[a, 0 * a], [-q, identity]])
        right = np.block([[identity, gain], [0 * a, adjoint(a)]])
        hamiltonian = np.linalg.solve(regular(left + right), left - right)
    first, second = np.hsplit(sign(hamiltonian) + np.eye(2 * len(a)), 2)
    solution = sizeable(-np.linalg.pinv(regular(second, beside=1)) @ first, 1)
    provided(norm(solution) < 1 / MARGIN)
    return np.asarray(adjoint(undo) @ solution @ undo)


RICCATI = "a, b, c, d, e=descriptor, s=cross, balanced=balanced"
CONTINUOUS: dict[str, Any] = {"implies": "discrete method", "takes": when(discrete=False)}

OPS = [
    problem(
        "solve_sylvester",
        sylvester,
        spelled("scipy.linalg.solve_sylvester(a, b, c)", implies="method tol"),
        "jax.scipy.linalg.solve_sylvester(a, b, c, method=method, tol=tol)",
        arguments=sylvester_equations,
        shape=lambda a, b, c: shape_of("mn", sides_of("mm nn mn", a, b, c)),
        choices={"method": ("eigen", "schur"), "tol": (1e-6,)},
    ),
    problem(
        "solve_lyapunov",
        lyapunov,
        spelled("scipy.linalg.solve_continuous_lyapunov(a, b)", **CONTINUOUS),
        spelled("scipy.linalg.solve_lyapunov(a, b)", **CONTINUOUS),
        spelled(
            "scipy.linalg.solve_discrete_lyapunov(a, b, method=method)",
            implies="discrete",
            takes=when(discrete=True),
        ),
        arguments=lyapunov_equations,
        shape=lyapunov_shape,
        choices={"method": ("bilinear", "direct")},
    ),
    problem(
        "solve_riccati",
        riccati,
        *(
            spelled(
                f"scipy.linalg.solve_{x}_are({RICCATI})", **choosing("discrete", x == "discrete")
            )
            for x in ("continuous", "discrete")
        ),
        arguments=riccati_equations,
        shape=riccati_shape,
        result_dtype=ResultDtype.UNRULED,
        choices={"balanced": (False,)},
    ),
]
