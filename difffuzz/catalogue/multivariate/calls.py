"""How the libraries spell the quantities of a distribution.

In these templates `{0}`, `{1}` and so on are the operands, as their parts have them: first the
parameters, and then the point, or the parameters of a second distribution.
"""

import re
from collections.abc import Callable
from math import inf
from typing import NamedTuple

from difffuzz.model.case import Case

TORCH = "torch.distributions"
_QUANTITIES = {
    **dict.fromkeys(("log_prob", "logpdf", "logpmf"), "log_density"),
    **dict.fromkeys(("pdf", "pmf"), "density"),
    **dict.fromkeys(("cov", "covariance_matrix"), "covariance"),
    "var": "variance",
    "precision_matrix": "precision",
}
_OF_A_POINT = ("log_density", "density", "cdf")
_PLACE = re.compile(r"\{(\d)\}")


class Batches(NamedTuple):
    """How many batch axes an API takes."""

    of_parameters: float = inf
    of_points: float = inf
    least: int = 0  # of the points
    squeezes: bool = False  # it drops each axis of length 1, or reads one in another way


ANY = Batches()
POINTS = Batches(0, squeezes=True)
ROWS = Batches(0, 1, squeezes=True)
SINGLE = Batches(0, 0, squeezes=True)


class Call(NamedTuple):
    path: str
    quantity: str
    template: str
    batches: Batches = ANY
    takes: Callable[[Case], bool] = lambda case: True


def _always(case: Case) -> bool:
    return True


def _count(arguments: str) -> int:
    return 1 + max(map(int, _PLACE.findall(arguments)))


def of_the_second(arguments: str) -> str:
    """The same arguments, from the operands after them."""
    count = _count(arguments)
    return _PLACE.sub(lambda match: f"{{{int(match[1]) + count}}}", arguments)


def in_torch(
    name: str,
    arguments: str,
    methods: str,
    *,
    point: str = "{x}",
    takes: Callable[[Case], bool] = _always,
) -> list[Call]:
    """Methods and properties of a class. `kl` stands for `kl_divergence` of two of them."""
    calls, path = [], f"{TORCH}.{name}"
    made = f"{path}({arguments}, validate_args=validate_args)"
    point = point.replace("{x}", f"{{{_count(arguments)}}}")
    for method in methods.split():
        quantity = _QUANTITIES.get(method, method)
        given = f"({point})" if quantity in _OF_A_POINT else "()" * (method in _CALLED)
        own, template = f"{path}.{method}", f"{made}.{method}{given}"
        if method == "kl":
            own = f"{TORCH}.kl_divergence"
            template = f"{own}({made}, {of_the_second(made)})"
        calls.append(Call(own, quantity, template, ANY, takes))
    return calls


_CALLED = ("entropy", "perplexity")


def in_scipy(
    name: str,
    arguments: str,
    methods: str,
    batches: Batches = POINTS,
    *,
    point: str = "{x}",
    takes: Callable[[Case], bool] = _always,
) -> list[Call]:
    """With the option `frozen`, the parameters are given first."""
    calls, path = [], f"scipy.stats.{name}"
    point = point.replace("{x}", f"{{{_count(arguments)}}}")
    for method in methods.split():
        quantity = _QUANTITIES.get(method, method)
        given = point if quantity in _OF_A_POINT else ""
        direct = f"{path}.{method}({', '.join(filter(None, [given, arguments]))})"
        template = f"{path}({arguments}).{method}({given}) if frozen else {direct}"
        calls.append(Call(f"{path}.{method}", quantity, template, batches, takes))
    return calls


def in_jax(
    name: str,
    arguments: str,
    methods: str,
    batches: Batches = ANY,
    *,
    takes: Callable[[Case], bool] = _always,
) -> list[Call]:
    paths = {f"jax.scipy.stats.{name}.{x}": _QUANTITIES[x] for x in methods.split()}
    return [Call(x, quantity, f"{x}({arguments})", batches, takes) for x, quantity in paths.items()]
