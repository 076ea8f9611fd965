"""Ops that are defined for one problem in plain NumPy, and that take batches of problems.

The tolerance of a reference follows from nudging each input, while these algorithms promise only
an error that is small beside the norms. So a definition leaves open what is ill conditioned in
that wider sense.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from difffuzz.catalogue.hints import HINTS
from difffuzz.exact.number import Unspecified
from difffuzz.judge.oracle import Call
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_PRECISION, Array, Shape
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.gathers import Gathered, need, spread
from difffuzz.ops.op import Op, ResultDtype, Spelling
from difffuzz.ops.options import options_for
from difffuzz.oracles.reference import Reference

MAX_SIDE = 32
MAX_CONDITION = 200
MARGIN = 1 / 40  # of a norm: a gap or a result that is under it does not stand clear of rounding

Sides = dict[str, int]  # by letter
Cores = Sequence[int]  # of the first operands, how many axes one problem has. Others have two


def provided(condition: object) -> None:
    if not condition:
        raise Unspecified("the problem is ill conditioned, or not of the kind that was promised")


def norm(a: Array) -> float:
    return float(np.linalg.norm(a, 2)) if a.size else 0.0


def regular(a: Array, most: float = MAX_CONDITION, beside: float = 0) -> Array:
    """The matrix, if it has full rank. `beside` is the size of the terms that made it."""
    values = np.linalg.svdvals(a)
    provided(values[-1] * most > max(values[0], beside))
    return a


def sizeable(result: Array, terms: float) -> Array:
    """The result, unless its terms have cancelled."""
    provided(np.abs(result).max(initial=0) >= terms * MARGIN)
    return result


def sides_of(pattern: str, *shapes: Shape | None) -> Sides:
    """Matches shapes to a pattern such as "mn nk?", where a last side with a "?" may be lacking."""
    sides: Sides = {}
    words = pattern.split()
    need(len(shapes) <= len(words), "there are too many operands")
    for word, shape in zip(words, shapes, strict=False):
        if shape is not None:
            letters = word[:-1][: max(len(shape), 1)] if word.endswith("?") else word
            for letter, side in zip(letters, shape, strict=True):
                need(sides.setdefault(letter, side) == side, "the sides differ")
    return sides


def shape_of(letters: str, sides: Sides) -> Shape:
    return tuple(sides[letter] for letter in letters if letter in sides)


def _split(arrays: Sequence[Array], cores: Cores) -> tuple[Shape, list[Shape]]:
    """The shape of the batch, and those of one problem's operands."""
    ranks = [*cores, *[2] * len(arrays)]
    pairs = list(zip(arrays, ranks, strict=False))
    batch = np.broadcast_shapes(*(x.shape[:-rank] for x, rank in pairs))
    return batch, [x.shape[-rank:] for x, rank in pairs]


def _arrays_among(options: Mapping[str, Any]) -> dict[str, Array]:
    return {name: x for name, x in options.items() if isinstance(x, np.ndarray)}


class EachProblem(Reference):
    """`choose` gives the definition of one problem, from a case's options."""

    def __init__(self, choose: Callable[[Mapping[str, Any]], Any], cores: Cores) -> None:
        self._choose, self._cores = choose, cores

    def estimate(self, call: Call, case: Case) -> Array | None:
        arrays = [x.to_dense() for x in case.operands]
        if not all(np.isfinite(x).all() for x in arrays):
            return None
        definition, (batch, shapes) = self._choose(case.options), _split(arrays, self._cores)
        whole = [np.broadcast_to(x, batch + y) for x, y in zip(arrays, shapes, strict=True)]

        def solved(at: Shape) -> Any:
            operands, named = case.as_arguments([x[at].copy() for x in whole])
            return definition(*operands, **options_for(definition, {**case.options, **named}))

        try:
            results = np.array([solved(at) for at in np.ndindex(batch)])
        except (Unspecified, np.linalg.LinAlgError):
            return None
        return results.reshape(batch + results.shape[1:]) if np.isfinite(results).all() else None


def _apis(spellings: Sequence[Spelling]) -> list[Api]:
    groups = (spelled(x) if isinstance(x, str) else x for x in spellings)
    return [api for x in groups for api in ([x] if isinstance(x, Api) else x)]


