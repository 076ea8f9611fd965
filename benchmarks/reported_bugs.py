"""Publicly reported faults, and how to recognise each in a finding.

The faults were found by the people in the linked threads. The tests of sameness are ours, and look
at the inputs and at what went wrong, not at difffuzz's own classes.
"""

from collections.abc import Callable
from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from difffuzz.model.case import Case

TORCH, JAX = "https://github.com/pytorch/pytorch", "https://github.com/jax-ml/jax"
SCIPY, NUMPY = "https://github.com/scipy/scipy", "https://github.com/numpy/numpy"


class Seen(NamedTuple):
    """A finding's wrong element, or all the inputs of its crash."""

    op: str
    dtype: str
    inputs: list
    got: complex | str
    want: complex | str
    case: Case
    modes: tuple[str, ...]  # of differentiation, in which its entry says that it shows
    call: str  # as its snippet makes it


class Bug(NamedTuple):
    name: str
    url: str
    api: str
    is_shown_by: Callable[[Seen], bool]
    order: int = 0  # of the derivative
    backend: str = ""  # a variant that it needs
    caveat: str = ""  # if the library's docs warn of it, so that a run counts it as expected


def overflows_early(seen: Seen) -> bool:
    return seen.dtype == "float64" and 709 < abs(seen.inputs[0]) < 715 and seen.got == inf


def loses_its_tail(seen: Seen) -> bool:
    return seen.inputs[0] <= -3 and seen.got == seen.got and 0 < abs(seen.want) < 0.01


def has_the_least_integer(seen: Seen) -> bool:
    return -(2 ** (int(seen.dtype.removeprefix("int")) - 1)) in seen.inputs


def drops_a_nan(seen: Seen) -> bool:
    return any(x != x for x in seen.inputs) and isfinite(seen.got)


def scales_by_an_infinity(seen: Seen) -> bool:
    return isinstance(seen.inputs[1], float) and abs(seen.got) == inf and isfinite(seen.want)


def has_large_parameters(seen: Seen) -> bool:
    a, b, c, z = seen.inputs
    return min(a, b) > 30 and c > 0 and z < 0 and isfinite(seen.got) and isfinite(seen.want)


def hangs_in_company(seen: Seen) -> bool:
    """Alone, the tiny negative number takes its own branch. In an array every branch is run."""
    has_tiny = any(-0.01 < x < 0 for x in seen.inputs)
    return "no answer" in seen.got and has_tiny and len(seen.inputs) > 1


def is_a_dominant_entry(seen: Seen) -> bool:
    return seen.inputs[0] == max(seen.inputs) and -1e-3 < seen.want < 0


def saturates(side: int) -> Callable[[Seen], bool]:
    """In the tail on this side, or on either for 0, half of the slope or more is lost."""

    def test(seen: Seen) -> bool:
        (x,) = seen.inputs
        is_in_tail = (side * x if side else abs(x)) > 2
        return is_in_tail and 0 < abs(seen.want) / 2 <= abs(seen.got - seen.want) < 0.01

    return test


def overflows_in_half(seen: Seen) -> bool:
    are_small = all(abs(x) < 0.008 for x in seen.inputs)
    return seen.dtype == "float16" and are_small and abs(seen.got) == inf


def is_wrong_left_of_zero(seen: Seen) -> bool:
    return seen.inputs[0] < -7 and abs(seen.got - seen.want) > abs(seen.want) / 2


def cancels_near_zero(seen: Seen) -> bool:
    return 0 < abs(seen.inputs[0]) < 0.01 and abs(seen.got - seen.want) > abs(seen.want) / 2


def overflows_in_squares(seen: Seen) -> bool:
    is_euclidean = seen.case.options.get("ord", 2) == 2
    return is_euclidean and isfinite(seen.want) and seen.got in (inf, 0)


def drifts_over_many(seen: Seen) -> bool:
    is_euclidean = seen.case.options.get("ord", 2) == 2
    return is_euclidean and seen.case.elements > 1000 and 0 < abs(seen.got / seen.want - 1) < 0.1


def has_a_zero_column(seen: Seen) -> bool:
    first_columns = seen.case.operands[0].values[..., 0]
    return "driver" not in seen.case.options and bool((first_columns == 0).all(-1).any())


def is_singular(seen: Seen) -> bool:
    matrices = seen.case.operands[0].values
    return bool((np.linalg.matrix_rank(matrices) < matrices.shape[-1]).any())


def is_in_mode(mode: str) -> Callable[[Seen], bool]:
    return lambda seen: mode in seen.modes and np.isfinite(seen.got)


def loses_an_early_entry(seen: Seen) -> bool:
    numbers = seen.case.operands[0].values
    return seen.case.mode == "forward" and seen.got == 0 and np.ptp(numbers) > 30


