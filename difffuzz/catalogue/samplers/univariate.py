"""The samplers of each distribution, by its name in SciPy. `rvs` goes without saying."""

from collections.abc import Mapping

import numpy as np

from difffuzz.catalogue.samplers.calls import (
    Sampler,
    in_jax,
    in_numpy,
    in_place,
    in_torch,
    of_class,
    of_variable,
)
from difffuzz.model.dtypes import FULL_FLOATS, Array, float_format

_ZERO = "a.new_zeros(shapes[0][:-1])"
_WHOLE = ""  # in place of a dtype: that of counts is left to the library
_N = "b.astype(int)"


def _chance(p: str) -> str:
    """A third of the seeds give it as logits."""
    return f"probs={p} if seed % 3 else omitted, logits=omitted if seed % 3 else {p}.logit()"


def _is_unclamped(*parameters: Array) -> Array:
    """torch keeps a probability eps away from 0 and 1, and no dtype's is larger than this."""
    return np.asarray(abs(parameters[-1] - 0.5) <= 0.5 - float_format("bfloat16").eps)


def _by_gamma(call: str) -> list[Sampler]:
    """torch draws no gamma variable in a half type."""
    return of_class(call, dtypes=FULL_FLOATS)


def _made(name: str, arguments: str, then: str = "") -> list[Sampler]:
    made = f"scipy.stats.make_distribution(scipy.stats.{name})({arguments}){then}"
    return of_variable("make_distribution", made)


