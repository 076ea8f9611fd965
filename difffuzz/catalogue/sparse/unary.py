"""Functions that keep zero at zero, applied to sparse arrays."""

from typing import Any

from difffuzz.catalogue.sparse.declare import SCIPY, method, sparse_op, sparsified
from difffuzz.generate.arguments import one_sparse
from difffuzz.model.dtypes import NUMBERS, REALS
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import broadcast
from difffuzz.ops.op import Accuracy, Op, ResultDtype
from difffuzz.registry import REGISTRY


def unary(
    name: str,
    *,
    torch: str | None,
    jax: str | None,
    scipy: str | None,
    accuracy: Accuracy = Accuracy.FUNCTION,
    dtypes: tuple[str, ...] = REALS,
    result_dtype: ResultDtype = ResultDtype.COMMON_IF_INEXACT,
) -> Op:
    """The dense op of this name. `torch` and `jax` name a function; `scipy`, a method."""
    apis = [
        *([Api(f"torch.{torch}")] if torch else []),
        *([sparsified(f"jax.numpy.{jax}")] if jax else []),
        *([method(f"{SCIPY}.{scipy}")] if scipy else []),
    ]

    def formula(x: Any) -> Any:  # without the dense op's options
        dense: Any = REGISTRY.ops[name].formula
        return dense(x)

    return sparse_op(name, one_sparse, broadcast, formula, apis, accuracy, dtypes, result_dtype)


def everywhere(name: str) -> Op:
    """A function that all three have; JAX and SciPy say arcsin for asin."""
    long_name = f"arc{name[1:]}" if name.startswith("a") else name
    return unary(name, torch=name, jax=long_name, scipy=long_name)


def rounding(name: str, scipy: str) -> Op:
    return unary(name, torch=name, jax=None, scipy=scipy, accuracy=Accuracy.EXACT)


OPS = [
    unary(
        "abs", torch="abs", jax="abs", scipy="__abs__",
        dtypes=NUMBERS, result_dtype=ResultDtype.COMPONENT,
    ),
    unary(
        "neg", torch="neg", jax="negative", scipy="__neg__",
        accuracy=Accuracy.EXACT, dtypes=NUMBERS, result_dtype=ResultDtype.COMMON,
    ),
    unary(
        "conj", torch="conj_physical", jax="conj", scipy="conj",
        accuracy=Accuracy.EXACT, dtypes=NUMBERS, result_dtype=ResultDtype.COMMON,
    ),
    unary(
        "square", torch="square", jax="square", scipy=None,
        accuracy=Accuracy.PRODUCTS, dtypes=NUMBERS, result_dtype=ResultDtype.COMMON,
    ),
    unary(
        "sign", torch="sign", jax="sign", scipy="sign",
        accuracy=Accuracy.EXACT, result_dtype=ResultDtype.COMMON,
    ),
    unary(
        "relu", torch="relu", jax=None, scipy=None,
        accuracy=Accuracy.EXACT, result_dtype=ResultDtype.COMMON,
    ),
    unary("erf", torch="erf", jax=None, scipy=None),
    unary("deg2rad", torch="deg2rad", jax=None, scipy="deg2rad"),
    unary("rad2deg", torch="rad2deg", jax=None, scipy="rad2deg"),
    rounding("ceil", scipy="ceil"),
    rounding("floor", scipy="floor"),
    rounding("round", scipy="rint"),
    rounding("trunc", scipy="trunc"),
    *map(everywhere, ("sqrt", "expm1", "log1p", "sin", "tan", "asin", "atan")),
    *map(everywhere, ("sinh", "tanh", "asinh", "atanh")),
]  # fmt: skip
