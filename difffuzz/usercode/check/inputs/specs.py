"""Arguments from text such as `float32[n,3]:0..1`."""

import ast
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from difffuzz.generate import regions
from difffuzz.model.dtype_names import dtype_called
from difffuzz.model.dtypes import cast, integer_range, is_inexact, kind, numpy_dtype
from difffuzz.model.errors import BadInput
from difffuzz.model.vectors import reals
from difffuzz.usercode.check.inputs.domains import Domain
from difffuzz.usercode.check.inputs.sample import Leaf

MAX_ARGUMENT_ELEMENTS = 2**22  # of one argument
MAX_AXES = 16
DEFAULT_INTEGER_RANGE = (0, 9)
_SPEC = re.compile(
    r"(?P<dtype>(?!(?:True|False|None)$)[A-Za-z][\w.]*)(\[(?P<axes>[^\]]*)\])?(:(?P<low>.*?)\.\.(?P<high>.*))?"
)
_FORM = "It takes the form float32[n,3], float32[n]:0..1 or int64[n]:0..<k, or is a Python literal"


@dataclass(frozen=True)
class ArraySpec:
    dtype: str
    axes: tuple[str | int, ...]
    domain: Domain
    ranges: Mapping[str, range] = field(default_factory=dict)  # of the lengths of named axes

    def draw(self, lengths: Mapping[str, int], rng: Generator) -> Leaf:
        shape = tuple(x if isinstance(x, int) else lengths[x] for x in self.axes)
        names = tuple(None if isinstance(x, int) else x for x in self.axes)
        low, high = self.domain.low, self.domain.high
        if self.dtype == "bool":
            values = regions.coin_flips(rng, math.prod(shape), self.dtype).reshape(shape)
        elif not is_inexact(self.dtype):
            high = lengths[self.domain.bound] - 1 if self.domain.bound else high
            values = rng.integers(int(low), max(int(high), int(low)), shape, self.dtype, True)
        else:
            blank = np.zeros(shape, numpy_dtype(self.dtype))
            size = reals(blank).size
            if math.isfinite(high - low):
                numbers = rng.uniform(low, high, size)
            elif math.isfinite(end := low if math.isfinite(low) else high):
                numbers = end + np.abs(rng.standard_normal(size)) * (1 if end == low else -1)
            else:
                numbers = rng.standard_normal(size)
            values = self.domain.conform(numbers, blank)
        return Leaf(cast(values, self.dtype), self.domain, names, ranges=self.ranges)


def parse(text: str) -> Any:
    """An ArraySpec, or a constant."""
    parts = _SPEC.fullmatch(text.replace(" ", ""))
    if not parts:
        try:
            return ast.literal_eval(text.strip())
        except (ValueError, SyntaxError, MemoryError, RecursionError, TypeError):
            raise _bad(text, _FORM) from None
    try:
        dtype = dtype_called(parts["dtype"])
    except BadInput as error:
        problem = str(error)[0].upper() + str(error)[1:]
        hint = "" if parts["axes"] else ". A string needs quotes of its own"
        raise _bad(text, problem + hint) from None
    words = [x.partition("=") for x in parts["axes"].split(",")] if parts["axes"] else []
    axes = tuple(_axis(text, name) for name, _, _ in words)
    ranges = {name: _lengths(text, name, ends) for name, is_given, ends in words if is_given}
    if (
        len(axes) > MAX_AXES
        or math.prod(x for x in axes if isinstance(x, int)) > MAX_ARGUMENT_ELEMENTS
    ):
        raise _bad(text, f"The limits are {MAX_AXES} axes and {MAX_ARGUMENT_ELEMENTS:,} elements")
    return ArraySpec(dtype, axes, _domain(text, dtype, parts["low"], parts["high"]), ranges)


def _axis(text: str, word: str) -> str | int:
    if word.isascii() and word.isdigit() and len(word) < 20:
        return int(word)
    if not word.isidentifier():
        raise _bad(text, f"An axis is a name or a whole number, and {word[:40]!r} is neither")
    return word


def _lengths(text: str, name: str, ends: str) -> range:
    parts = re.fullmatch(r"(\d{1,9})(?:\.\.(\d{1,9}))?", ends, re.ASCII)
    lengths = range(int(parts[1]), int(parts[2] or parts[1]) + 1) if parts else range(0)
    if not (name.isidentifier() and lengths and lengths[-1] <= MAX_ARGUMENT_ELEMENTS):
        raise _bad(
            text, f"An axis takes a range such as n=1..4096, up to {MAX_ARGUMENT_ELEMENTS:,}"
        )
    return lengths


def _domain(text: str, dtype: str, low: str | None, high: str | None) -> Domain:
    if low is None or high is None:
        return Domain(*DEFAULT_INTEGER_RANGE) if kind(dtype) == "integer" else Domain()
    if kind(dtype) in ("bool", "complex"):
        raise _bad(text, f"{dtype} takes no range")
    bound = high[1:] if high.startswith("<") and not is_inexact(dtype) else ""
    try:
        number = float if is_inexact(dtype) else int
        ends = number(low or "-inf"), number(low if bound else high or "inf")
    except ValueError:
        raise _bad(text, f"The ends of its range must be {dtype} numbers") from None
    lowest, highest = (-math.inf, math.inf) if is_inexact(dtype) else integer_range(dtype)
    if not lowest <= ends[0] <= ends[1] <= highest or math.inf in (ends[0], -ends[1]):
        raise _bad(text, f"Its range must go upward, within that of {dtype}")
    return Domain(*ends, bound=bound)


def _bad(text: str, problem: str) -> BadInput:
    return BadInput(f"{text[:80]!r} is not a spec. {problem}")