SAMPLERS: Mapping[str, list[Sampler]] = {
    "norm": [
        *of_class("Normal(loc, scale)"),
        *in_torch("normal(loc.expand(SIZE), scale)"),
        *in_torch("randn(SIZE, dtype=a.dtype)"),
        *in_torch("randn_like(a.new_empty(SIZE))"),
        *in_place("normal_(loc.item(), scale.item())"),
        *in_jax("normal()"),
        *in_numpy("normal(loc=loc, scale=scale)"),
        *in_numpy("standard_normal(dtype=a.dtype)"),
        *of_variable("Normal.sample", "scipy.stats.Normal(mu=loc, sigma=scale)"),
    ],
    "uniform": [
        *of_class("Uniform(loc, loc + scale)"),
        *in_torch("rand(SIZE, dtype=a.dtype)"),
        *in_torch("rand_like(a.new_empty(SIZE))"),
        *in_place("uniform_(loc.item(), (loc + scale).item())"),
        *in_jax("uniform(minval=loc, maxval=loc + scale)"),
        *in_numpy("uniform(loc, loc + scale)"),
        *in_numpy("random(dtype=a.dtype)"),
        *of_variable("Uniform.sample", "scipy.stats.Uniform(a=loc, b=loc + scale)"),
    ],
    "expon": [
        *of_class("Exponential(1 / scale)"),
        *in_place("exponential_(1 / scale.item())"),
        *in_jax("exponential()"),
        *in_numpy("exponential(scale=scale)"),
        *in_numpy("standard_exponential(dtype=a.dtype, method='inv' if seed % 2 else omitted)"),
    ],
    "cauchy": [
        *of_class("Cauchy(loc, scale)"),
        *in_place("cauchy_(loc.item(), scale.item())"),
        *in_jax("cauchy()"),
        *in_numpy("standard_cauchy()"),
    ],
    "laplace": [
        *of_class("Laplace(loc, scale)"),
        *in_jax("laplace()"),
        *in_numpy("laplace(loc=loc, scale=scale)"),
    ],
    "logistic": [
        *in_jax("logistic()"),
        *in_numpy("logistic(loc=loc, scale=scale)"),
        *of_variable("Logistic.sample", "scipy.stats.Logistic() * scale + loc"),
    ],
    "gumbel_r": [
        *of_class("Gumbel(loc, scale)"),
        *in_jax("gumbel(mode='high' if seed % 2 else omitted)"),
        *in_numpy("gumbel(loc=loc, scale=scale)"),
    ],
    "t": [*_by_gamma("StudentT(b, loc, scale)"), *in_jax("t(b)"), *in_numpy("standard_t(b)")],
    "halfnorm": of_class("HalfNormal(scale)"),
    "halfcauchy": of_class("HalfCauchy(scale)"),
    "lognorm": [
        *of_class("LogNormal(scale.log(), b)"),
        *in_place("log_normal_(scale.double().log().item(), b.item())"),
        *in_jax("lognormal(b)"),
        *in_numpy("lognormal(ns.log(scale), b)"),
    ],
    "gamma": [
        *_by_gamma("Gamma(b, 1 / scale)"),
        *in_jax("gamma(b)"),
        *in_numpy("gamma(b, scale=scale)"),
        *in_numpy("standard_gamma(b, dtype=a.dtype)"),
        *_made("gamma", "a=b", " * scale + loc"),
    ],
    "loggamma": in_jax("loggamma(b)"),
    "invgamma": _by_gamma("InverseGamma(b, scale)"),
    "chi2": [*_by_gamma("Chi2(b)"), *in_jax("chisquare(b)"), *in_numpy("chisquare(b)")],
    "ncx2": in_numpy("noncentral_chisquare(b, c)"),
    "beta": [*_by_gamma("Beta(b, c)"), *in_jax("beta(b, c)"), *in_numpy("beta(b, c)")],
    "f": [
        *_by_gamma("FisherSnedecor(b, c)"),
        *in_jax("f(b, c)", takes_batches=False),
        *in_numpy("f(b, c)"),
    ],
    "ncf": in_numpy("noncentral_f(b, c, d)"),
    "kumaraswamy": of_class("Kumaraswamy(b, c)"),
    "pareto": [*of_class("Pareto(scale, b)"), *in_jax("pareto(b)")],
    "lomax": in_numpy("pareto(b)"),
    "genpareto": of_class("GeneralizedPareto(loc, scale, b)"),
    "powerlaw": in_numpy("power(b)"),
    "weibull_min": [
        *of_class("Weibull(scale, b)"),
        *in_jax("weibull_min(scale, b)"),
        *in_numpy("weibull(b)"),
        *_made("weibull_min", "c=b"),
    ],
    "rayleigh": [*in_jax("rayleigh(scale)"), *in_numpy("rayleigh(scale=scale)")],
    "maxwell": in_jax("maxwell()"),
    "invgauss": [*in_jax("wald(b)"), *in_numpy("wald(b * scale, scale)", dtypes=("float64",))],
    "gennorm": in_jax("generalized_normal(b.item())"),
    "truncnorm": in_jax("truncated_normal(b, c)"),
    "triang": [
        *in_jax("triangular(loc, loc + b * scale, loc + scale)"),
        *in_numpy("triangular(loc, loc + b * scale, loc + scale)"),
    ],
    "vonmises": [
        *of_class(f"VonMises({_ZERO}, b)", methods="sample", where=lambda kappa: kappa > 0),
        *in_numpy("vonmises(0, b)"),
    ],
    "bernoulli": [
        *of_class(f"Bernoulli({_chance('b')})", methods="sample"),
        *in_torch("bernoulli(b.expand(SIZE))"),
        *in_place("bernoulli_(b)"),
        *in_jax("bernoulli(b, mode='high' if seed % 2 else omitted)", dtype=_WHOLE),
    ],
    "binom": [
        *of_class(f"Binomial(b, {_chance('c')})", methods="sample", dtypes=FULL_FLOATS),
        *in_torch("binomial(b.expand(SIZE), c.expand(SIZE))", dtypes=FULL_FLOATS),
        *in_jax("binomial(b, c)"),
        *in_numpy(f"binomial({_N}, c)"),
        *of_variable(
            "Binomial.sample",
            "scipy.stats.Binomial(n=b, p=c)",
            where=lambda n, p: (n > 0) & (p > 0) & (p < 1),
        ),
    ],
    "poisson": [
        *of_class("Poisson(b)", methods="sample"),
        *in_torch("poisson(b.expand(SIZE))"),
        *in_jax("poisson(b)", dtype=_WHOLE),
        *in_numpy("poisson(b)"),
    ],
    "geom": [
        *in_place("geometric_(b.item())", where=lambda p: p < 1),
        *in_jax("geometric(b)", dtype=_WHOLE, where=lambda p: p < 1),
        *in_numpy("geometric(b)"),
    ],
    "geometric_failures": of_class(f"Geometric({_chance('b')})", methods="sample"),
    "nbinom": in_numpy("negative_binomial(b, c)"),
    "negative_binomial": of_class(f"NegativeBinomial(b, {_chance('c')})", methods="sample"),
    "continuous_bernoulli": of_class(f"ContinuousBernoulli({_chance('b')})", where=_is_unclamped),
    "relaxed_bernoulli": of_class(f"RelaxedBernoulli(b, {_chance('c')})", where=_is_unclamped),
    "logit_relaxed_bernoulli": of_class(
        f"relaxed_bernoulli.LogitRelaxedBernoulli(b, {_chance('c')})", where=_is_unclamped
    ),
    "randint": [
        *in_torch("randint(b.long().item(), c.long().item(), SIZE, dtype=a.dtype)"),
        *in_torch("randint_like(a.new_empty(SIZE), b.long().item(), c.long().item())"),
        *in_place("random_(b.long().item(), c.long().item())"),
        *in_jax(f"randint(minval={_N}, maxval=c.astype(int))", dtype=_WHOLE),
        *in_numpy(f"integers({_N}, c.astype(int) - seed % 2, endpoint=seed % 2 == 1)"),
    ],
    "hypergeom": in_numpy("hypergeometric(c.astype(int), (b - c).astype(int), d.astype(int))"),
    "logser": in_numpy("logseries(b)"),
    "zipf": in_numpy("zipf(b)"),
}
