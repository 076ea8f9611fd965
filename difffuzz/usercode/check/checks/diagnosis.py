"""The cause of a failure in one line, from comparing it before and after it was shrunk."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from difffuzz.usercode.check.checks.failure import Failure
from difffuzz.usercode.check.checks.mutation import place_of_change
from difffuzz.usercode.check.checks.run import Checks
from difffuzz.usercode.check.function.under_test import FunctionRaised
from difffuzz.usercode.check.inputs.sample import name_of
from difffuzz.usercode.frames import is_user_code, place_text

FACTOR_TOLERANCE = 5e-3


def diagnose(first: Failure, shrunk: Failure, checks: Checks) -> str:
    if shrunk.kind == "mutation":
        place = place_of_change(checks.function, shrunk.sample, shrunk.variable)
        return f"{shrunk.cause} at {place}" if place else shrunk.cause
    if shrunk.mode:
        return shrunk.cause + _first_step(shrunk, checks)
    if shrunk.kind == "against" and shrunk.may_be_spurious:
        return first.cause  # in a single number, any difference is a factor
    if shrunk.kind != "slope" or shrunk.is_at_a_tie or not shrunk.may_be_spurious:
        return shrunk.cause
    by = f" by {name_of(shrunk.variable)}" if len(first.sample.leaves) > 1 else ""
    if factor_text := _factor_text(first, shrunk):
        return f"gradient{by} {factor_text}"
    has_many = sum(x.size for x in first.cotangents.values()) > 1
    if has_many and not checks.reproduce(first, replace(first.sample, cotangent=(1.0,))):
        return f"gradient{by} is right only while the incoming gradient is the same everywhere"
    return shrunk.cause


def _first_step(failure: Failure, checks: Checks) -> str:
    """At which a compiled run and an eager one part, if a step can be named."""
    with suppress(FunctionRaised):
        difference = checks.function.first_compiled_difference(failure.sample)
        if difference and difference.step:
            places = (place_text(*x) for x in difference.step.lines if is_user_code(x[0]))
            return difference.where + "".join(f" on {x}" for x in islice(places, 1))
    return ""


def _factor_text(first: Failure, shrunk: Failure) -> str | None:
    """A factor counts if it stays as the sample shrinks, or follows one of its lengths."""
    if not (first.factor and shrunk.factor):
        return None
    small = dict(_lengths(shrunk))
    for power in (1, -1):
        before, after = first.factor**power, shrunk.factor**power
        for name, length in _lengths(first):
            if _is_close(before, length) and _is_close(after, small.get(name, 0)) and length > 1:
                if power == 1:
                    return f"is {length} times the truth, {name}"
                return f"is the truth divided by {length}, {name}"
    if not _is_close(first.factor, shrunk.factor):
        return None
    if _is_close(first.factor, -1):
        return "has the wrong sign"
    digits = 4 if abs(first.factor - 1) > FACTOR_TOLERANCE else 6
    return f"is {first.factor:.{digits}g} times the truth"


def _lengths(failure: Failure) -> Iterator[tuple[str, int]]:
    """Each length in its sample that a forgotten mean or sum might turn into a factor."""
    for index, leaf in enumerate(failure.sample.inputs.values()):
        if index == 0 and leaf.values.ndim > 0:
            yield "the batch size", len(leaf.values)
    for path, leaf in failure.sample.inputs.items():
        for axis, length in enumerate(leaf.values.shape):
            yield f"the length of axis {axis} of {name_of(path)}", length
        yield f"the size of {name_of(path)}", leaf.values.size


def _is_close(left: float, right: float) -> bool:
    return math.isclose(left, right, rel_tol=FACTOR_TOLERANCE)
