"""Functions of a matrix that act on its eigenvalues, and the exponential's derivative."""

from collections.abc import Callable
from math import ceil, log2
from typing import Any

import numpy as np

from difffuzz.catalogue.hints import hinted
from difffuzz.catalogue.linalg.problems import drawings
from difffuzz.catalogue.linalg.problems.declare import (
    MARGIN,
    Invariant,
    choosing,
    decomposition,
    has_no_batch,
    norm,
    one_square,
    problem,
    provided,
    regular,
    shape_of,
    sides_of,
    sizeable,
)
from difffuzz.catalogue.linalg.problems.drawings import held, normal, varied
from difffuzz.catalogue.linalg.problems.schur import diagonalised
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import spelled, when
from difffuzz.ops.op import ResultDtype

MAX_NORM = 24  # of an exponent
TAYLOR_TERMS = 22
NEWTON_STEPS = 30
NEAR_PI = 3.0
SCALAR_FUNCTIONS = ("exp", "sin", "square")


def exponential(a: Array) -> Array:
    provided(norm(a) < MAX_NORM)
    halvings = ceil(log2(max(norm(a) / 2, 1)))
    result = identity = np.eye(len(a))
    for order in range(TAYLOR_TERMS, 0, -1):
        result = identity + a @ result / (order * 2**halvings)
    return np.linalg.matrix_power(result, 2**halvings)


def corner(a: Array, b: Array, c: Array) -> Array:
    """The integral of exp(ta) b exp((1 - t)c) over t from 0 to 1."""
    size = norm(b) or 1
    return np.asarray(exponential(np.block([[a, b / size], [0 * b, c]]))[: len(a), len(a) :] * size)


def frechet(a: Array, b: Array) -> Array:
    return sizeable(corner(a, b, a), norm(exponential(a)) * norm(b))


def exponential_condition(a: Array) -> Any:
    identity = np.eye(len(a))
    derivative = corner(np.kron(a, identity), np.eye(a.size), np.kron(identity, a.T))
    return norm(derivative) * np.linalg.norm(a) / np.linalg.norm(exponential(a))


def exponents(count: int) -> Arguments:
    """The norm decides which approximation of the exponential a library takes."""

    def draw(d: Drawing) -> Drawn:
        shape = (*drawings.batch(d), *(d.integer(1, 4),) * 2)
        a = varied(d, *shape) * 2 ** d.rng().uniform(-8, 2)
        return held(d, *[a, normal(d, *shape)][:count])

    return drawing(draw)


@drawing
def triangular_exponents(d: Drawing) -> Drawn:
    (a,), _ = exponents(1)(d.draw, d.scope)
    is_triangular = d.flip()
    a = a.with_values(np.triu(a.values)) if is_triangular else a
    return [a], {"upper_triangular": True} if is_triangular else {}


def exponential_as_told(a: Array, *, upper_triangular: bool = False) -> Array:
    provided(not (upper_triangular and np.tril(a, -1).any()))
    return exponential(a)


def sign(a: Array) -> Array:
    """By Newton's iteration, which a defective matrix does not trouble."""
    provided(abs(np.linalg.eigvals(a).real).min() > norm(a) * MARGIN)
    for _ in range(NEWTON_STEPS):
        a = (a + np.linalg.inv(a)) / 2
    provided(norm(a) < MARGIN**-0.5 * 2)
    return a


def on_eigenvalues(a: Array, function: Callable[[Array], Array]) -> Array:
    values, vectors = diagonalised(a + 0j)
    return np.asarray(vectors * function(values) @ np.linalg.inv(vectors))


def off_the_cut(a: Array) -> Array:
    provided(abs(np.angle(np.linalg.eigvals(regular(a)))).max() < NEAR_PI)
    return a


def matrix_function(a: Array, *, function: str, t: float = 0.5, undone: bool = False) -> Array:
    """On the branch cut, a root or a logarithm is judged by undoing it."""
    if undone:
        values, _ = diagonalised(regular(a, 1 / MARGIN))
        # Equal eigenvalues that rounding puts on two sides of the cut leave no such function.
        on_cut = values[abs(np.angle(values)) > NEAR_PI]
        provided(function in ("log", "sqrt") and len(on_cut) < 2)
        return a + 0j
    if function == "sign":
        return sign(a) + 0j
    if function == "log":
        return sizeable(on_eigenvalues(off_the_cut(a), np.log), 1)
    if function in ("sqrt", "power"):
        return on_eigenvalues(off_the_cut(a), lambda x: x ** (t if function == "power" else 0.5))
    # Parlett's recurrence divides by the eigenvalues' differences, and reports when that hurts.
    values = np.linalg.eigvals(a)
    gaps = abs(np.subtract.outer(values, values))[np.triu_indices(len(a), 1)]
    provided(norm(a) < MAX_NORM and (gaps > norm(a) * MARGIN * 4).all())
    return on_eigenvalues(a, getattr(np, function))


