"""Mismatches that are no fault, as the library's docs warn of them or promise nothing there.

A convention gives another right value. A caveat gives none: the result is still not right, and it
is not the library's fault either. It goes by the mismatch alone, so it holds for saved ones too.
"""

import cmath
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from difffuzz.model import numerals
from difffuzz.model.case import Case
from difffuzz.model.dtypes import DTYPES, Array, cast, float_format, is_inexact
from difffuzz.model.program import PROGRAM
from difffuzz.model.verdict import Caveat, Mismatch
from difffuzz.ops.selection import is_known
from difffuzz.registry import REGISTRY

# The case is built only if a rule asks for it, so that listing a large corpus stays quick.
Covers = Callable[[Mismatch, Callable[[], Case]], bool]


@dataclass(frozen=True)
class CaveatRule:
    name: str
    reason: str
    covers: Covers
    link: str = ""  # unless it is the API's own page
    libraries: tuple[str, ...] = ()  # all, if none is named


def caveat(name: str, reason: str, **details: Any) -> Callable[[Covers], CaveatRule]:
    """A decorator for the function that says whether it covers a mismatch."""
    return partial(CaveatRule, name, reason, **details)


def with_any_caveat(mismatch: Mismatch, case: Callable[[], Case]) -> Mismatch:
    key = mismatch.key
    if key.op == PROGRAM or not is_known(key):  # the rules are about the catalogue's calls
        return mismatch
    for rule in (*_OF_ALL_LIBRARIES, *REGISTRY.caveats):
        if (not rule.libraries or key.library in rule.libraries) and rule.covers(mismatch, case):
            path = REGISTRY.ops[key.op].api(key.api).path
            link = rule.link or REGISTRY.libraries[key.host].api_page.format(path)
            return replace(mismatch, caveat=Caveat(rule.name, rule.reason, link))
    return mismatch


def got_and_want(mismatch: Mismatch) -> tuple[complex, complex] | None:
    """None unless it is a wrong float."""
    dtype = mismatch.result_dtype
    if not (mismatch.key.is_numeric and dtype in DTYPES and is_inexact(dtype)):
        return None
    got, want = (numerals.read(text, dtype).item() for text in (mismatch.got, mismatch.want))
    return got, want


def finite_sizes(case: Case) -> Array:
    """Of all its inputs."""
    units = (cast(x.repeating_unit, "complex128").ravel() for x in case.operands)
    with np.errstate(over="ignore"):
        sizes = np.concatenate([np.zeros(0), *map(abs, units)])
    return np.asarray(sizes[np.isfinite(sizes)])


def has_finite_truth(mismatch: Mismatch) -> bool:
    numbers = got_and_want(mismatch)
    return numbers is not None and cmath.isfinite(numbers[1])


@caveat(
    "no digit to give",
    "Moving an input by a few ULP moves the result by more than its own size. The tolerance then "
    "exceeds the true value, so NaN or inf shows no fault.",
    link="https://en.wikipedia.org/wiki/Condition_number",
)
def _no_digit_to_give(mismatch: Mismatch, case: Callable[[], Case]) -> bool:
    """A small tolerance exceeds the truth at any root too, and at an underflow. Those are tame.

    Only a function's tolerance is measured by moving its input. The others are bounds.
    """
    key = mismatch.key
    if not (key.check == "value" and key.symptom in ("nan", "inf") and mismatch.allowed):
        return False
    if not REGISTRY.ops[key.op].elementwise:
        return False
    if not (numbers := got_and_want(mismatch)) or not cmath.isfinite(want := numbers[1]):
        return False
    size = max(abs(want.real), abs(want.imag))
    is_normal = size >= float_format(str(mismatch.result_dtype)).tiny
    oscillates = is_normal and "large" in key.traits
    return mismatch.allowed >= size and (mismatch.allowed >= 1 or oscillates)


@caveat(
    "slow outside the domain",
    "An input is outside the domain that the function documents, where it may take any time.",
)
def _slow_outside_the_domain(mismatch: Mismatch, case: Callable[[], Case]) -> bool:
    key = mismatch.key
    if not (key.is_hang and (domain := REGISTRY.ops[key.op].api(key.api).domain)):
        return False
    operands = np.broadcast_arrays(*(operand.values for operand in case().operands))
    return not all(map(domain, *(values.ravel().tolist() for values in operands)))


_OF_ALL_LIBRARIES = (_no_digit_to_give, _slow_outside_the_domain)
