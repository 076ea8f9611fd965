"""How a library's sampler is seeded, called and summed up.

In a call, `b`, `c` and so on are the parameters in SciPy's order, beside `loc` and `scale`. Either
of those two may be left out if it is only passed by a keyword. `SIZE` is the shape of the draws.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from difffuzz.model.case import Case
from difffuzz.model.dtypes import FLOATS, FULL_FLOATS, cast
from difffuzz.ops.api import Api

PLACEMENTS = ("loc", "scale")
_SIZE = "(count, *shapes[0][:-1])"
# A NaN among the draws makes every share NaN.
_SHARES = "ns.where((x != x).any(0), ns.nan, (x <= a).sum(0) / count)"
# torch.distributions takes no generator, so the global one is put back afterwards.
_SEEDED = {"torch": "with torch.random.fork_rng():\n    torch.manual_seed(seed)\n    "}
GENERATOR = "numpy.random.default_rng(seed)"
# SciPy makes the older RandomState from a number.
STATE = f"random_state=seed if seed % 2 else {GENERATOR}"

Limit = Callable[..., Any]  # of the parameters' values, without `loc` and `scale`


class Sampler(NamedTuple):
    path: str
    call: str  # it gives the draws, along the first axis
    dtypes: tuple[str, ...] = FLOATS
    where: Limit | None = None
    takes_batches: bool = True

    @property
    def is_batched(self) -> bool:
        return self.takes_batches and ".item()" not in self.call

    def has(self, placement: str) -> bool:
        return bool(re.search(rf"\b{placement}\b(?!=)", self.call))

    def needs(self, placement: str) -> bool:
        return bool(
            re.search(
                rf"\b{placement}\b(?!=)", re.sub(rf"{placement}={placement}[,)]", "", self.call)
            )
        )

    def takes(self, case: Case) -> bool:
        parameters = [cast(x.values, "float64") for x in case.operands[1 : case.positional]]
        return (
            case.dtype in self.dtypes
            and (self.is_batched or len(case.operands[0].shape) == 1)
            and all(x in case.array_options for x in PLACEMENTS if self.needs(x))
            and (self.where is None or bool(self.where(*parameters).all()))
        )

    def api(self) -> Api:
        library, call = self.path.partition(".")[0], self.call.replace("SIZE", _SIZE)
        template = f"{_SEEDED.get(library, '')}x = ({call})[..., None]\n{_SHARES}"
        needs = ("scipy.stats",) * (library == "scipy")
        return Api(self.path, template=template, takes=self.takes, needs=needs)


def _with(call: str, *more: str) -> tuple[str, str]:
    """A function's name, and its arguments with some more."""
    name, _, arguments = call.removesuffix(")").partition("(")
    return name, ", ".join(filter(None, [arguments, *more]))


def of_class(
    call: str, then: str = "", methods: str = "sample rsample", **rest: Any
) -> list[Sampler]:
    """Of `torch.distributions`."""
    path, made = f"torch.distributions.{_with(call)[0]}", f"torch.distributions.{call}"
    return [Sampler(f"{path}.{x}", f"{made}.{x}((count,)){then}", **rest) for x in methods.split()]


def in_torch(call: str, **rest: Any) -> list[Sampler]:
    return [Sampler(f"torch.{_with(call)[0]}", f"torch.{call}", **rest)]


def in_place(call: str, **rest: Any) -> list[Sampler]:
    return [Sampler(f"torch.Tensor.{_with(call)[0]}", f"a.new_empty(SIZE).{call}", **rest)]


def in_jax(call: str, then: str = "", dtype: str = "dtype=a.dtype", **rest: Any) -> list[Sampler]:
    name, arguments = _with(call, "shape=SIZE", dtype)
    path = f"jax.random.{name}"
    return [Sampler(path, f"{path}(jax.random.key(seed), {arguments}){then}", **rest)]


def in_numpy(call: str, then: str = "", **rest: Any) -> list[Sampler]:
    name, arguments = _with(call, "size=SIZE")
    called = f"{GENERATOR}.{name}({arguments}){then}"
    return [Sampler(f"numpy.random.Generator.{name}", called, **{"dtypes": FULL_FLOATS, **rest})]


def in_scipy(call: str, then: str = "", **rest: Any) -> list[Sampler]:
    """One of the older objects."""
    name, arguments = _with(call, "size=SIZE", STATE)
    path = f"scipy.stats.{name}.rvs"
    return [Sampler(path, f"{path}({arguments}){then}", ("float64",), **rest)]


def of_variable(name: str, made: str, **rest: Any) -> list[Sampler]:
    """One of SciPy's newer classes. Half of the seeds have it invert its CDF."""
    way = "method='inverse_transform' if seed % 2 else omitted"
    call = f"({made}).sample((count,), {way}, rng={GENERATOR})"
    return [Sampler(f"scipy.stats.{name}", call, ("float64",), **rest)]
