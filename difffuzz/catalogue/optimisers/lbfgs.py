"""L-BFGS from the point `a`, on a quadratic that the matrix `b` shapes. Its minimum is at 1."""

import numpy as np

from difffuzz.catalogue.layers.declare import ordinary, passing
from difffuzz.catalogue.optimisers.declare import IMPORTED
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import need, reading_everything
from difffuzz.ops.op import family
from difffuzz.oracles.reference import Reference

MAX_UNKNOWNS = 64
MAX_MOVES = 8  # each magnifies the rounding errors of those before it
NEARLY_CONVERGED = 1e-2  # under this gradient, rounding decides when it stops

_STEPS = """
x = a.detach().clone().requires_grad_()
optimiser = torch.optim.LBFGS([x], {keywords})
def closure():
    optimiser.zero_grad()
    loss = ((b @ (x - 1)).square().sum() + (x - 1).square().sum()) / 2
    loss.backward()
    return loss
for step in range({steps}):
    optimiser.step(closure)
x.detach(){then}
"""


def start_and_matrix(d: Drawing) -> Drawn:
    unknowns, rows = d.pick(3, 2, 5, 9, 17, 33), d.pick(2, 3, 5)
    return [ordinary(d, (unknowns,)), ordinary(d, (rows, unknowns), high=1)], {}


@drawing
def with_few_moves(d: Drawing) -> Drawn:
    operands, _ = start_and_matrix(d)
    return operands, d.pick({"max_iter": 4}, {"max_iter": 5}, {"max_eval": 4}, {})


def shape_of_point(a: Array, b: Array) -> Shape:
    need(a.ndim == 1 and b.shape[1:] == a.shape and b.size, "the matrix does not fit the point")
    need(max(b.shape) <= MAX_UNKNOWNS, "there are too many unknowns")
    return a.shape


def inverse_hessian(moves: list[Array], hessian: Array) -> Array:
    """BFGS's estimate of it from these moves, starting at the scale that the last one suggests."""
    identity, last = np.eye(len(hessian)), hessian @ moves[-1]
    estimate = identity * (moves[-1] @ last) / (last @ last)
    for move in moves:
        change = hessian @ move
        projection = identity - np.outer(move, change) / (move @ change)
        estimate = projection @ estimate @ projection.T + np.outer(move, move) / (move @ change)
    return np.asarray(estimate)


def lbfgs(
    a: Array,
    b: Array,
    *,
    steps: int = 1,
    lr: float = 1.0,
    max_iter: int = 20,
    max_eval: int = 0,
    tolerance_grad: float = 1e-7,
    tolerance_change: float = 1e-9,
    history_size: int = 100,
) -> Array | None:
    """With no line search. As in minFunc, the first move is no longer than `lr` in the 1-norm."""
    hessian, x = b.T @ b + np.eye(len(a)), a - 1
    moves: list[Array] = []
    evaluations = max_eval or max_iter * 5 // 4
    for _ in range(steps):
        for _ in range(min(max_iter, max(evaluations - 1, 1))):  # one evaluation comes first
            g = hessian @ x
            if (steepest := np.abs(g).max()) <= tolerance_grad:
                break
            if not steepest > NEARLY_CONVERGED or len(moves) == MAX_MOVES:
                return None
            direction = -inverse_hessian(moves[-history_size:], hessian) @ g if moves else -g
            if -g @ direction < tolerance_change:
                return None  # what the next step makes of a move that was not made is open
            moves.append(move := direction * lr * (1 if moves else min(1, 1 / np.abs(g).sum())))
            x, gain = x + move, g @ move + move @ hessian @ move / 2
            if np.abs(move).max() <= tolerance_change or abs(gain) < tolerance_change:
                break
    return np.asarray(x + 1)


def minimum(a: Array, b: Array) -> Array | None:
    is_mild = max(np.abs(a).max(), np.abs(b).max()) <= 10
    return np.ones_like(a) if is_mild else None


_CHOICES = {
    "lr": (0.5, 0.25, 0.125),
    "max_iter": (1, 3, 4, 5),
    "max_eval": (3, 4, 6),
    "tolerance_grad": (0.5, 2.0),
    "tolerance_change": (0.0625,),
    "history_size": (1, 2),
}
_FIXED_STEPS = _STEPS.format(keywords=passing(" ".join(_CHOICES)), steps="steps or 1", then="")
# A line search may end at any of many points. But it gets there in the end, whatever `lr` is.
_SEARCHING = _STEPS.format(
    keywords='lr=lr, line_search_fn="strong_wolfe"', steps=4, then=".round(decimals=2)"
)

on_a_quadratic = family(
    "optimiser",
    gather=reading_everything(shape_of_point),
    dtypes=FULL_FLOATS,
    differentiable=False,
    is_structured=True,
)

OPS = [
    on_a_quadratic(
        "lbfgs",
        None,
        spelled(_FIXED_STEPS, path="torch.optim.LBFGS", needs=IMPORTED),
        arguments=with_few_moves,
        oracles=[Reference(lbfgs)],
        choices={"steps": (2,), **_CHOICES},
    ),
    on_a_quadratic(
        "lbfgs_line_search",
        None,
        spelled(_SEARCHING, path="torch.optim.LBFGS", needs=IMPORTED),
        arguments=drawing(start_and_matrix),
        oracles=[Reference(minimum)],
        choices={"lr": (4.0, 0.5)},
    ),
]