@drawing
def function_arguments(d: Drawing) -> Drawn:
    side, function = (
        min(drawings.side(d), 7),
        d.pick("sqrt", "log", "power", "sign", *SCALAR_FUNCTIONS),
    )
    a = varied(d, *drawings.batch(d), side, side)
    if function in ("sqrt", "log") and d.pick(False, False, True):
        return held(d, a, function=function, undone=True)
    if function in ("sqrt", "log", "power"):
        a = drawings.scaled(d, a + np.eye(side) * d.pick(2, 3) * side**0.5)
    power = (
        {"t": d.pick(0.5, 0.3, -0.5, 1.5, -1.7, 2.25, 2.0, -1.0, 0.0)}
        if function == "power"
        else {}
    )
    return held(d, a, function=function, **power)


def function_shape(a: Shape, *, function: str, t: float = 0.5, undone: bool = False) -> Shape:
    return shape_of("nn", one_square(a))


def exponent_shape(a: Shape, *, upper_triangular: bool = False) -> Shape:
    return shape_of("nn", one_square(a))


def in_jax(*functions: str) -> dict[str, Any]:
    def takes(case: Case) -> bool:
        return case.options["function"] in functions and has_no_batch(case)

    return {"implies": "function", "takes": takes}


SCALAR = 'ns.exp if function == "exp" else ns.sin if function == "sin" else ns.square'
FUNM = f"linalg.funm(a, {SCALAR}, disp=False if quiet else omitted); (x[0] if quiet else x) + 0j"
SQRTM = "linalg.sqrtm(a); (x @ x if undone else x) + 0j"
FRECHET = "linalg.expm_frechet(a, b, method=method, compute_expm=False if alone else omitted)"

OPS = [
    problem(
        "matrix_function",
        matrix_function,
        # Whether the result of a real matrix is real depends on its numbers.
        spelled(f"x = scipy.{SQRTM}", implies="function quiet", takes=when(function="sqrt")),
        spelled(f"x = jax.scipy.{SQRTM}", **in_jax("sqrt") | {"implies": "function quiet"}),
        spelled(
            "x = scipy.linalg.logm(a); (scipy.linalg.expm(x) if undone else x) + 0j",
            implies="function quiet",
            takes=when(function="log"),
        ),
        spelled(
            "scipy.linalg.fractional_matrix_power(a, t) + 0j",
            implies="function quiet",
            takes=when(function="power"),
        ),
        spelled(
            "scipy.linalg.signm(a) + 0j", implies="function quiet", takes=when(function="sign")
        ),
        spelled(f"x = scipy.{FUNM}", **choosing("function", *SCALAR_FUNCTIONS)),
        spelled(f"x = jax.scipy.{FUNM}", **in_jax(*SCALAR_FUNCTIONS)),
        arguments=function_arguments,
        shape=function_shape,
        result_dtype=ResultDtype.UNRULED,
        choices={"function": ("sqrt", "log", "power", "sign", *SCALAR_FUNCTIONS), "quiet": (True,)},
    ),
    problem(
        "matrix_exp_as_told",
        exponential_as_told,
        "jax.scipy.linalg.expm(a, upper_triangular=upper_triangular, max_squarings=max_squarings)",
        arguments=triangular_exponents,
        shape=exponent_shape,
        choices={"max_squarings": (8, 20)},
    ),
    decomposition(
        "expm_frechet",
        [
            hinted(f"x = scipy.{FRECHET}"),
            f"x = jax.scipy.{FRECHET}",
        ],
        {
            "derivative": Invariant("x if alone else x[1]", frechet, "nn"),
            "exponential": Invariant("x[0]", lambda a, b: exponential(a), "nn"),
        },
        arguments=exponents(2),
        sides=lambda a, b: sides_of("nn nn", a, b),
        requires=lambda case: "alone" not in case.options or when(invariant="derivative")(case),
        choices={"method": ("blockEnlarge", "SPS"), "alone": (True,)},
    ),
    problem(
        "expm_cond",
        exponential_condition,
        hinted("scipy.linalg.expm_cond(a)"),
        arguments=exponents(1),
        shape=lambda a: shape_of("", one_square(a)),
        result_dtype=ResultDtype.COMPONENT,
    ),
]
