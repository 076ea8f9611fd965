"""The part of the input space that a run may draw from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from hypothesis import strategies as st

from difffuzz.generate.sparsity import draw_sparse, holds
from difffuzz.generate.values import sometimes
from difffuzz.model.dtypes import HALVES, Shape
from difffuzz.model.sparse import Sparse

# How often each is drawn, beside 1 for the rest. More libraries accept these.
_WEIGHTS = {
    "float32": 10,
    "float64": 6,
    "float16": 2,
    "bfloat16": 2,
    "int64": 3,
    "complex64": 2,
    "bool": 2,
    "coo": 10,
    "csr": 6,
    "csc": 3,
    "bsr": 3,
    "bsc": 2,
}


@dataclass(frozen=True)
class Scope:
    dtypes: tuple[str, ...]
    layouts: tuple[str, ...]
    is_small: bool = False  # for derivatives, each element of which reads the inputs many times
    is_ordinary: bool = False  # for a distribution: its usual parameters, and points in its body
    shape: Shape | None = None  # for a step of a program: of the array that it is to take
    functions: tuple[
        str, ...
    ] = ()  # of an op that holds several: those that are wanted, if not all
    favours_halves: bool = False  # as kernels do

    def among(self, functions: Iterable[str]) -> list[str]:
        return [x for x in functions if x in self.functions or not self.functions]

    def within(self, dtypes: tuple[str, ...]) -> "Scope":
        return replace(self, dtypes=tuple(name for name in self.dtypes if name in dtypes))

    def draw_dtype(self, draw: st.DrawFn) -> str:
        return draw(self._dtypes)

    def draw_dtype_beside(self, draw: st.DrawFn, dtype: str) -> str:
        """The dtype of a further operand: nearly always the same."""
        return self.draw_dtype(draw) if sometimes(draw) and draw(st.booleans()) else dtype

    def draw_layout(self, draw: st.DrawFn) -> str:
        return draw(self._layouts)

    def draw_sparse(
        self, draw: st.DrawFn, shape: Shape, dtype: str, beside: str | None = None
    ) -> Sparse:
        """A sparse array, mostly in the layout `beside` where that is given."""
        layout = self.draw_layout(draw) if beside is None or sometimes(draw) else beside
        return draw_sparse(draw, shape, dtype, layout if holds(layout, shape) else "coo")

    @cached_property
    def _dtypes(self) -> st.SearchStrategy[str]:
        halves = [name for name in self.dtypes if name in HALVES and self.favours_halves]
        return _weighted((*self.dtypes, *halves, *halves))

    @cached_property
    def _layouts(self) -> st.SearchStrategy[str]:
        return _weighted(self.layouts)


def _weighted(names: tuple[str, ...]) -> st.SearchStrategy[str]:
    return st.sampled_from([name for name in names for _ in range(_WEIGHTS.get(name, 1))])
