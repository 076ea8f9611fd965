"""What torch's docs warn of, or leave out."""

from collections.abc import Callable

import numpy as np

from difffuzz.judge.caveats import caveat, finite_sizes, got_and_want, has_finite_truth
from difffuzz.judge.traits import ordinary_range
from difffuzz.model.case import Case
from difffuzz.model.dtypes import cast, float_format
from difffuzz.model.verdict import Mismatch
from difffuzz.ops.op import Accuracy
from difffuzz.registry import REGISTRY

_FUNCTIONAL = "torch.nn.functional."
_FUNCTIONAL_WITH_OUT = ("normalize",)


@caveat(
    "extremal values",
    "torch's note on numerical accuracy says that where large inputs overflow a partial result, "
    "the result may overflow too. Its example is a norm.",
    link="https://docs.pytorch.org/docs/stable/notes/numerical_accuracy.html#extremal-values",
    libraries=("torch",),
)
def _extremal_values(mismatch: Mismatch, case: Callable[[], Case]) -> bool:
    """An elementwise function has no partial results that its user could foresee, and an op
    that only moves or picks numbers has none at all."""
    key = mismatch.key
    has_overflowed = (key.check, key.symptom) == ("value", "inf")
    op = REGISTRY.ops[key.op]
    if not has_overflowed or op.elementwise or op.is_sparse or not has_finite_truth(mismatch):
        return False
    given, large = case(), ordinary_range(str(mismatch.result_dtype))[1] ** 0.5
    has_a_large_input = bool(given.operands) and finite_sizes(given).max(initial=0) > large
    return bool(has_a_large_input) and op.accuracy_on(given) is not Accuracy.EXACT


@caveat(
    "undocumented `out`",
    "The function's documented signature has no `out`, though the call takes one.",
    libraries=("torch",),
)
def _undocumented_out(mismatch: Mismatch, case: Callable[[], Case]) -> bool:
    key = mismatch.key
    is_functional = key.api.startswith(_FUNCTIONAL)
    has_out = key.api.removeprefix(_FUNCTIONAL) in _FUNCTIONAL_WITH_OUT
    return "out" in key.traits and is_functional and not has_out


@caveat(
    "probabilities clamped",
    "torch.distributions keeps `probs` between eps and 1 - eps before it takes their logarithms.",
    link="https://github.com/pytorch/pytorch/pull/128136",
    libraries=("torch",),
)
def _probabilities_clamped(mismatch: Mismatch, case: Callable[[], Case]) -> bool:
    if not (mismatch.key.is_numeric and mismatch.key.api.startswith("torch.distributions.")):
        return False
    if (given := case()).options.get("given") != "probs":
        return False
    count = 2 if given.options.get("quantity") == "kl" else 1
    weights = (cast(x.values, "float64") for x in given.operands[:count])
    return any(
        (x < float_format(given.dtype).eps * x.sum(-1, keepdims=True)).any() for x in weights
    )


@caveat(
    "singular reflector",
    "torch's docs say that this gradient is only well defined where no tau is 1 over the squared "
    "norm of its reflector.",
    libraries=("torch",),
)
def _singular_reflector(mismatch: Mismatch, case: Callable[[], Case]) -> bool:
    if (mismatch.key.op, mismatch.key.check) != ("householder_product", "gradient"):
        return False
    given = case()
    packed, tau = (cast(x.values, "complex128") for x in given.operands)
    tau = tau.reshape(*packed.shape[:-2], -1)
    squared_norms = 1 + (abs(np.tril(packed, -1)) ** 2).sum(-2)[..., : tau.shape[-1]]
    return bool((abs(1 - tau * squared_norms) <= float_format(given.dtype).eps).any())


@caveat(
    "degree zero",
    "torch's docs say that an orthogonal polynomial of degree 0 is 1. It is so at NaN too.",
    link="https://docs.pytorch.org/docs/stable/special.html#torch.special.chebyshev_polynomial_t",
    libraries=("torch",),
)
def _degree_zero(mismatch: Mismatch, case: Callable[[], Case]) -> bool:
    key, numbers = mismatch.key, got_and_want(mismatch)
    if not (numbers and "_polynomial_" in key.api and key.check == "value"):
        return False
    return numbers[0] == 1 and not mismatch.is_proven and case().options.get("n") == 0


CAVEATS = [
    _extremal_values,
    _undocumented_out,
    _probabilities_clamped,
    _singular_reflector,
    _degree_zero,
]
