"""The statistics that SciPy's distributions work out from others, as `rv_continuous` describes."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from flint import arb

from difffuzz.catalogue.distributions.declare import DECLARED
from difffuzz.catalogue.distributions.formulas import ORDERS
from difffuzz.catalogue.distributions.law import Law, law_of
from difffuzz.exact.number import Ball, Number
from difffuzz.libraries.scipy.numerical import TOLERANCE
from difffuzz.model.dtypes import float_format
from difffuzz.ops.op import Accuracy, Scale
from difffuzz.oracles.referee.conventions import Stage, convention
from difffuzz.oracles.referee.error_bounds import NORMWISE_EPS
from difffuzz.oracles.referee.expectation import Expectation

_DOCS = "https://docs.scipy.org/doc/scipy/reference/generated/scipy.stats.rv_continuous.html"
_FUNCTION_EPS = 256
_MOST_CANCELLED = 2.0**-14  # a statistic that is further off is a finding all the same

_FROM_RAW_MOMENTS = """argus betaprime boltzmann bradford burr burr12 chi crystalball
    dpareto_lognorm dweibull exponpow exponweib fisk foldnorm gausshyper genexpon genextreme
    gengamma genhalflogistic genhyperbolic geninvgauss gompertz halfgennorm invweibull jf_skew_t
    johnsonsb kappa3 kappa4 ksone kstwobign loglaplace logser loguniform mielke nakagami
    nchypergeom_fisher nchypergeom_wallenius nct nhypergeom poisson_binom powerlognorm powernorm
    reciprocal rice trapezoid truncexpon truncpareto truncweibull_min weibull_max zipf zipfian"""
# Their quantile of 1/2 is a difference, or the logarithm of a number near 1.
_FROM_A_QUANTILE = "anglit cosine hypsecant jf_skew_t rdist semicircular skewcauchy tukeylambda"


def _asks(expectation: Expectation, names: str, quantities: tuple[str, ...]) -> bool:
    case = expectation.case
    is_listed = case.op in (f"{name}_summary" for name in names.split())
    return is_listed and case.options["quantity"] in quantities


def _within(expectation: Expectation, allowed: Callable[[Law, Ball], Ball]) -> Expectation:
    """`allowed` gives the error from the standard form and `scale`."""
    declared = DECLARED[expectation.case.op.removesuffix("_summary")]
    is_scaled = "scale" in expectation.case.array_options

    def scale(*numbers: Number) -> Scale:
        law = law_of(declared, [x.value for x in numbers[: len(declared.parameters)]])
        error = allowed(law, numbers[-1].value if is_scaled else arb(1))
        return Scale(error / (NORMWISE_EPS * float_format("float64").eps), arb(0))

    element = replace(expectation.element, scale_formula=scale)
    return replace(expectation, element=element, accuracy=Accuracy.NORMWISE)


@convention(
    "moments about zero",
    "Variance, skew and kurtosis may come from a distribution's moments about zero, which cancel.",
    _DOCS,
    Stage.FORMULA,
    libraries=("scipy",),
)
def _moments_about_zero(expectation: Expectation) -> Iterator[Expectation]:
    if not _asks(expectation, _FROM_RAW_MOMENTS, ("var", "std", "skew", "kurtosis")):
        return
    quantity = str(expectation.case.options["quantity"])
    order = ORDERS[quantity]
    is_integrated = expectation.accuracy is Accuracy.NORMWISE  # by "found numerically"

    def allowed(law: Law, scale: Ball) -> Ball:
        var = law.summary("var")
        terms = abs(law.moment(order)).max(law.moment(2) ** (order / 2))
        rounded = 2**order * terms * _FUNCTION_EPS * float_format("float64").eps
        lost = (terms.max(1) * TOLERANCE if is_integrated else rounded) / var ** (order / 2)
        unit = {"var": var * scale * scale, "std": var.sqrt() * scale}.get(quantity, 1)
        return lost.min(_MOST_CANCELLED) * unit

    if expectation.element.truth.is_finite:
        yield _within(expectation, allowed)


@convention(
    "median as a quantile",
    "A distribution's median is its `ppf` of 1/2, and that probability may be rounded on the way.",
    _DOCS,
    Stage.FORMULA,
    libraries=("scipy",),
)
def _median_as_a_quantile(expectation: Expectation) -> Iterator[Expectation]:
    def allowed(law: Law, scale: Ball) -> Ball:
        return 4 * float_format("float64").eps * scale / law.density(law.summary("median"))

    if _asks(expectation, _FROM_A_QUANTILE, ("median",)) and expectation.element.truth.is_finite:
        yield _within(expectation, allowed)


CONVENTIONS = [_moments_about_zero, _median_as_a_quantile]
