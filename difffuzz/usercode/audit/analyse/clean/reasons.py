"""Why a NaN or inf began, in words."""

from dataclasses import dataclass
from typing import NamedTuple

import ml_dtypes

from difffuzz.model.dtypes import DTYPES, numpy_dtype
from difffuzz.usercode.audit.records import RecordedOrigin

# The one way in which each of these gets a NaN from finite numbers.
_OUTSIDE = {
    **dict.fromkeys(("div", "divide"), "it divides 0 by 0"),
    **dict.fromkeys(("std", "var"), "it has too few numbers for its degrees of freedom"),
    **dict.fromkeys(("cross_entropy", "nll_loss"), "every target is ignored, so its mean is 0 / 0"),
    "mean": "it has no numbers",
    "cholesky": "the matrix is not positive definite",
    "gather": "an index is out of range, and JAX gives NaN for that",
}


@dataclass(frozen=True)
class Evidence:
    """What a call does when it is made again."""

    is_nan: bool
    in_float64: float | None  # the largest of the numbers that were not finite, if they are there
    has_finite_value: bool  # where it is its gradient that is not
    needs_a_large_gradient: bool
    is_at_a_pole: bool = False


class Reason(NamedTuple):
    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


def reason(origin: RecordedOrigin, evidence: Evidence) -> Reason:
    if origin.phase == "backward":
        return _of_a_gradient(origin, evidence)
    if origin.kind != "computed":
        return reason_without_evidence(origin)
    if evidence.in_float64 is not None and origin.api.endswith("cholesky"):
        return Reason("outside the domain", f"{_OUTSIDE['cholesky']} in {origin.dtype}")
    if evidence.in_float64 is not None:
        return _of_a_narrow_dtype(origin.dtype, evidence.in_float64, "result")
    if not (evidence.is_nan or evidence.is_at_a_pole):
        return _overflow(origin.dtype, "its result is too large for float64 too")
    what = "no value" if evidence.is_nan else "a pole"
    plain = f"the function has {what} at these inputs"
    plain = _OUTSIDE.get(origin.api.rpartition(".")[2], plain) if evidence.is_nan else plain
    hint = ". Anything below 3e-08 rounds to 0 in float16" if origin.dtype == "float16" else ""
    return Reason("outside the domain", plain + hint)


def reason_without_evidence(origin: RecordedOrigin, *, was_tried: bool = False) -> Reason:
    match origin.kind:
        case "masked row":
            return Reason("a wholly masked row", "all of its numbers are -inf, so none has weight")
        case "met an infinity":
            return Reason("an infinity in its input", "as in 0 * inf, inf - inf or a masked target")
        case "given":
            sources = "the data, a constant, memory that was left unset, or another process"
            return Reason("a NaN in its input", f"no call that was watched made it: see {sources}")
    if origin.phase == "backward":
        arrived = f"the gradient that reached it was finite, up to {origin.largest_gradient:.3g}"
        is_large = origin.largest_gradient**2 > _largest(origin.dtype)
        return _overflow(origin.dtype, arrived) if is_large else Reason("its derivative", arrived)
    if origin.api in ("torch.compile", "jax.jit"):
        return Reason("within compiled code", "no eager run of its steps gave the same")
    if was_tried:
        return Reason("not repeated", "in a clean process, the same call gives finite numbers")
    return Reason("unknown", "its inputs were finite, but it cannot be made again on its own")


def _of_a_gradient(origin: RecordedOrigin, evidence: Evidence) -> Reason:
    if evidence.needs_a_large_gradient:
        size = f"{origin.largest_gradient:.3g}"
        return _overflow(origin.dtype, f"the gradient that reached it was already up to {size}")
    if not evidence.has_finite_value:
        hidden = "masking its result, as `where` does, leaves 0 * inf or 0 * NaN in its gradient"
        return Reason(
            "outside the domain", f"neither it nor its derivative is finite, and {hidden}"
        )
    if evidence.in_float64 is not None:
        return _of_a_narrow_dtype(origin.dtype, evidence.in_float64, "derivative")
    return Reason(
        "a derivative that is infinite there", "its value is finite, and its slope is not"
    )


def _of_a_narrow_dtype(dtype: str, in_float64: float, what: str) -> Reason:
    if in_float64 >= (largest := _largest(dtype)):
        return _overflow(dtype, f"its {what} is {in_float64:.4g}, and the largest is {largest:.4g}")
    within = f"a step within the call leaves its range. In float64, the {what} is {in_float64:.4g}"
    return Reason(f"an overflow or underflow in {dtype}", within)


def _overflow(dtype: str, detail: str) -> Reason:
    return Reason(f"an overflow in {dtype}", detail)


def _largest(dtype: str) -> float:
    return float(ml_dtypes.finfo(numpy_dtype(dtype if dtype in DTYPES else "float32")).max)
