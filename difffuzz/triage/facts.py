"""What the rules of priority ask of an entry."""

import math
import re
import sys
from functools import cached_property

import numpy as np

from difffuzz.judge.caveats import got_and_want
from difffuzz.judge.traits import SLIGHT
from difffuzz.model.case import Index
from difffuzz.model.dtypes import Array, cast, is_inexact
from difffuzz.model.finding import Entry
from difffuzz.model.verdict import USER
from difffuzz.registry import REGISTRY
from difffuzz.triage.probe import is_on_a_cut, size

# Numbers from 1 / this to this, and 0, are plain, or else moderate.
PLAIN, MODERATE = 1e3, 1e6
# Losing fewer digits than this is no more than a formula of several steps is apt to.
_NOTICEABLE_ERROR = {"float64": 1e-12, "complex128": 1e-12, "float32": 1e-3, "complex64": 1e-3}
# A user's function may state a lower precision, so less is noticeable in one that has not.
_NOTICEABLE_IN_A_KERNEL = {**_NOTICEABLE_ERROR, "float32": 1e-4, "float16": 2e-3, "bfloat16": 16e-3}


class Facts:
    def __init__(self, entry: Entry) -> None:
        self.mismatch, self.key, self._case = entry.mismatch, entry.key, entry.case
        self.dtype, self.is_on_a_cut = entry.case.dtype, is_on_a_cut(entry)
        numbers: tuple[complex, complex] = got_and_want(entry.mismatch) or (1, 1)
        self.got, self.want = numbers

    @cached_property
    def reach(self) -> float:
        """How far from 1 its inputs are, as a factor. Infinite if one is not finite."""
        return _reach_of(self._numbers)

    @cached_property
    def _numbers(self) -> Array:
        operands = [x for x in self._case.operands if not isinstance(x, Index)]
        values = [cast(x.repeating_unit, "complex128").ravel() for x in operands]
        return np.concatenate([[1], *values])

    @property
    def is_the_users(self) -> bool:
        return self.key.library == USER

    @property
    def is_on_a_mask(self) -> bool:
        """Whether -inf is its only odd input, along an axis, and the truth is no NaN."""
        is_hidden, op = self._numbers == -math.inf, REGISTRY.ops.get(self.key.op)
        is_masked = op and not op.elementwise and is_hidden.any() and self.want == self.want
        return bool(is_masked) and _reach_of(self._numbers[~is_hidden]) <= MODERATE

    @property
    def is_lost_digits(self) -> bool:
        return self.mismatch.severity == "precision"

    @property
    def is_noticeable(self) -> bool:
        """Of lost digits: they are of an ordinary result, and many."""
        table = _NOTICEABLE_IN_A_KERNEL if self.is_the_users else _NOTICEABLE_ERROR
        least = table.get(str(self.mismatch.result_dtype), math.inf)
        largest = MODERATE if self.is_the_users else PLAIN  # a long sum is large
        is_ordinary = 1 / PLAIN <= size(self.want) <= largest and SLIGHT not in self.key.traits
        return is_ordinary and size(self.got - self.want) >= least * size(self.want)

    @property
    def is_out_of_range(self) -> bool:
        """Whether the truth is no number, or one that is all but too large or small to have."""
        is_far_out = size(self.want) > MODERATE**2 or 0 < size(self.want) < MODERATE**-2
        is_log_of_nothing = self.got == -math.inf and self.want.real < -80
        return self.want != self.want or is_far_out or is_log_of_nothing

    @property
    def is_at_a_pole(self) -> bool:
        return self.key.is_numeric and size(self.want) == math.inf and not self.is_the_users

    @property
    def is_off_by_unit_axes(self) -> bool:
        shapes = (re.findall(r"\d+", x) for x in (self.mismatch.got, self.mismatch.want))
        got, want = ([side for side in shape if side != "1"] for shape in shapes)
        return self.key.check == "shape" and got == want

    @property
    def mistreats_a_nan(self) -> bool:
        is_real_nan = self.key.traits & {"nan", "inf", "complex"} == {"nan"}
        return is_real_nan and (self.got != self.got) != (self.want != self.want)

    @property
    def leaks_a_nan(self) -> bool:
        is_clean = not self.key.traits & {"nan", "inf", "huge", "tiny"}  # in what the element reads
        return self.key.symptom == "nan" and self.reach == math.inf and is_clean

    @property
    def is_of_one_code_path(self) -> bool:
        """Whether the same numbers can give another result: no formula's limit explains that."""
        is_of_the_call = self.key.traits & {"long", "strided-out"} and self.key.is_numeric
        return self.key.is_garbage or bool(is_of_the_call and not self.is_the_users)

    @property
    def wraps_inside(self) -> bool:
        """Whether integers give a float, which has room for any of them."""
        gives_a_float = is_inexact(self.mismatch.result_dtype or self.dtype)
        return gives_a_float and not is_inexact(self.dtype) and self.is_silent_number

    @property
    def is_in_range_but_for_a_step(self) -> bool:
        return self.mismatch.severity == "range" and self.reach <= 10 * PLAIN > size(self.want)

    @property
    def is_silent_number(self) -> bool:
        return self.key.is_numeric and math.isfinite(size(self.got) + size(self.want))


def _reach_of(numbers: Array) -> float:
    if not np.isfinite(sizes := np.abs(numbers)).all():
        return math.inf
    return max(float(sizes.max()), 1 / max(float(sizes[sizes > 0].min()), sys.float_info.min))
