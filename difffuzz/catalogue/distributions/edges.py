"""A library may take the ends of a support to be outside it."""

from collections.abc import Iterator
from functools import partial

from difffuzz.catalogue.distributions.assembly import UnivariateOp
from difffuzz.oracles.referee.conventions import Stage, convention
from difffuzz.oracles.referee.expectation import Expectation
from difffuzz.registry import REGISTRY


@convention(
    "open support",
    "At an end of its support a density may be 0 as well as its limit, and a mode may be NaN.",
    "https://docs.scipy.org/doc/scipy/reference/generated/scipy.stats.rv_continuous.html",
    Stage.FORMULA,
)
def _open_support(expectation: Expectation) -> Iterator[Expectation]:
    case = expectation.case
    is_univariate = isinstance(REGISTRY.ops[case.op], UnivariateOp)
    if is_univariate and case.options["quantity"] in ("pdf", "logpdf", "mode"):
        yield expectation.with_formula(partial(expectation.element.formula, is_open=True))


CONVENTIONS = [_open_support]
