"""The arguments of an elementwise op."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from hypothesis import strategies as st

from difffuzz.generate.arguments import Drawn
from difffuzz.generate.domains import anywhere
from difffuzz.generate.primitives import SEEDS
from difffuzz.generate.regions import Domain, alike
from difffuzz.generate.scope import Scope
from difffuzz.generate.shapes import DENSE_RANKS, draw_broadcastable, draw_shape
from difffuzz.generate.values import MAX_DISTINCT, draw_dense, draw_scalar, sometimes
from difffuzz.model.case import Case, Operand
from difffuzz.model.dtypes import is_inexact
from difffuzz.model.options import Option

MAX_DEGREE = 1000  # a polynomial takes time in proportion to its degree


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
            other.with_values(alike(first.values, other.values, seed + place))
            if self.domains[place] is self.domains[0]
            else other
            for place, other in enumerate(others, 1)
        ]

    def __call__(self, draw: st.DrawFn, scope: Scope) -> Drawn:
        shape = draw_shape(draw, DENSE_RANKS, MAX_DISTINCT, long=draw(st.booleans()))
        common = scope.draw_dtype(draw)
        if self.on_floats and not is_inexact(common):
            common = scope.draw_dtype(draw)
        count = len(self.operands)
        array_at = draw(st.integers(0, count - 1)) if count > 1 and sometimes(draw) else 0
        with_scalars = count > 1 and (array_at > 0 or sometimes(draw))

        operands: list[Operand] = []
        for place, argument in enumerate(self.operands):
            dtype = self._draw_dtype(draw, scope, place, common)
            if with_scalars and place != array_at and argument.may_be_number:
                operands.append(draw_scalar(draw, dtype, argument.domain))
            else:
                own = draw_broadcastable(draw, shape) if count > 1 else shape
                operands.append(draw_dense(draw, own, dtype, argument.domain))

        if count > 1 and sometimes(draw):
            operands = self.related(operands, draw(SEEDS))

        options: dict[str, Option] = {
            name: draw(st.sampled_from(values)) for name, values in self.orders.items()
        }
        for name, choices in self.options.items():
            if draw(st.integers(0, 2)) == 2:
                options[name] = draw(st.sampled_from(choices))
        return operands, options

    def _draw_dtype(self, draw: st.DrawFn, scope: Scope, place: int, common: str) -> str:
        if dtypes := self.operands[place].dtypes:
            return draw(st.sampled_from(dtypes(common)))
        if place == 0 or len(self.operands) > 2 or not sometimes(draw):
            return common
        other = scope.draw_dtype(draw)
        # No integer dtype holds both uint64 and a signed one.
        clash = "uint64" in (common, other) and "i" in (common[0], other[0])
        return common if clash else other
