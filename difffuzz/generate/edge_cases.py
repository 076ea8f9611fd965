"""Cases for an elementwise op that no seed changes."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from difffuzz.generate.arguments import Drawn
from difffuzz.generate.domains import anywhere, moderate, moderate_positive
from difffuzz.generate.elementwise import Argument, Elementwise
from difffuzz.generate.regions import expand, landmarks, regions_of, without_nan_payloads
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import (
    DTYPES,
    Array,
    cast,
    component,
    float_format,
    integer_range,
    is_inexact,
    kind,
    numpy_dtype,
)
from difffuzz.model.options import Option

# It holds every pair of special values. One length throughout costs JAX one compile a dtype.
EDGE_CASE_LENGTH = 17 * 17
EXHAUSTIBLE = ("float16", "bfloat16", "float32")

_FULLY_TRIED = ("float32", "float64")
_TYPICAL_INTEGERS = ("int64", "int8", "uint8")


def edge_arguments(arguments: Elementwise, dtypes: Sequence[str]) -> Iterator[Drawn]:
    """In each dtype: the special values paired across the arguments, then a blend of all regions.

    A run starts with these, so that what is easy to find does not depend on luck.
    """
    dtypes = [each for each in DTYPES if each in dtypes]
    if arguments.on_floats and any(map(is_inexact, dtypes)):
        dtypes = [x for x in dtypes if kind(x) != "integer" or x in _TYPICAL_INTEGERS]
    seeds, ties = itertools.count(), itertools.count()
    for dtype in dtypes:
        is_full = dtype in _FULLY_TRIED or dtype == dtypes[0]
        for number, options in enumerate(_option_sets(arguments, is_full)):
            for own in _operand_dtypes(arguments, dtype):
                yield (specials := _paired_specials(arguments.operands, own)), options
                yield from ((each, options) for each in _less_likely_refused(specials))
                for _ in range(3 if is_full and number == 0 else int(is_inexact(dtype))):
                    pairs = zip(arguments.operands, own, strict=True)
                    blends = [_blend(*pair, next(seeds)) for pair in pairs]
                    yield arguments.related([Dense(each) for each in blends], next(ties)), options
    # Integers take other code than floats, on which an option may mean something else.
    for own in _operand_dtypes(arguments, "int64") if "int64" in dtypes else ():
        for name, choices in arguments.options.items():
            specials = _paired_specials(arguments.operands, own)
            yield from ((specials, {**arguments.first_orders, name: x}) for x in choices)


def every_value(dtype: str, length: int, part: int) -> Array:
    """The floats whose bits count from `part * length`."""
    unsigned = f"u{numpy_dtype(dtype).itemsize}"
    bits = np.arange(length, dtype=unsigned) + np.array(part * length, unsigned)
    with np.errstate(all="ignore"):
        return without_nan_payloads(bits.view(numpy_dtype(dtype)))


def special_values(dtype: str, *, extremes: bool = True) -> Array:
    if dtype == "bool":
        return np.array([False, True])
    if kind(dtype) == "integer":
        low, high = integer_range(dtype)
        plain = [0, 1, 2, 3, 6, 7, 12, -1, -2, -3, -12]
        ends = [low, low + 1, high // 2 + 1, high - 1, high] if extremes else []
        return np.array([each for each in plain + ends if each >= low], dtype)
    limits = float_format(dtype)
    sizes = [0.0, 0.5, 1.0, 2.0, 3.0, math.inf, *([limits.tiny, limits.largest] * extremes)]
    return cast([*sizes, *(-size for size in sizes), math.nan], dtype)


def _option_sets(arguments: Elementwise, in_full: bool) -> Iterator[dict[str, Option]]:
    """The plainest first. In full, every other order too, and each option once."""
    plainest = arguments.first_orders
    yield plainest
    if in_full:
        for name, orders in arguments.orders.items():
            yield from ({**plainest, name: order} for order in orders[1::2])
        yield from ({**plainest, name: choices[0]} for name, choices in arguments.options.items())


def _operand_dtypes(arguments: Elementwise, dtype: str) -> Iterator[tuple[str, ...]]:
    choices = [each.dtypes(dtype)[:2] if each.dtypes else [dtype] for each in arguments.operands]
    return itertools.product(*choices)


def _paired_specials(operands: Sequence[Argument], dtypes: Sequence[str]) -> list[Dense]:
    """Every combination where they fit, and else a sample. A complex number's parts pair too."""
    columns = [
        special_values(component(dtype), extremes=each.domain not in (moderate, moderate_positive))
        for each, dtype in zip(operands, dtypes, strict=True)
        for _ in range(2 if kind(dtype) == "complex" else 1)
    ]
    if len(columns) == 1 and kind(dtypes[0]) == "float":
        columns = [np.concatenate([columns[0], _at_landmarks(dtypes[0])])]
    sides = [len(column) for column in columns]
    total = math.prod(sides)
    chosen = np.random.default_rng(0).choice(total, min(total, EDGE_CASE_LENGTH), replace=False)
    places = np.unravel_index(np.resize(chosen, EDGE_CASE_LENGTH), sides)
    picked = iter([column[at] for column, at in zip(columns, places, strict=True)])
    return [
        Dense(np.stack([next(picked), next(picked)], -1).view(dtype).ravel())
        if kind(dtype) == "complex"
        else Dense(next(picked))
        for dtype in dtypes
    ]


def _less_likely_refused(operands: Sequence[Dense]) -> Iterator[list[Dense]]:
    """One integer can get a whole array refused, as a divisor of 0 or a negative exponent does."""
    *others, last = operands
    if others and kind(last.dtype) == "integer":
        for is_kept in (last.values != 0, last.values > 0)[: 2 if last.values.min() < 0 else 1]:
            yield [*others, Dense(np.where(is_kept, last.values, np.ones_like(last.values)))]


def _at_landmarks(dtype: str) -> Array:
    """A lone operand leaves room for each landmark, and a near and a far step to either side."""
    steps = [0, *(sign * step for sign in (1, -1) for step in (8 * float_format(dtype).eps, 0.002))]
    sizes = np.outer(landmarks(dtype), np.add(steps, 1)).ravel()
    return cast([*sizes, *-sizes], dtype)


@lru_cache(2048)  # most ops have the same arguments
def _blend(argument: Argument, dtype: str, seed: int) -> Array:
    regions = regions_of(dtype, varied=True)
    domain = anywhere if kind(dtype) == "complex" else argument.domain
    # In small portions, as a region draws one scale for all of its values.
    recipes = list(enumerate([*regions] * 3, seed << 8))
    each = -(-EDGE_CASE_LENGTH // len(recipes))
    values = np.concatenate([expand([region], i, each, dtype, domain) for i, region in recipes])
    return np.random.default_rng(seed).permutation(values)[:EDGE_CASE_LENGTH]