def broadcasts_a_sparse_side(seen: Seen) -> bool:
    shape = np.broadcast_shapes(*(x.shape for x in seen.case.operands))
    return seen.got == 0 and any(x.shape != shape for x in seen.case.sparse_operands)


def has_large_eigenvalues(seen: Seen) -> bool:
    return seen.got != seen.got and max(map(abs, seen.inputs)) >= 2**23


def has_a_large_quotient(seen: Seen) -> bool:
    a, b = map(abs, seen.inputs)
    return isfinite(a) and b > 0 and (b == inf or a / b > 2**10)


def has_squares_out_of_range(seen: Seen) -> bool:
    largest = max(map(abs, seen.inputs))
    return seen.dtype == "float32" and isfinite(seen.want) and not 1e-18 < largest < 1e18


def is_narrower_than_eager(seen: Seen) -> bool:
    return seen.got == seen.case.operands[0].dtype and seen.want in ("float32", "float64")


COMPILED = [
    Bug(name, f"{TORCH}/issues/{number}", api, is_shown_by, backend="torch:compile")
    for name, number, api, is_shown_by in [
        ("compile-remainder-vector", 198057, "torch.remainder", has_a_large_quotient),
        ("compile-std-float32-accumulator", 197089, "torch.std", has_squares_out_of_range),
        ("compile-ldexp-dtype", 197091, "torch.ldexp", is_narrower_than_eager),
    ]
]
BUGS = [
    Bug(
        "norm-square-overflow",
        f"{TORCH}/issues/193006",
        "torch.linalg.vector_norm",
        overflows_in_squares,
        caveat="extremal values",
    ),
    Bug(
        "norm-long-accumulation",
        f"{TORCH}/issues/169237",
        "torch.linalg.vector_norm",
        drifts_over_many,
    ),
    Bug(
        "lstsq-gelsy-stale-pivots",
        f"{TORCH}/issues/187411",
        "torch.linalg.lstsq",
        has_a_zero_column,
    ),
    Bug(
        "det-grad-singular",
        f"{TORCH}/issues/104675",
        "torch.linalg.det",
        lambda seen: seen.got == 0 and is_singular(seen),
        1,
    ),
    Bug(
        "det-jvp2",
        f"{TORCH}/issues/196696",
        "torch.linalg.det",
        lambda seen: is_in_mode("forward-over-forward")(seen) and not is_singular(seen),
        2,
    ),
    Bug(
        "cholesky-inverse-jvp",
        f"{TORCH}/issues/196682",
        "torch.cholesky_inverse",
        is_in_mode("forward"),
        1,
    ),
    Bug(
        "logcumsumexp-jvp", f"{TORCH}/issues/196705", "torch.logcumsumexp", loses_an_early_entry, 1
    ),
    Bug("sparse-mul-broadcast", f"{TORCH}/issues/188900", "torch.mul", broadcasts_a_sparse_side),
    Bug(
        "sparse-csr-mm-unsorted",
        f"{TORCH}/issues/95491",
        "torch.mm",
        lambda seen: "entries at" in seen.got and len(seen.case.sparse_operands) == 2,
    ),
    Bug(
        "avg-pool3d-out-strided",
        f"{TORCH}/issues/84577",
        "torch.nn.functional.avg_pool3d",
        lambda seen: seen.case.target == "strided-out",
        caveat="undocumented `out`",
    ),
    Bug(
        "jax-eigh-grad-large-eigenvalues",
        f"{JAX}/issues/40141",
        "jax.numpy.linalg.eigh",
        has_large_eigenvalues,
        1,
    ),
    Bug(
        "jax-min-max-drop-nan-4096",
        f"{JAX}/issues/39887",
        "jax.numpy.min",
        lambda seen: any(x != x for x in seen.inputs) and seen.got == seen.got,
    ),
    Bug(
        "numpy-quantile-inf",
        f"{NUMPY}/issues/12282",
        "numpy.quantile",
        lambda seen: seen.got != seen.got and inf in map(abs, seen.inputs),
    ),
    Bug(
        "numpy-quantile-int-overflow",
        f"{NUMPY}/issues/29315",
        "numpy.quantile",
        lambda seen: seen.dtype.startswith("int") and isfinite(seen.got),
    ),
    Bug("numpy-norm-overflow", f"{NUMPY}/pull/31927", "numpy.linalg.norm", overflows_in_squares),
    Bug(
        "numpy-hfft-out",
        f"{NUMPY}/pull/30910",
        "numpy.fft.hfft",
        lambda seen: seen.case.target == "out",
    ),
    Bug("gammainc-drops-nan", f"{TORCH}/issues/132614", "torch.special.gammainc", drops_a_nan),
    Bug("i0-early-overflow", f"{TORCH}/issues/192293", "torch.special.i0", overflows_early),
    Bug("ndtr-lower-tail", f"{TORCH}/issues/192295", "torch.special.ndtr", loses_its_tail),
    Bug(
        "gelu-negative-tail",
        f"{TORCH}/pull/189234",
        "torch.nn.functional.gelu",
        lambda seen: seen.op == "gelu" and loses_its_tail(seen),
    ),
    Bug("ldexp-float-exponent", f"{TORCH}/issues/133265", "torch.ldexp", scales_by_an_infinity),
    Bug("sign-nan", f"{TORCH}/issues/187295", "torch.sign", drops_a_nan),
    Bug(
        "div-trunc-int-min-sigfpe",
        f"{TORCH}/issues/138425",
        "torch.div",
        lambda seen: seen.got == "SIGFPE" and has_the_least_integer(seen) and -1 in seen.inputs,
    ),
    Bug(
        "jax-digamma-zero",
        f"{JAX}/issues/37763",
        "jax.scipy.special.digamma",
        lambda seen: seen.inputs == [0] and seen.got != seen.got,
    ),
    Bug(
        "jax-gcd-int-min-hang",
        f"{JAX}/issues/40840",
        "jax.numpy.gcd",
        lambda seen: "no answer" in seen.got and has_the_least_integer(seen),
    ),
    Bug(
        "jax-expi-mixed-array-slow",
        f"{JAX}/issues/21760",
        "jax.scipy.special.expi",
        hangs_in_company,
    ),
    Bug("scipy-i0-early-overflow", f"{SCIPY}/issues/25823", "scipy.special.i0", overflows_early),
    Bug(
        "scipy-hyp2f1-large-params",
        f"{SCIPY}/issues/26089",
        "scipy.special.hyp2f1",
        has_large_parameters,
    ),
    Bug(
        "scipy-log-softmax-dominant",
        f"{SCIPY}/issues/19521",
        "scipy.special.log_softmax",
        is_a_dominant_entry,
    ),
    Bug(
        "scipy-jv-tiny",
        f"{SCIPY}/issues/22706",
        "scipy.special.jv",
        lambda seen: 0 < abs(seen.inputs[1]) < 1e-300 and seen.got == 0 != seen.want,
    ),
    Bug("numpy-i0-early-overflow", f"{NUMPY}/issues/32209", "numpy.i0", overflows_early),
    Bug(
        "numpy-reciprocal-complex-zero",
        f"{NUMPY}/issues/17425",
        "numpy.reciprocal",
        lambda seen: seen.dtype.startswith("complex") and seen.inputs == [0],
    ),
    Bug("sigmoid-grad-tail", f"{TORCH}/issues/195527", "torch.sigmoid", saturates(1), 1),
    Bug("tanh-grad-tail", f"{TORCH}/issues/195685", "torch.tanh", saturates(0), 1),
    Bug("expm1-grad-tail", f"{TORCH}/issues/192406", "torch.expm1", saturates(-1), 1),
    Bug("atan2-grad-half", f"{TORCH}/issues/193040", "torch.atan2", overflows_in_half, 1),
    Bug(
        "sinc-grad2-zero",
        f"{TORCH}/issues/196703",
        "torch.sinc",
        lambda seen: seen.inputs == [0] and seen.got != seen.got,
        2,
    ),
    Bug(
        "logsigmoid-grad2-tail",
        f"{TORCH}/issues/195530",
        "torch.nn.functional.logsigmoid",
        saturates(1),
        2,
    ),
    Bug(
        "jax-polygamma-negative",
        f"{JAX}/issues/37635",
        "jax.scipy.special.digamma",
        is_wrong_left_of_zero,
        1,
    ),
    Bug("jax-expm1-grad", f"{JAX}/issues/39794", "jax.numpy.expm1", saturates(-1), 1),
    Bug("jax-sigmoid-grad", f"{JAX}/issues/40385", "jax.nn.sigmoid", saturates(1), 1),
    Bug("jax-tanh-grad-saturated", f"{JAX}/issues/40388", "jax.numpy.tanh", saturates(0), 1),
    Bug(
        "jax-i0-grad-tiny",
        f"{JAX}/issues/39797",
        "jax.numpy.i0",
        lambda seen: cancels_near_zero(seen) and seen.got == 0,
        1,
    ),
    Bug(
        "jax-arcsinh-grad-large",
        f"{JAX}/issues/40634",
        "jax.numpy.asinh",
        lambda seen: abs(seen.inputs[0]) > 255 and seen.got == 0 != seen.want,
        1,
    ),
    Bug("jax-sinc-grad-near-zero", f"{JAX}/issues/34139", "jax.numpy.sinc", cancels_near_zero, 1),
]
