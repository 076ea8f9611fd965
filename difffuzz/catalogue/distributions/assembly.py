"""From a distribution, and the questions that its libraries answer, to an op."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from inspect import Parameter, Signature
from typing import Any

import numpy as np
from hypothesis import strategies as st

from difffuzz.catalogue.distributions import draws, formulas
from difffuzz.catalogue.distributions.distribution import Distribution
from difffuzz.exact.deadline import with_deadline
from difffuzz.exact.number import Number
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.scope import Scope
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array
from difffuzz.model.options import Option
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import ArrayOption, Gathered, broadcast, need
from difffuzz.ops.op import Accuracy, Op, ResultDtype

FAMILY = "distribution"
Choices = Mapping[str, Sequence[Option | None]]  # None is for leaving the option out
# Of the points, and how many sets of parameters they have. JAX compiles each, so they are few.
_SHAPES = (((5,), 1), ((3, 2), 2), ((5,), 1), ((3, 2), 2), ((), 1))


@dataclass(frozen=True, eq=False)
class Questions:
    """The values of the option `quantity`, and the other options that go with each."""

    quantities: tuple[str, ...]
    has_point: bool
    options: Callable[[str], Choices] = lambda quantity: {}
    has_second_point: bool = False  # `y`, for the probability of an interval

    @cached_property
    def choices(self) -> dict[str, tuple[Option, ...]]:
        found: dict[str, dict[Any, None]] = {"quantity": dict.fromkeys(self.quantities)}
        for name, values in (x for each in self.quantities for x in self.options(each).items()):
            found.setdefault(name, {}).update(dict.fromkeys(x for x in values if x is not None))
        return {name: tuple(values) for name, values in found.items()}

    @cached_property
    def signature(self) -> Signature:
        quantity, *others = (Parameter(x, Parameter.KEYWORD_ONLY) for x in self.choices)
        return Signature([_OPERANDS, quantity, *(x.replace(default=None) for x in others)])

    def admit(self, case: Case) -> bool:
        given = dict(case.options)
        allowed = self.options(quantity := str(given.pop("quantity")))
        fits = all(given.get(x) in allowed.get(x, ()) for x in {*allowed, *given})
        points = 1 + ("y" in case.array_options)
        return fits and case.target == "new" and points in _points_of(quantity, given.get("method"))


_OPERANDS = Parameter("operands", Parameter.VAR_POSITIONAL)
_ARRAY_OPTIONS = {
    name: Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=ArrayOption)
    for name in ("y", "loc", "scale")
}


class Later(Sequence[Api]):
    """Thousands of APIs would slow every start, so they are made when first wanted."""

    def __init__(self, make: Callable[[], Iterable[Api]]) -> None:
        self._make = make

    @cached_property
    def _apis(self) -> list[Api]:
        return list(self._make())

    def __getitem__(self, place: Any) -> Any:
        return self._apis[place]

    def __len__(self) -> int:
        return len(self._apis)


class UnivariateOp(Op):
    """Its options depend on each other, so none is drawn apart from the rest."""

    def draw_plain(self, draw: st.DrawFn, scope: Scope) -> Case:
        return Case.of(self.name, *self.arguments(draw, scope))


def op_of(
    declared: Distribution,
    questions: Questions,
    apis: Callable[[], Iterable[Api]],
    dtypes: tuple[str, ...] = ("float64",),
    favoured: Sequence[str] | None = None,
) -> Op:
    """`favoured` are those of `loc` and `scale` that some API needs, and so are mostly given."""
    count = len(declared.parameters) + questions.has_point
    optional = ("y",) * questions.has_second_point + declared.placements
    value = formulas.point_value if questions.has_point else formulas.summary_value
    guarded = with_deadline(partial(value, declared))

    def gather(*operands: Array, **arrays: Array) -> Gathered:
        given = tuple(name for name in optional if name in arrays)
        need(len(operands) == count, "it has another number of parameters")
        need(operands or given, "there is no array")
        gathered = broadcast(*operands, *(arrays[name] for name in given))
        return gathered._replace(given=lambda at: (given,))

    def formula(given: tuple[str, ...], *numbers: Number, **options: Option) -> Any:
        return guarded(*numbers, given=given, **options)

    vars(gather)["__signature__"] = Signature([_OPERANDS, *(_ARRAY_OPTIONS[x] for x in optional)])
    vars(formula)["__signature__"] = questions.signature
    return UnivariateOp(
        f"{declared.name}_{'distribution' if questions.has_point else 'summary'}",
        FAMILY,
        drawing(partial(_draw, declared, questions, favoured)),
        gather,
        formula,
        Accuracy.FUNCTION,
        Later(apis),
        dtypes,
        ResultDtype.UNRULED,
        questions.admit,
        choices=questions.choices,
        is_structured=True,
    )


def _draw(
    declared: Distribution, questions: Questions, favoured: Sequence[str] | None, d: Drawing
) -> Drawn:
    # Hypothesis favours the first of several choices, which would starve the last methods.
    rng = d.rng()
    if "float64" in d.scope.dtypes and rng.random() < 0.5:
        d.dtype = "float64"
    quantity = draws.choose(rng, d.scope.among(questions.quantities))
    drawn = {name: draws.choose(rng, x) for name, x in questions.options(quantity).items()}
    options = {"quantity": quantity, **{name: x for name, x in drawn.items() if x is not None}}

    placing: Sequence[str] = draws.choose(rng, ("", "", "loc scale", "loc scale", "scale", "loc"))
    placing = favoured if favoured is not None and rng.random() < 0.5 else placing
    given = [name for name in declared.placements if name in placing]
    if not (given or declared.parameters or questions.has_point):
        given = list(declared.placements)

    shape, sets = draws.choose(rng, _SHAPES if questions.has_point else (((), 3), ((), 1)))
    sets = 1 if declared.is_single else sets
    batch = draws.Batch(
        d, rng, declared, given, sets, is_tame=d.scope.is_ordinary or "method" in options
    )
    parameters, arrays = batch.operands(as_logits="logits" in options)
    if not questions.has_point:
        return parameters, {**options, **arrays}
    if quantity in formulas.QUANTILES:
        points = batch.probabilities(shape)
        if quantity.startswith("interval"):
            points = np.where(
                (points > 0) & (points < formulas.LEAST_CONFIDENCE), 1 - points, points
            )
    elif quantity in formulas.LOG_QUANTILES:
        with np.errstate(all="ignore"):
            points = np.log(batch.probabilities(shape))
    elif (
        questions.has_second_point
        and draws.choose(rng, _points_of(quantity, options.get("method"))) == 2
    ):
        points, ends = batch.intervals(shape)
        arrays["y"] = d.holding(ends)
    else:
        points = batch.points(shape)
    return [d.holding(points), *parameters], {**options, **arrays}


def _points_of(quantity: str, method: Option | None) -> tuple[int, ...]:
    """How many it can have. Of SciPy's methods, some are for an interval and some for a tail."""
    if method in ("subtraction", "addition"):
        return (2,)
    for_both = (None, "logexp", "quadrature") if quantity.endswith("cdf") else (None,)
    return (1, 2) if quantity in formulas.TAILS and method in for_both else (1,)
