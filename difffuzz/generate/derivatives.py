"""Which derivatives to take of a case, and in what directions."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, product

import numpy as np
from hypothesis import strategies as st

from difffuzz.generate.primitives import SEEDS
from difffuzz.model.case import Case, Operand
from difffuzz.model.derivative import MODES, Derivative, Mode, nestings
from difffuzz.model.dtypes import cast, float_format, is_inexact

# A prime above any ordinary side, so that the rows of an array differ.
DIRECTION_LENGTH = 11
ZEROS = 0.06
# A third derivative is held to differences of the second, which take many calls and dense operands.
_EXACT_ORDERS = (1, 1, 2)
_ORDERS = (*_EXACT_ORDERS * 3, 3)


def direction(source: random.Random) -> tuple[complex, ...]:
    """Numbers from 1/8 to 8 in size, and a few zeros. Every dtype holds them exactly."""

    def part() -> float:
        size = source.randrange(8, 16) * 2.0 ** source.randrange(-6, 0)
        return source.choice([size, -size])

    return tuple(
        0 if source.random() < ZEROS else complex(part(), part()) for _ in range(DIRECTION_LENGTH)
    )


@st.composite
def differentiated(draw: st.DrawFn, case: Case) -> Case:
    """The case must have a variable."""
    order = draw(st.sampled_from(_EXACT_ORDERS if case.sparse_operands else _ORDERS))
    modes = [draw(st.sampled_from(MODES)) for _ in range(order)]
    places = [draw(st.sampled_from(case.variables)) for _ in range(order)]
    if order > 1 and not case.sparse_operands:
        # People mostly repeat one derivative, and among all the mixtures that would be rare.
        modes = modes[:1] * order if draw(st.booleans()) else modes
        places = places[:1] * order if draw(st.booleans()) else places
    return _taken(differentiable_form(case), modes, places, random.Random(draw(SEEDS)))


def differentiable_form(case: Case) -> Case:
    """A derivative is taken of a plain call. Its operands may keep their strides."""
    return replace(case, target="new", context="plain", aliases=())


def tamed(case: Case) -> Case:
    """With ones for the numbers at which an op of many steps promises no derivative."""

    def tame(operand: Operand) -> Operand:
        if not is_inexact(operand.dtype):
            return operand
        limits, sizes = float_format(operand.dtype), np.abs(cast(operand.values, "complex128"))
        is_wild = ~(sizes < limits.largest**0.5) | ((sizes > 0) & (sizes < limits.tiny**0.5))
        return operand.with_values(np.where(is_wild, np.ones_like(operand.values), operand.values))

    return replace(case, operands=tuple(map(tame, case.operands)))


def redirected(case: Case, source: random.Random) -> Case:
    derivatives = (replace(each, direction=direction(source)) for each in case.derivatives)
    return replace(case, derivatives=tuple(derivatives))


def first_order(case: Case, number: int) -> Iterator[Case]:
    """By the first operand, in each mode."""
    return (_taken(case, [mode], [0], random.Random(number)) for mode in MODES)


def in_rotation(case: Case, number: int) -> Iterator[Case]:
    """A case's derivatives by every operand and pair of operands, which no seed changes.

    The modes share one true derivative, but each costs JAX its own compiles. So call number 0
    has them all, and later ones have reverse mode and take the others in rotation.
    """
    source, places = random.Random(number), case.variables
    for place in places:
        yield _taken(case, ["reverse"], [place], source)
    for place in places if number == 0 else places[number % max(len(places), 1) :][:1]:
        yield _taken(case, ["forward"], [place], source)
    ways = nestings(2)
    pairs = combinations_with_replacement(places, 2)
    for (count, pair), way in product(enumerate(pairs, number), range(len(ways))):
        if way == count % len(ways) or (number == 0 and pair == (places[0],) * 2):
            yield _taken(case, ways[way], pair[:: 1 if number % 3 else -1], source)


def _taken(case: Case, modes: Sequence[Mode], places: Sequence[int], source: random.Random) -> Case:
    pairs = zip(modes, places, strict=True)
    return replace(case, derivatives=tuple(Derivative(*each, direction(source)) for each in pairs))
