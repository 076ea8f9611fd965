"""The obvious differential fuzzer: Hypothesis arrays, and `allclose` between each two libraries."""

import time
import warnings
from contextlib import suppress
from itertools import combinations

import hypothesis
import hypothesis.extra.numpy as hnp
import jax
import jax.numpy as jnp
import jax.scipy.special as jsp
import numpy as np
import scipy.special as sp
import torch

jax.config.update("jax_enable_x64", True)
warnings.simplefilter("ignore")

TOLERANCES = {"float32": (1.3e-6, 1e-5), "float64": (1e-7, 1e-7)}  # those of torch's assert_close
ELEMENTWISE = {
    "exp": (torch.exp, jnp.exp, np.exp),
    "expm1": (torch.expm1, jnp.expm1, np.expm1),
    "log1p": (torch.log1p, jnp.log1p, np.log1p),
    "tan": (torch.tan, jnp.tan, np.tan),
    "sinh": (torch.sinh, jnp.sinh, np.sinh),
    "sigmoid": (torch.sigmoid, jax.nn.sigmoid, sp.expit),
    "softplus": (torch.nn.functional.softplus, jax.nn.softplus, sp.softplus),
}
SPECIAL = {
    "erfc": (torch.erfc, jsp.erfc, sp.erfc),
    "erfinv": (torch.erfinv, jsp.erfinv, sp.erfinv),
    "gammaln": (torch.lgamma, jsp.gammaln, sp.gammaln),
    "digamma": (torch.digamma, jsp.digamma, sp.digamma),
    "i0": (torch.i0, jsp.i0, sp.i0),
    "ndtr": (torch.special.ndtr, jsp.ndtr, sp.ndtr),
    "log_ndtr": (torch.special.log_ndtr, jsp.log_ndtr, sp.log_ndtr),
}
OPS = ELEMENTWISE | SPECIAL


class TimeIsUp(KeyboardInterrupt):
    """Hypothesis has no budget of time, and lets only this through."""


def results(op: str, x: np.ndarray) -> list[np.ndarray]:
    arrays = (torch.from_numpy(x), jnp.asarray(x), x)
    return [np.asarray(function(array)) for function, array in zip(OPS[op], arrays, strict=True)]


def values_a_second(op: str, seconds: float, seed: int) -> float:
    start, values = time.monotonic(), 0
    dtypes = hypothesis.strategies.sampled_from(list(TOLERANCES)).map(np.dtype)
    finite = {"allow_nan": False, "allow_infinity": False}

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=10**9,
        deadline=None,
        database=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(hnp.arrays(dtypes, hnp.array_shapes(max_dims=2, max_side=8), elements=finite))
    def compare(x: np.ndarray) -> None:
        nonlocal values
        if time.monotonic() - start > seconds:
            raise TimeIsUp
        for left, right in combinations(results(op, x), 2):
            np.allclose(left, right, *TOLERANCES[x.dtype.name], equal_nan=True)
        values += x.size

    with suppress(TimeIsUp):
        compare()
    return values / (time.monotonic() - start)
