"""Fitting a polynomial by least squares."""

from typing import Any

import numpy as np

from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case, Operand
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape, cast
from difffuzz.ops.gathers import ArrayOption, need, reading_everything
from difffuzz.ops.op import Op, ResultDtype
from difffuzz.oracles.reference import Reference

# The keyword that asks for each output, and its place among the results.
OUTPUTS = {
    "coefficients": ("", ""),
    "residuals": ("full=True", "[1]"),
    "rank": ("full=True", "[2] * 1.0"),
    "singular_values": ("full=True", "[3]"),
    "covariance": ("cov=True", "[1]"),
    "unscaled_covariance": ("cov='unscaled'", "[1]"),
}
NEED_FULL_RANK = ("residuals", "covariance", "unscaled_covariance")
CHOICES: dict[str, Any] = {"output": tuple(OUTPUTS), "rcond": (0.3, 0.6, 1e-3)}
# Past these, moving the points by an ULP shows too little of what rounding can do to a fit.
MAX_CONDITION = 12
MAX_SCALE_RATIO = 16


def spelling(call: str) -> str:
    """`call` has a gap for the keyword."""
    calls = {name: call.format(keyword) + item for name, (keyword, item) in OUTPUTS.items()}
    plain = calls.pop("coefficients")
    return "".join(f"{x} if output == '{name}' else " for name, x in calls.items()) + plain


def draw_points(d: Drawing, spare: int = 2) -> tuple[list[Operand], dict[str, Any]]:
    rng, degree = d.rng(), d.pick(1, 2, 0, 3, 1, 2)
    count = degree + spare + d.integer(0, 6)
    x = rng.permutation(np.linspace(-1.5, 2, count) + rng.uniform(-0.1, 0.1, count))
    weights = {"w": d.holding(rng.integers(2, 9, count) / 4)} if d.flip() else {}
    y = d.array((count, *d.pick((), (), (2,))))
    return [d.holding(x), y], {"deg": degree, **weights}


def shape_of_fit(
    a: Array, b: Array, *, deg: int, output: str = "coefficients", w: ArrayOption = None
) -> Shape:
    need(a.ndim == 1 and b.ndim in (1, 2) and b.size and len(a) == len(b), "they are no points")
    need(w is None or w.shape == a.shape, "the weights do not fit")
    need(0 <= deg < min(len(a) - 1, 8), "the points do not determine the errors")
    curves, square = b.shape[1:], (deg + 1, deg + 1)
    shapes = [(deg + 1, *curves), curves or (1,), (), (deg + 1,), square + curves, square + curves]
    if output == "unscaled_covariance":
        need(not curves, "the docs do not say whether each curve has its own")
    return shapes[list(OUTPUTS).index(output)]


fit_gather = reading_everything(shape_of_fit)


def weighted_powers(x: Array, degree: Any, w: Array | None) -> Array:
    powers: Array = x[:, None] ** np.arange(degree, -1, -1)
    return powers if w is None else powers * w[:, None]


def polyfit(
    x: Array, y: Array, *, deg: int, output: str = "coefficients", rcond: Any = None, w: Any = None
) -> Any:
    """`rcond` and the singular values are those of the matrix with its columns scaled to 1."""
    matrix, heights = weighted_powers(x, deg, w), y if w is None else (w * y.T).T
    scales = np.sqrt((matrix**2).sum(0))
    if not (np.isfinite(heights).all() and scales.max() < MAX_SCALE_RATIO * scales.min()):
        return None
    left, values, right = np.linalg.svd(matrix / scales, full_matrices=False)
    shares, cutoff = values / values[0], rcond or 0
    if shares[-1] * MAX_CONDITION < 1 or (abs(shares - cutoff) < 0.02).any():
        return None
    kept = shares > cutoff
    inverse = right[kept].T / values[kept] / scales[:, None]
    coefficients = inverse @ left[:, kept].T @ heights
    squares = ((heights - matrix @ coefficients) ** 2).sum(0)
    if output in ("residuals", "covariance") and (squares < (heights**2).sum(0) / 100).any():
        return None  # what is left of a close fit is mostly rounding
    unscaled = inverse @ inverse.T
    covariance = np.multiply.outer(unscaled, squares / (len(x) - deg - 1))
    results = [coefficients, np.atleast_1d(squares), kept.sum(), values, covariance, unscaled]
    return results[list(OUTPUTS).index(output)]


def is_well_posed(case: Case, x: Array, w: Array | None = None) -> bool:
    """A fit that lacks full rank has no residuals, and so no covariance."""
    if case.options.get("output") not in NEED_FULL_RANK:
        return True
    with np.errstate(all="ignore"):
        matrix = weighted_powers(cast(x, "float64"), case.keywords["deg"], w)
        matrix = matrix / np.sqrt((matrix**2).sum(0))
    is_finite = np.isfinite(matrix).all()
    return bool("rcond" not in case.options and is_finite and np.linalg.cond(matrix) < 2**10)


OPS = [
    Op(
        "polyfit",
        "polynomial",
        drawing(draw_points),
        fit_gather,
        spellings=[spelling("xp.polyfit(a, b, deg, rcond=rcond, w=w, {})")],
        oracles=[Reference(polyfit)],
        dtypes=FULL_FLOATS,
        result_dtype=ResultDtype.UNRULED,
        requires=lambda case: is_well_posed(case, *(x.values for x in case.operands[::2])),
        choices=CHOICES,
        is_structured=True,
    )
]
