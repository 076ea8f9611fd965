"""The methods of the distributions in `scipy.stats`, such as `scipy.stats.gamma.logcdf`."""

from collections.abc import Callable, Iterator

from difffuzz.catalogue.distributions.distribution import Distribution
from difffuzz.model.case import OPERAND_NAMES, Case
from difffuzz.ops.api import Api


def method(path: str, template: str, quantities: str, takes: Callable[[Case], bool]) -> Api:
    """The API for these quantities, which are words with spaces between."""
    wanted = tuple(quantities.split())
    return Api(
        path,
        template=template,
        options={"quantity": None},
        takes=lambda case: case.options["quantity"] in wanted and takes(case),
        functions=wanted,
    )


def in_float64(case: Case) -> bool:
    """Given float32, SciPy takes some steps in that, and then returns float64."""
    return all(x.dtype == "float64" for x in case.operands)


def arguments(declared: Distribution, *, with_point: bool) -> str:
    operands = OPERAND_NAMES[: len(declared.parameters) + with_point]
    return ", ".join([*operands, *(f"{name}={name}" for name in declared.placements)])


def of_a_point(declared: Distribution, name: str) -> Iterator[Api]:
    given = arguments(declared, with_point=True)
    for quantity in ("pdf", "logpdf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf"):
        called = quantity.replace("pdf", "pmf") if declared.is_discrete else quantity
        path = f"scipy.stats.{name}.{called}"
        yield method(path, f"{path}({given})", quantity, in_float64)
    path = f"scipy.stats.{name}.interval"
    call = f"{path}({given})[1 if quantity == 'interval_high' else 0]"
    yield method(path, call, "interval_low interval_high", in_float64)


def of_parameters(declared: Distribution, name: str) -> Iterator[Api]:
    given, prefix = arguments(declared, with_point=False), f"scipy.stats.{name}"
    for quantity in ("mean", "var", "std", "median", "entropy"):
        yield method(f"{prefix}.{quantity}", f"{prefix}.{quantity}({given})", quantity, in_float64)
    yield method(f"{prefix}.moment", f"{prefix}.moment(order, {given})", "moment", in_float64)
    call = f"{prefix}.support({given})[1 if quantity == 'high' else 0]"
    yield method(f"{prefix}.support", call, "low high", in_float64)
    call = f"{prefix}.stats({given}, moments=moments)"
    call = f"{call} if moments == quantity[0] else {call}[(moments or 'mv').index(quantity[0])]"
    yield method(f"{prefix}.stats", call, "mean var skew kurtosis", in_float64)
