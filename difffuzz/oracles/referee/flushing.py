"""Treating subnormal numbers as zero, as several libraries' conventions do."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from difffuzz.judge.inputs import Input
from difffuzz.model.dtypes import float_format, is_inexact
from difffuzz.oracles.referee.expectation import Expectation


def flushings(expectation: Expectation) -> Iterator[Expectation]:
    """Of its result alone, and then of its inputs too, if any is subnormal."""
    yield replace(expectation, flushes=True)
    if (flushed := expectation.reread(_flushed)).element is not expectation.element:
        yield replace(flushed, flushes=True)


def smallest_normal(dtype: str) -> float:
    return float_format(dtype).tiny if is_inexact(dtype) else 0


def _flushed(given: Input) -> Input:
    tiny = smallest_normal(given.dtype)

    def flush(part: Any) -> Any:
        if isinstance(part, complex):
            return complex(flush(part.real), flush(part.imag))
        return math.copysign(0, part) if abs(part) < tiny else part

    is_small = any(0 < abs(x) < tiny for part in given.parts for x in (part.real, part.imag))
    return replace(given, parts=tuple(map(flush, given.parts))) if is_small else given
