"""Declaring a univariate distribution. This is a whole file:

    OPS = [
        *continuous(
            "lomax",                                # its name in scipy.stats
            {"c": POSITIVE},                        # its parameters, in SciPy's order
            (0, inf),                               # its support, or a function that gives it
            logpdf=lambda x, c: log(c) - (c + 1) * x.log1p(),
            sf=lambda x, c: (1 + x) ** -c,
            moments_below=lambda c: c,
        ),
        *discrete("geom", {"p": between(0, 1)}, (1, inf), pmf=lambda k, p: (1 - p) ** (k - 1) * p),
    ]

That makes two ops of each, `lomax_distribution` for the functions of a point and `lomax_summary`
for those of the parameters alone, with an API for each method that SciPy has.

Write the standard form: `loc`, `scale`, NaN, infinities, points outside the support and parameters
outside their domains are seen to. Each function gets balls (python-flint's `arb`), and may return
a ball or a Python number. `balls.py` has helpers, and `parameters.py` the domains. A domain must be
all that SciPy allows, as NaN is expected outside it. Mind that `1 / 3` and `math.pi` are not exact,
that `x**2` is NaN for a ball around 0, and that `if` on a ball is false when in doubt. A function
may raise `Unspecified` where the docs promise nothing.

Only the density is needed. The rest is derived from it, at several milliseconds for each number, so
declare what is short, and a CDF above all.

    pdf or logpdf      of a point in the support, and the parameters; pmf or logpmf if discrete
    cdf, sf            likewise. One gives the other, but only its own far tail is quick
    ppf, isf           of a probability strictly between 0 and 1, and the parameters
    moment             of an order, which is an int, and the parameters. It gives those below
    mean, var, skew, kurtosis (the excess), entropy, median, mode
                       of the parameters, or a constant. An estimate cannot show that one is exactly
                       0, so declare those of a symmetric distribution
    moments_below      the order from which no moment exists. There inf and NaN are both right
    kinks              the points inside the support at which the density is not smooth
    closed             true if the docs give the density at the very edges. Else only 0 is judged
    where              what else the parameters must meet, as in `lambda a, b: a < b`
    draw               from NumPy's generator to all parameters, if `where` is seldom met by chance
    lacks              methods that are to have no API, as in "entropy moment"
    scipy              its name there, if not the op's
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from math import inf
from typing import Any

from hypothesis import strategies as st

from difffuzz.catalogue.distributions import draws, formulas, scipy_methods
from difffuzz.catalogue.distributions.distribution import Distribution, Part
from difffuzz.catalogue.distributions.parameters import Parameter
from difffuzz.exact.deadline import with_deadline
from difffuzz.exact.number import Number
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.scope import Scope
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array
from difffuzz.model.options import Option
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import ArrayOption, Gather, Gathered, broadcast, need
from difffuzz.ops.op import Accuracy, Op, ResultDtype

FAMILY = "distribution"
DECLARED: dict[str, Distribution] = {}  # by name. The samplers are held to these
OF_A_POINT = (*formulas.DENSITIES, *formulas.TAILS, *formulas.QUANTILES)
SUMMARIES = (*formulas.ORDERS, "median", "entropy", "moment", "low", "high")
_MOMENTS = ("mv", "m", "v", "s", "k", "mvsk", "sk", "ms", "vk", "mvs")
_ORDERS = (1, 2, 3, 4, 5, 6, 0)


def continuous(
    name: str, parameters: Mapping[str, Parameter], support: Part = (-inf, inf), **parts: Any
) -> list[Op]:
    naming = {"scipy": parts.pop("scipy", name), "lacks": parts.pop("lacks", "")}
    return _ops(Distribution(name, parameters, support, **parts), **naming)


def discrete(
    name: str, parameters: Mapping[str, Parameter], support: Part, **parts: Any
) -> list[Op]:
    renamed = {key.replace("pmf", "pdf"): part for key, part in parts.items()}
    return continuous(name, parameters, support, is_discrete=True, **renamed)


class _Later(Sequence[Api]):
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


class _DrawnWhole(Op):
    """Its options depend on each other, so none is drawn apart from the rest."""

    def draw_plain(self, draw: st.DrawFn, scope: Scope) -> Case:
        return Case.of(self.name, *self.arguments(draw, scope))


def _ops(declared: Distribution, scipy: str, lacks: str) -> list[Op]:
    DECLARED[declared.name] = declared
    at_point = with_deadline(partial(formulas.point_value, declared))
    summarised = with_deadline(partial(formulas.summary_value, declared))

    def of_a_point(given: tuple[str, ...], *numbers: Number, quantity: str) -> Any:
        return at_point(*numbers, given=given, quantity=quantity)

    def summary(
        given: tuple[str, ...], *numbers: Number, quantity: str, order: int = 1, moments: str = "mv"
    ) -> Any:
        return summarised(*numbers, given=given, quantity=quantity, order=order)

    def apis(methods: Callable[[Distribution, str], Iterator[Api]]) -> _Later:
        return _Later(
            lambda: (
                x for x in methods(declared, scipy) if x.path.split(".")[-1] not in lacks.split()
            )
        )

    shared: dict[str, Any] = {
        "accuracy": Accuracy.FUNCTION,
        "dtypes": ("float64",),
        "result_dtype": ResultDtype.UNRULED,
        "is_structured": True,
    }
    return [
        Op(
            f"{declared.name}_distribution",
            FAMILY,
            drawing(partial(_draw_points, declared)),
            _gather(declared, len(declared.parameters) + 1),
            of_a_point,
            spellings=apis(scipy_methods.of_a_point),
            choices={"quantity": OF_A_POINT},
            requires=_has_no_target,
            **shared,
        ),
        _DrawnWhole(
            f"{declared.name}_summary",
            FAMILY,
            drawing(partial(_draw_parameters, declared)),
            _gather(declared, len(declared.parameters)),
            summary,
            spellings=apis(scipy_methods.of_parameters),
            choices={"quantity": SUMMARIES, "moments": _MOMENTS},
            requires=_has_only_its_options,
            **shared,
        ),
    ]


def _gather(declared: Distribution, count: int) -> Gather:
    def gather(*operands: Array, loc: ArrayOption = None, scale: ArrayOption = None) -> Gathered:
        given = {name: x for name, x in (("loc", loc), ("scale", scale)) if x is not None}
        need(len(operands) == count, "it has another number of parameters")
        need(given.keys() <= set(declared.placements), "it has no scale")
        need(operands or given, "there is no array")
        return broadcast(*operands, *given.values())._replace(given=lambda at: (tuple(given),))

    return gather


def _has_no_target(case: Case) -> bool:
    """No distribution has `out=`."""
    return case.target == "new"


def _has_only_its_options(case: Case) -> bool:
    options = case.options
    is_moment = options["quantity"] == "moment"
    is_ordered = ("order" in options) == is_moment and options.get("order", 1) in _ORDERS
    return is_ordered and _has_no_target(case)


def _given(d: Drawing, declared: Distribution) -> list[str]:
    given = d.pick("", "loc scale", "loc scale", "scale", "loc", "")
    return [name for name in declared.placements if name in given]


def _draw_points(declared: Distribution, d: Drawing) -> Drawn:
    quantity, (shape, sets) = (
        d.pick(*OF_A_POINT),
        d.pick(((5,), 1), ((3, 2), 2), ((5,), 1), ((), 1)),
    )
    batch = draws.Batch(d, declared, _given(d, declared), sets)
    points = batch.probabilities(shape) if quantity in formulas.QUANTILES else batch.points(shape)
    parameters, placing = batch.operands()
    return [d.holding(points), *parameters], {"quantity": quantity, **placing}


def _draw_parameters(declared: Distribution, d: Drawing) -> Drawn:
    quantity = d.pick(*SUMMARIES)
    options: dict[str, Option] = {"quantity": quantity}
    if quantity == "moment":
        options["order"] = d.pick(*_ORDERS)
    elif quantity in ("skew", "kurtosis") or (quantity in ("mean", "var") and d.sometimes()):
        options["moments"] = d.pick(*(x for x in _MOMENTS if quantity[0] in x))
    given = _given(d, declared) or ([] if declared.parameters else declared.placements)
    parameters, placing = draws.Batch(d, declared, given, d.pick(3, 1)).operands()
    return parameters, {**options, **placing}
