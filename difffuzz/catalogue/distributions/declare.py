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
    body               a rough centre and width for `Law.body`, if the density is too slow to search
    closed             true if the docs give the density at the very edges. Else 0 is right too
    where              what else the parameters must meet, as in `lambda a, b: a < b`
    draw               from NumPy's generator to all parameters, if `where` is seldom met by chance
    lacks              methods that are to have no API, as in "entropy moment"
    scipy              its name there, if not the op's; None if it has none
    placements         those of "loc" and "scale" that it has, if not SciPy's usual ones
    jax, torch         its twins in those libraries, as `twins.py` describes them
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

from difffuzz.catalogue.distributions import formulas, scipy_methods
from difffuzz.catalogue.distributions.assembly import Choices, Questions, op_of
from difffuzz.catalogue.distributions.distribution import Distribution, Part
from difffuzz.catalogue.distributions.parameters import Parameter
from difffuzz.catalogue.distributions.twins import InJax, InTorch
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op

_MOMENTS = ("mv", "m", "v", "s", "k", "mvsk", "sk", "ms", "vk", "mvs")
DECLARED: dict[str, Distribution] = {}  # by name. The samplers are held to these
IN_SCIPY: dict[str, str | None] = {}  # by name, the one that it has there
# Those that a torch class has, by its name.
IN_TORCH: dict[str, tuple[Distribution, InTorch]] = {}


def _summary_options(quantity: str) -> Choices:
    if quantity == "moment":
        return {"order": (1, 2, 3, 4, 5, 6, 0)}
    asking = tuple(x for x in _MOMENTS if quantity[0] in x)
    if quantity in ("mean", "var"):
        return {"moments": (None,) * 2 * len(asking) + asking}
    return {"moments": asking} if quantity in ("skew", "kurtosis") else {}


_OF_A_POINT = Questions((*formulas.DENSITIES, *formulas.TAILS, *formulas.QUANTILES), True)
_SUMMARIES = Questions(
    (*formulas.ORDERS, "median", "entropy", "moment", "low", "high"), False, _summary_options
)


def continuous(
    name: str,
    parameters: Mapping[str, Parameter],
    support: Part = (-inf, inf),
    *,
    lacks: str = "",
    jax: InJax | None = None,
    torch: InTorch | None = None,
    **parts: Any,
) -> list[Op]:
    scipy = IN_SCIPY[name] = parts.pop("scipy", name)
    declared = DECLARED[name] = Distribution(name, parameters, support, **parts)
    if torch:
        IN_TORCH[torch.name] = declared, torch

    def apis(has_point: bool) -> Iterator[Api]:
        for twin in (torch, jax):
            yield from twin.apis(declared, has_point) if twin else ()
        methods = scipy_methods.of_a_point if has_point else scipy_methods.of_parameters
        in_scipy = methods(declared, scipy) if scipy else ()
        yield from (x for x in in_scipy if x.path.rpartition(".")[2] not in lacks.split())

    dtypes = ("float32", "float64") if torch or jax else ("float64",)
    both = (_with_torch(x, torch, bool(scipy)) if torch else x for x in (_OF_A_POINT, _SUMMARIES))
    return [
        op_of(declared, x, partial(apis, x.has_point), dtypes, torch.placements if torch else None)
        for x in both
        if x.quantities
    ]


def discrete(
    name: str, parameters: Mapping[str, Parameter], support: Part, **parts: Any
) -> list[Op]:
    renamed = {"placements": ("loc",), **{key.replace("pmf", "pdf"): x for key, x in parts.items()}}
    return continuous(name, parameters, support, is_discrete=True, **renamed)


def _with_torch(questions: Questions, torch: InTorch, is_in_scipy: bool) -> Questions:
    own = [
        x for x in torch.quantities.values() if (x in formulas.OF_A_POINT) == questions.has_point
    ]

    def options(quantity: str) -> Choices:
        logits = {"logits": (None, None, True)} if torch.has_logits and quantity in own else {}
        return {**(questions.options(quantity) if is_in_scipy else {}), **logits}

    # Those that both have are drawn twice as often.
    return replace(
        questions, quantities=(*questions.quantities * is_in_scipy, *own), options=options
    )
