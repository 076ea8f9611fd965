"""The methods of SciPy's distributions that integrate, add up or search, for want of a formula."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from flint import arb

from difffuzz.judge.caveats import caveat, has_finite_truth
from difffuzz.model.case import Case
from difffuzz.model.dtypes import float_format
from difffuzz.model.verdict import Mismatch
from difffuzz.ops.op import Accuracy, Scale
from difffuzz.oracles.referee.conventions import Stage, convention
from difffuzz.oracles.referee.error_bounds import NORMWISE_EPS
from difffuzz.oracles.referee.expectation import Expectation

# `quad` aims at 1.5e-8, absolute or relative, and a result may combine several integrals.
TOLERANCE = 16 * 1.5e-8

_CDF = """gausshyper norminvgauss levy_stable studentized_range genhyperbolic geninvgauss
    nchypergeom_wallenius tukeylambda"""
_QUANTILE = f"""{_CDF} argus dpareto_lognorm exponnorm foldcauchy foldnorm irwinhall recipinvgauss
    rel_breitwigner vonmises vonmises_line"""
_MOMENTS = """exponpow exponweib genexpon genhalflogistic gompertz halfgennorm johnsonsb ksone kstwo
    kstwobign powerlognorm powernorm recipinvgauss vonmises vonmises_line wrapcauchy alpha kappa3
    kappa4 studentized_range argus truncexpon nchypergeom_wallenius"""
_ENTROPY = """alpha argus betaprime burr burr12 crystalball dpareto_lognorm exponnorm exponpow
    exponweib fatiguelife foldcauchy foldnorm gausshyper genexpon genhyperbolic geninvgauss
    irwinhall jf_skew_t johnsonsb johnsonsu kappa3 kappa4 ksone kstwo kstwobign levy levy_l
    levy_stable mielke moyal ncf nct ncx2 norminvgauss pearson3 powerlognorm powernorm rdist
    recipinvgauss rel_breitwigner rice skewcauchy skewnorm studentized_range truncweibull_min
    betabinom betanbinom boltzmann logser nbinom nchypergeom_fisher nchypergeom_wallenius
    nhypergeom poisson poisson_binom skellam yulesimon zipf zipfian tukeylambda"""
_WITH_EVERY_MOMENT = """betaprime burr burr12 crystalball dpareto_lognorm dweibull erlang fisk gamma
    genextreme gengamma gennorm genpareto halflogistic invweibull irwinhall jf_skew_t loglaplace
    loguniform mielke norm powerlaw rdist reciprocal rice trapezoid truncnorm truncpareto
    weibull_max weibull_min"""
_BY_METHOD = {
    **dict.fromkeys(("pdf", "logpdf"), "kstwo levy_stable studentized_range tukeylambda"),
    **dict.fromkeys(("pmf", "logpmf"), "nchypergeom_wallenius"),
    **dict.fromkeys(("cdf", "sf", "logcdf", "logsf"), _CDF),
    **dict.fromkeys(("ppf", "isf", "interval", "median"), _QUANTILE),
    **dict.fromkeys(("mean", "var", "std", "stats"), _MOMENTS),
    "entropy": _ENTROPY,
}
# Of the newer classes, what is made from another has few formulas of its own.
_DERIVED = ("make_distribution", "truncate", "order_statistic", "abs", "exp", "log", "Mixture")


def _is_numerical(path: str, case: Case) -> bool:
    if not path.startswith("scipy.stats.") or "quantity" not in case.options:
        return False
    name, _, method = path.removeprefix("scipy.stats.").partition(".")
    if name in _DERIVED or method.startswith("__"):
        return case.options["quantity"] not in ("pdf", "logpdf", "low", "high")
    if case.options.get("method", "formula") != "formula":
        return True
    if name[0].isupper():  # these have formulas for the first two moments at most
        return method in ("skewness", "kurtosis", "moment", "logentropy")
    if method == "moment":
        return name not in _WITH_EVERY_MOMENT.split()
    return name in _BY_METHOD.get(method, "").split()


@convention(
    "found numerically",
    "Where a distribution has no formula, SciPy integrates or searches, to about 1e-8.",
    "https://docs.scipy.org/doc/scipy/reference/generated/scipy.stats.rv_continuous.html",
    Stage.FORMULA,
    libraries=("scipy",),
)
def _found_numerically(expectation: Expectation) -> Iterator[Expectation]:
    element = expectation.element
    if _is_numerical(expectation.api.path, expectation.case) and element.truth.is_finite:
        allowed = abs(element.truth.value).max(arb(1)) * TOLERANCE
        scale = Scale(allowed / (NORMWISE_EPS * float_format("float64").eps), arb(0))
        scaled = replace(element, scale_formula=lambda *_: scale)
        yield replace(expectation, element=scaled, accuracy=Accuracy.NORMWISE)


@caveat(
    "integral in doubt",
    "With no formula for a moment, SciPy integrates, and `quad` warns if that does not converge.",
    link="https://docs.scipy.org/doc/scipy/reference/generated/scipy.integrate.IntegrationWarning.html",
    libraries=("scipy",),
)
def _integral_in_doubt(mismatch: Mismatch, case: Callable[[], Case]) -> bool:
    key = mismatch.key
    if not (
        key.check == "value" and key.api.startswith("scipy.stats.") and key.api.endswith(".moment")
    ):
        return False
    is_doubtful = mismatch.severity == "precision" or not has_finite_truth(mismatch)
    is_high = case().options.get("order") not in range(5)
    return is_doubtful and is_high and _is_numerical(key.api, case())


CONVENTIONS = [_found_numerically]
CAVEATS = [_integral_in_doubt]