def _declare(
    name: str,
    choose: Callable[[Mapping[str, Any]], Any],
    apis: Sequence[Api],
    shape: Callable[..., Shape],
    *,
    cores: Cores = (),
    family: str = "linalg",
    requires: Callable[[Case], bool] = lambda case: True,
    **details: Any,
) -> Op:
    @wraps(shape)
    def gather(*operands: Array, **options: Any) -> Gathered:
        named = _arrays_among(options)
        arrays = [*operands, *named.values()]
        batch, shapes = _split(arrays, cores)
        need(all(x.size and x.ndim for x in arrays), "an operand is empty, or a number")
        need(max(map(max, shapes)) <= MAX_SIDE, f"a side is over {MAX_SIDE}")
        options |= zip(named, shapes[len(operands) :], strict=True)
        core = shape(*shapes[: len(operands)], **options)
        pairs = zip(arrays, shapes, strict=True)
        return Gathered(
            batch + core, [spread(batch + core, x, len(y), len(core)) for x, y in pairs]
        )

    def is_fit(case: Case) -> bool:
        """None has an `out`. Unchecked, an inf or a NaN may hang or crash, as the docs say."""
        is_checked = "check_finite" not in case.options
        is_safe = is_checked or all(np.isfinite(x.values).all() for x in case.operands)
        return case.target == "new" and is_safe and requires(case)

    hints = {hint: x for hint, x in HINTS.items() if any(hint in str(y.template) for y in apis)}
    shared: dict[str, Any] = {
        "dtypes": FULL_PRECISION,
        "differentiable": False,
        "is_structured": True,
    }
    return Op(
        name,
        family,
        gather=gather,
        # An API that lacks a hint still takes the case.
        spellings=[replace(x, options={**x.options, **dict.fromkeys(hints)}) for x in apis],
        oracles=[EachProblem(choose, cores)],
        requires=is_fit,
        finite_only=True,
        choices=details.pop("choices", {}) | hints,
        **shared | details,
    )


def problem(
    name: str,
    definition: Callable[..., Any],
    *apis: Spelling,
    shape: Callable[..., Shape],
    **details: Any,
) -> Op:
    """`shape` gives the shape of one result from those of one problem's operands."""
    return _declare(name, lambda options: definition, _apis(apis), shape, **details)


class Invariant(NamedTuple):
    text: str  # what the call makes of the results
    truth: Callable[..., Any]  # of one problem's operands and options
    sides: str


def decomposition(
    name: str,
    calls: Sequence[Spelling],
    invariants: Mapping[str, Invariant],
    *,
    sides: Callable[..., Sides],
    **details: Any,
) -> Op:
    """Each call unpacks its results, and the option `invariant` says what is then made of them.

    `sides` checks the shapes of one problem's operands, and names the sides of the invariants.
    """

    def shape(*shapes: Shape, invariant: str, **options: Any) -> Shape:
        return shape_of(invariants[invariant].sides, sides(*shapes, **options))

    given = inspect.signature(sides)
    added = inspect.Parameter("invariant", inspect.Parameter.KEYWORD_ONLY)
    shape.__signature__ = given.replace(parameters=[*given.parameters.values(), added])  # type: ignore[attr-defined]

    *others, (_, last) = invariants.items()
    choice = "".join(f'({x.text}) if invariant == "{key}" else ' for key, x in others)
    return _declare(
        name,
        lambda options: invariants[options["invariant"]].truth,
        [replace(x, template=f"{x.template}; {choice}({last.text})") for x in _apis(calls)],
        shape,
        choices={"invariant": tuple(invariants), **details.pop("choices", {})},
        result_dtype=ResultDtype.UNRULED,
        **details,
    )


def the_matrix(text: str, sides: str = "nn") -> Invariant:
    return Invariant(text, lambda a, *others: a, sides)


def _largest(text: str, value: float) -> Invariant:
    """The greatest magnitude in each matrix that `text` gives, plus `value`.

    With 0, the matrix has to hold exact zeros. With 1, it may hold what rounding leaves of 1.
    """
    largest = f"abs({text}).max((-2, -1), initial=0)"
    return Invariant(f"{value} + {largest}" if value else largest, lambda *operands: value, "")


def zeros(text: str) -> Invariant:
    return _largest(text, 0)


def nearly_zeros(text: str) -> Invariant:
    return _largest(text, 1)


def orthonormal(columns: str, count: str = "shapes[0][-1]") -> Invariant:
    """There have to be so many columns: with any other number, the difference is large."""
    gram = f"{columns}.mT.conj() @ {columns}"
    excess = f"({columns}.shape[-1] - ({count}))"
    return nearly_zeros(f"abs({gram} - ns.eye({columns}.shape[-1], dtype=a.dtype)) + {excess}")


def one_square(a: Shape) -> Sides:
    return sides_of("nn", a)


def one_matrix(a: Shape) -> Sides:
    return sides_of("mn", a) | {"k": min(a)}


def has_no_batch(case: Case) -> bool:
    return all(len(x.shape) <= 2 for x in case.operands)


def choosing(option: str, *values: Any) -> dict[str, Any]:
    """The details of an API that stands for these values of an option. None is for its absence."""
    return {"implies": option, "takes": lambda case: case.options.get(option) in values}
