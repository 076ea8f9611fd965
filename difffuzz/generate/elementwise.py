"""The arguments of an elementwise op."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from hypothesis import strategies as st

from difffuzz.generate.arguments import Drawn
from difffuzz.generate.domains import anywhere
from difffuzz.generate.primitives import SEEDS
from difffuzz.generate.regions import Domain, alike
from difffuzz.generate.scope import Scope
from difffuzz.generate.shapes import DENSE_RANKS, draw_broadcastable, draw_shape
from difffuzz.generate.values import MAX_DISTINCT, draw_dense, draw_scalar, draw_values, sometimes
from difffuzz.model.case import SCALAR_DTYPES, Case, Operand, Scalar
from difffuzz.model.dtypes import INTEGERS, Array, Shape, cast, dtype_name, is_inexact, kind
from difffuzz.model.options import Option

MAX_DEGREE = 1000  # a polynomial takes time in proportion to its degree
_SORTS_OF_NUMBER = st.sampled_from(["any", "any", "any", "round", "wide", "tied"])
_ROUND_NUMBERS = st.sampled_from([2, 1, 0, -1, 3, -2, 0.5, -0.5])


@dataclass(frozen=True)
class Argument:
    domain: Domain = anywhere
    # Its dtypes in a case of a given dtype, where that is not simply the same.
    dtypes: Callable[[str], Sequence[str]] | None = None
    may_be_number: bool = True  # false where no library takes a Python number


@dataclass(frozen=True)
class Elementwise:
    """An `Arguments` that also says what it draws, for sweeps and refills."""

    operands: tuple[Argument, ...]
    options: Mapping[str, Sequence[Option]] = field(default_factory=dict)  # now and then
    orders: Mapping[str, Sequence[int]] = field(default_factory=dict)  # options always given
    on_floats: bool = False  # it converts integers first, so they need little time

    @property
    def domains(self) -> list[Domain]:
        return [each.domain for each in self.operands]

    @property
    def first_orders(self) -> dict[str, Option]:
        return {name: tried[0] for name, tried in self.orders.items()}

    def admits(self, case: Case) -> bool:
        orders = ((case.options[name], min(tried)) for name, tried in self.orders.items())
        return len(case.operands) == len(self.operands) and all(
            isinstance(order, int) and least <= order <= MAX_DEGREE for order, least in orders
        )

    def related(self, operands: Sequence[Operand], seed: int) -> list[Operand]:
        """Independent numbers are seldom of one size. Operands with the same domain are made so."""
        first, *others = operands
        return [first] + [
            other.with_values(_tied(first.values, other.values, seed + place))
            if self._are_alike(place, 0)
            else other
            for place, other in enumerate(others, 1)
        ]

    def __call__(self, draw: st.DrawFn, scope: Scope) -> Drawn:
        if (shape := scope.shape) is None:
            shape = draw_shape(draw, DENSE_RANKS, MAX_DISTINCT, long=draw(st.booleans()))
        common = scope.draw_dtype(draw)
        if self.on_floats and not is_inexact(common):
            common = scope.draw_dtype(draw)
        operands = self._draw_operands(draw, scope, shape, common)
        options: dict[str, Option] = {
            name: draw(st.sampled_from(values)) for name, values in self.orders.items()
        }
        for name, choices in self.options.items():
            if draw(st.integers(0, 2)) == 2:
                options[name] = draw(st.sampled_from(choices))
        return operands, options

    def _draw_operands(
        self, draw: st.DrawFn, scope: Scope, shape: Shape, common: str
    ) -> list[Operand]:
        count = len(self.operands)
        operands: list[Operand] = [
            draw_dense(
                draw,
                draw_broadcastable(draw, shape) if count > 1 else shape,
                self._draw_dtype(draw, scope, place, common),
                argument.domain,
            )
            for place, argument in enumerate(self.operands)
        ]
        if count == 1:
            return operands
        if sometimes(draw):
            operands = self.related(operands, draw(SEEDS))

        array_at = draw(st.integers(0, count - 1)) if sometimes(draw) else 0
        if array_at > 0 or sometimes(draw):
            for place, argument in enumerate(self.operands):
                stays = place == array_at or (count > 2 and sometimes(draw))
                if argument.may_be_number and not stays:
                    kin = operands[array_at] if self._are_alike(place, array_at) else None
                    operands[place] = _draw_number(draw, operands[place], argument.domain, kin)
        return operands

    def _are_alike(self, place: int, other: int) -> bool:
        own, others = self.operands[place], self.operands[other]
        return own.domain is others.domain and not (own.dtypes or others.dtypes)

    def _draw_dtype(self, draw: st.DrawFn, scope: Scope, place: int, common: str) -> str:
        if dtypes := self.operands[place].dtypes:
            return draw(st.sampled_from(dtypes(common)))
        if place == 0 or not sometimes(draw):
            return common
        of_other_sign = [x for x in INTEGERS if x in scope.dtypes and x[0] != common[0]]
        if common in INTEGERS and of_other_sign and draw(st.booleans()):
            return draw(st.sampled_from(of_other_sign))
        return scope.draw_dtype(draw)


def _draw_number(draw: st.DrawFn, like: Operand, domain: Domain, kin: Operand | None) -> Scalar:
    """Some have fast paths of their own, some fit no narrow dtype, and some are in an array."""
    match draw(_SORTS_OF_NUMBER):
        case "round" if like.dtype != "bool":
            number = draw(_ROUND_NUMBERS)
            return Scalar(np.array(float(number) if draw(st.booleans()) else number))
        case "wide" if like.dtype != "bool":
            source = draw(st.sampled_from(["int64", "int16"]))
            return Scalar(cast(draw_values(draw, (), source, domain), "int64"))
        case "tied" if kin is not None and kin.size:
            element = kin.values.flat[draw(st.integers(0, kin.size - 1))]
            return Scalar(cast(element, SCALAR_DTYPES[kind(kin.dtype)]))
    return draw_scalar(draw, like.dtype, domain)


def _tied(first: Array, other: Array, seed: int) -> Array:
    """As `alike`, for integers and mixed dtypes, which part ways only in their last digits."""
    dtype, source = dtype_name(other.dtype), dtype_name(first.dtype)
    if first.shape != other.shape or "bool" in (dtype, source):
        return other
    if dtype == source and is_inexact(dtype):
        return alike(first, other, seed)
    rng = np.random.default_rng(seed)
    tied = cast(np.where(np.isfinite(first), first, np.zeros_like(first)), dtype)
    if not is_inexact(dtype):
        tied = np.add(tied, cast(rng.integers(-1, 2, other.shape), dtype))
    return np.where(rng.random(other.shape) < 0.5, tied, other)
