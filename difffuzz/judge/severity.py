"""Naming the symptom of a wrong number, and how much it matters."""

import cmath
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from difffuzz.exact.number import Ball, Number
from difffuzz.exact.rounding import round_to
from difffuzz.judge import traits
from difffuzz.judge.error import distance
from difffuzz.model.dtypes import FloatFormat, PyNumber, float_format, is_inexact
from difffuzz.model.verdict import Severity

# An error below this share of the op's ordinary outputs is lost digits, not a wrong answer.
SMALL_SHARE = 1e-3
SMALL_ULPS = 16  # half types have hardly that many digits to lose


@dataclass(frozen=True)
class Classification:
    symptom: str
    severity: Severity
    traits: frozenset[str]  # of the inputs to this element


def classified(
    got: PyNumber, want: Number, dtype: str, of_inputs: frozenset[str], ordinary_output: float
) -> Classification:
    """Lost digits if the error is small beside the op's ordinary output, and else a gross one."""
    if is_inexact(dtype) and cmath.isfinite(got) and want.is_finite:
        limits = float_format(dtype)
        if is_small(distance(got, want, limits), ordinary_output, limits):
            return lost_digits(of_inputs, is_slight=False)
    return gross_error(got, want, dtype, of_inputs)


def is_small(error: Ball, ordinary_output: Ball, limits: FloatFormat) -> bool:
    return bool(error < max(SMALL_SHARE, SMALL_ULPS * limits.eps) * ordinary_output)


def lost_digits(of_inputs: frozenset[str], *, is_slight: bool) -> Classification:
    return Classification(
        "inaccurate", "precision", of_inputs | {traits.SLIGHT} if is_slight else of_inputs
    )


def gross_error(
    got: PyNumber, truth: Number, dtype: str, of_inputs: frozenset[str]
) -> Classification:
    want = round_to(truth, dtype)
    symptom = "nan" if got != got else "wrong number" if cmath.isfinite(got) else "inf"
    size = max(abs(want.real), abs(want.imag))
    overflowed = not cmath.isfinite(got) and traits.ordinary_range(dtype)[1] < size
    is_extreme = of_inputs & {"huge", "tiny"} or (overflowed and cmath.isfinite(want))
    return Classification(symptom, "range" if is_extreme else "wrong", of_inputs)


def ranged(wrong: Classification, input_sizes: Iterable[float], dtype: str) -> Classification:
    """For a result with high powers in it: an input is extreme if its fourth power does not fit."""
    low, high = (end**0.5 for end in traits.ordinary_range(dtype))
    is_extreme = any(0 < size < low or high < size < math.inf for size in input_sizes)
    return replace(wrong, severity="range") if is_extreme else wrong
