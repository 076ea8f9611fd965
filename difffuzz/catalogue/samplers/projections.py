"""Samplers of vectors, matrices and categories, by a number of each draw whose law is known."""

from collections.abc import Mapping
from typing import Any

from difffuzz.catalogue.samplers.calls import (
    GENERATOR,
    Sampler,
    in_jax,
    in_numpy,
    in_scipy,
    of_class,
)
from difffuzz.model.dtypes import FULL_FLOATS

_TORCH = "torch.distributions"
_SUM, _FIRST, _SECOND = ".sum(-1)", "[..., 0]", "[..., 1]"


def _times(factor: str, constants: object, rank: int = 1) -> str:
    return f"({factor})[..., {', '.join(['None'] * rank)}] * ns.asarray({constants}, dtype=a.dtype)"


# The numbers of each add up to 1. So the sum of a draw has the mean `loc` and the scale `scale`.
_MATRIX = [[2, -1], [-1, 1]]
_MEAN, _COVARIANCE = _times("loc", [2, -1]), _times("scale**2", _MATRIX, 2)
_NORMAL = f"{_MEAN}, {_COVARIANCE}"
_LOW_RANK = f"{_MEAN}, {_times('scale', [[1], [-0.5]], 2)}, {_times('scale**2', [0.25, 0.5])}"
_WISHART = f"ns.asarray({_MATRIX}, dtype=a.dtype)"
# Categories that are merged are one category, of a Dirichlet or a multinomial distribution.
_CONCENTRATIONS = "ns.stack([b, c / 4, c * 0.75], -1)"


def _chances(p: str) -> str:
    return f"ns.stack([(1 - {p}) / 4, {p}, (1 - {p}) * 0.75], -1)"


def _alone(*samplers: Sampler) -> list[Sampler]:
    """They take one set of parameters."""
    return [x._replace(takes_batches=False) for x in samplers]


def _in_scipy(call: str, then: str, **rest: Any) -> list[Sampler]:
    return _alone(*in_scipy(call, then, **rest))


_CHANCES = _chances("b")
_LOGITS = f"ns.log({_CHANCES})"
_EITHER = f"probs={_CHANCES} if seed % 2 else omitted, logits=omitted if seed % 2 else {_LOGITS}"
_IS_SECOND = ".argmax(-1) == 1"
_PIECES = (
    f"{_TORCH}.Categorical({_times('loc * 0 + 1', [1, 3])}), "
    f"{_TORCH}.Uniform(loc[..., None] + {_times('scale', [0, 0.25])}, "
    f"loc[..., None] + {_times('scale', [0.25, 1])})"
)
_FULL: dict[str, Any] = {"dtypes": FULL_FLOATS}
_INSIDE: dict[str, Any] = {"where": lambda p: (p > 0) & (p < 1), **_FULL}

SAMPLERS: Mapping[str, list[Sampler]] = {
    "norm": [
        *of_class(f"MultivariateNormal({_NORMAL})", _SUM, **_FULL),
        *of_class(f"LowRankMultivariateNormal({_LOW_RANK})", _SUM, **_FULL),
        *in_jax(
            f"multivariate_normal({_NORMAL}, method=['cholesky', 'svd', 'eigh'][seed % 3])",
            _SUM,
            **_FULL,
        ),
        *_alone(
            *in_numpy(
                f"multivariate_normal({_NORMAL}, method=['svd', 'cholesky', 'eigh'][seed % 3])",
                _SUM,
            )
        ),
        *_in_scipy(f"multivariate_normal({_NORMAL})", _SUM),
    ],
    "t": _in_scipy(f"multivariate_t({_NORMAL}, b.item())", _SUM),
    "uniform": of_class(f"MixtureSameFamily({_PIECES})", methods="sample", **_FULL),
    "chi2": [
        *of_class(f"Wishart(b, {_WISHART})", ".sum((-2, -1))", where=lambda df: df > 2, **_FULL),
        *_in_scipy(f"wishart(b.item(), {_WISHART})", ".sum((-2, -1))", where=lambda df: df > 1),
    ],
    # A diagonal element of an inverse Wishart matrix of side 2 has one degree of freedom less.
    "invgamma": _in_scipy(f"invwishart(2 * b.item() + 1, {_WISHART})", "[..., 0, 0]"),
    "beta": [
        *of_class(f"Dirichlet({_CONCENTRATIONS})", _FIRST, **_FULL),
        *in_jax(f"dirichlet({_CONCENTRATIONS})", _FIRST, **_FULL),
        *_alone(*in_numpy(f"dirichlet({_CONCENTRATIONS})", _FIRST)),
        *_in_scipy(f"dirichlet({_CONCENTRATIONS})", _FIRST),
    ],
    # Each correlation of an LKJ matrix has this law. It is a product of two rows of the factor.
    "rdist": of_class(
        "LKJCholesky(3, (b - 1) / 2)",
        "[..., 1:, :].prod(-2).sum(-1)",
        "sample",
        where=lambda c: c > 1,
        **_FULL,
    ),
    "binom": [
        *of_class(
            f"Multinomial(b.long().item(), {_chances('c')})",
            _SECOND,
            "sample",
            where=lambda n, p: (n > 0) & (n <= 30),  # it holds every trial
            **_FULL,
        ),
        *in_numpy(f"multinomial(b.astype(int), {_chances('c')})", _SECOND, dtypes=("float64",)),
        *_in_scipy(f"multinomial(b.astype(int), {_chances('c')})", _SECOND),
    ],
    "bernoulli": [
        *of_class(f"Categorical({_EITHER})", " == 1", "sample", **_FULL),
        *of_class(f"OneHotCategorical({_EITHER})", _SECOND, "sample", **_FULL),
        *of_class(f"OneHotCategoricalStraightThrough({_EITHER})", _SECOND, "rsample", **_FULL),
        *of_class(f"RelaxedOneHotCategorical(a.new_ones(()), {_EITHER})", _IS_SECOND, **_INSIDE),
        *_alone(
            Sampler("torch.multinomial", f"torch.multinomial({_CHANCES}, count, True) == 1"),
            Sampler(
                "jax.random.choice",
                f"jax.random.choice(jax.random.key(seed), 3, (count,), p={_CHANCES}) == 1",
            ),
            Sampler(
                "numpy.random.Generator.choice",
                f"{GENERATOR}.choice(3, count, p={_CHANCES}) == 1",
                FULL_FLOATS,
            ),
        ),
        *in_jax(f"categorical({_LOGITS})", " == 1", dtype="", **_FULL),
    ],
}
