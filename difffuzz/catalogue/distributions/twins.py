"""The methods of a distribution in `jax.scipy.stats` and in `torch.distributions`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from difffuzz.catalogue.distributions import formulas
from difffuzz.catalogue.distributions.distribution import Distribution
from difffuzz.catalogue.distributions.scipy_methods import method
from difffuzz.exact.number import Number, Unspecified
from difffuzz.model.case import OPERAND_NAMES, Case
from difffuzz.model.dtypes import float_format
from difffuzz.ops.api import Api

_TORCH_QUANTITIES = {
    "log_prob": "logpdf",
    "cdf": "cdf",
    "icdf": "ppf",
    "log_cdf": "logcdf",
    "log_survival_function": "logsf",
    "mean": "mean",
    "variance": "var",
    "stddev": "std",
    "mode": "mode",
    "entropy": "entropy",
    "perplexity": "perplexity",
}
_CALLED = ("entropy", "perplexity")  # torch's other summaries are properties


@dataclass(frozen=True)
class InJax:
    methods: str
    unplaced: str = ""  # those of them that have no `loc` or `scale`

    @property
    def quantities(self) -> list[str]:
        return self.methods.replace("pmf", "pdf").split()

    def apis(self, declared: Distribution, has_point: bool) -> Iterator[Api]:
        for name, quantity in zip(self.methods.split(), self.quantities, strict=True):
            if (quantity in formulas.OF_A_POINT) == has_point:
                placing = () if name in self.unplaced.split() else declared.placements
                operands = OPERAND_NAMES[: len(declared.parameters) + has_point]
                path = f"jax.scipy.stats.{declared.name}.{name}"
                call = f"{path}({', '.join([*operands, *(f'{x}={x}' for x in placing)])})"
                api = method(path, call, quantity, partial(is_allowed, declared, has_point))
                yield _within_its_domain(api, quantity, declared)


@dataclass(frozen=True)
class InTorch:
    """`call` makes it, as in "Gamma({a}, 1 / scale)". With `{chance}` it has probs and logits."""

    call: str
    methods: str  # beside `log_prob`
    has_moments: bool = True  # and so `mean`, `variance` and `stddev`
    only_float32: str = ""  # methods that raise for any other dtype
    variance: str = "var"  # the quantity that it means by that

    @property
    def name(self) -> str:
        return self.call.partition("(")[0]

    @property
    def placements(self) -> list[str]:
        return [name for name in ("loc", "scale") if name in self.call]

    @property
    def has_logits(self) -> bool:
        return "{chance}" in self.call

    @property
    def quantities(self) -> dict[str, str]:
        """By method."""
        names = ["log_prob", *self.methods.split()]
        names += ["mean", "variance", "stddev"] * self.has_moments
        names += ["perplexity"] * ("entropy" in names)
        meant = {**_TORCH_QUANTITIES, "variance": self.variance}
        return {name: meant[name] for name in names}

    def apis(self, declared: Distribution, has_point: bool) -> Iterator[Api]:
        operands = dict(zip(declared.parameters, OPERAND_NAMES[has_point:], strict=False))
        last = OPERAND_NAMES[len(operands) + has_point - 1]
        chance = f"probs=omitted if logits else {last}, logits={last} if logits else omitted"
        made = f"torch.distributions.{self.call.format(chance=chance, **operands)}"
        for name, quantity in self.quantities.items():
            if (quantity in formulas.OF_A_POINT) == has_point:
                call = f"{made}.{name}{'(a)' if has_point else '()' * (name in _CALLED)}"
                path = f"torch.distributions.{self.name}.{name}"
                api = method(path, call, quantity, partial(self._takes, declared, name))
                if quantity in formulas.TAILS:
                    api = replace(api, domain=partial(_is_in_support, declared, self.placements))
                yield _within_its_domain(api, quantity, declared)

    def _takes(self, declared: Distribution, name: str, case: Case) -> bool:
        has_point = self.quantities[name] in formulas.OF_A_POINT
        if set(case.array_options) != set(self.placements):
            return False
        if name in self.only_float32.split() and case.dtype != "float32":
            return False
        if self.name == "Binomial" and name in _CALLED and np.ptp(case.operands[0].values):
            return False  # its entropy is only for one count of trials
        if "logits" in case.options:
            return is_allowed(declared, has_point, case, but_the_last=True)
        if self.has_logits:
            # `clamp_probs` keeps a probability this far from 0 and 1, as its docs say.
            chance, eps = case.operands[case.positional - 1], float_format(case.dtype).eps
            if not np.all((chance.values >= eps) & (chance.values <= 1 - eps)):
                return False
        return is_allowed(declared, has_point, case)


def _is_in_support(declared: Distribution, given: list[str], x: float, *numbers: float) -> bool:
    """Outside it torch raises, if it checks at all."""
    if not callable(declared.support):  # then it does check
        return True
    try:
        placed = formulas.placed(declared, [*map(Number.of, numbers)], given, logits=False)
    except Unspecified:
        return False
    return (
        placed is not None
        and placed.law.low <= placed.standardised(Number.of(x)) <= placed.law.high
    )


def is_allowed(
    declared: Distribution, has_point: bool, case: Case, *, but_the_last: bool = False
) -> bool:
    """Only SciPy promises NaN for a parameter outside its domain."""
    arrays, by_name = case.as_arguments([x.values for x in case.operands])
    parameters = list(arrays[has_point:])
    if but_the_last:
        parameters[-1] = np.where(np.isnan(parameters[-1]), np.nan, 0.5)
    sets = zip(*(x.ravel().tolist() for x in np.broadcast_arrays(*parameters)), strict=True)
    is_of_one_dtype = len({x.dtype for x in case.operands}) == 1
    is_scaled = bool(np.all(by_name.get("scale", 1) > 0))
    return is_of_one_dtype and is_scaled and all(map(declared.allows, sets))


def _within_its_domain(api: Api, quantity: str, declared: Distribution) -> Api:
    """The least point with a CDF of 0 or more is a matter of convention, if it is discrete."""
    if quantity not in formulas.QUANTILES:
        return api
    return replace(api, domain=lambda q, *_: 0 < q <= 1 or (q == 0 and not declared.is_discrete))
