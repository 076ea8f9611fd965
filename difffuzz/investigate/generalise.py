"""Varying one thing at a time in a shrunk case, to learn what else its fault needs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from difffuzz.execute.failure import Failure
from difffuzz.investigate.title import listing
from difffuzz.model.case import Case, Dense, Operand
from difffuzz.model.derivative import nestings
from difffuzz.model.sparse import LAYOUTS, Sparse
from difffuzz.ops.op import Op
from difffuzz.shrink import edits
from difffuzz.shrink.candidates import edited, if_sparse
from difffuzz.shrink.shrinker import Shrinker


class Generaliser:
    def __init__(self, shrinker: Shrinker) -> None:
        self._shrinker = shrinker
        self._op, self._case = shrinker.best.judge.op, shrinker.best.case

    def dtypes(self, candidates: Sequence[str]) -> dict[str, Failure]:
        """The dtypes of the first array in which the fault shows: its own, and any of these."""
        case = self._case
        found = {case.dtype: self._shrinker.best}
        for dtype in candidates:
            operands = tuple(
                edits.in_dtype(each, dtype) if each.dtype == case.dtype else each
                for each in case.operands
            )
            varied = replace(case, operands=operands)
            if not (case.arrays and self._op.is_valid(varied)):  # an option names the dtype too
                options = {
                    name: dtype if x == case.dtype else x for name, x in case.options.items()
                }
                varied = replace(
                    varied, options=options if case.arrays else {**options, "dtype": dtype}
                )
            if dtype not in found and (failure := self._shows(varied)):
                found[dtype] = failure
        return found

    def modes(self) -> tuple[str, ...]:
        """Of a derivative: the modes in which the fault shows."""
        cases = map(self._case.in_modes, nestings(self._case.order) if self._case.order else ())
        return tuple(x.mode for x in cases if x.mode == self._case.mode or self._shows(x))

    def rank(self) -> list[str]:
        """Shrinking ends at vectors whether or not the fault needs them."""
        are_vectors = {len(array.shape) for array in self._case.arrays} == {1}
        if are_vectors and not self._case.options and not self._op.elementwise:
            for case in edited(self._case, lambda _, operand: _as_row(operand)):
                if self._is_gone(case):
                    return ["the operands are 1-d"]
        return []

    def order(self) -> list[str]:
        operands = self._case.operands
        if len(operands) != 2 or len(self._case.sparse_operands) != 1:
            return []
        place = "first" if isinstance(operands[0], Sparse) else "second"
        is_gone = self._is_gone(self._case.swapped)
        return [f"the sparse operand comes {place}"] if is_gone else []

    def layouts(self) -> list[str]:
        own = list(dict.fromkeys(array.layout for array in self._case.sparse_operands))
        if not own:
            return []
        if self._shows_when_dense():
            return ["no sparse layout, as dense operands show it too"]
        if len(own) > 1:
            return [f"the layouts are {listing(own, 'and')}"]
        others = [
            layout
            for layout in LAYOUTS
            if layout not in own and any(map(self._shows, self._in_layout(layout)))
        ]
        return [f"the layout is {listing(own + others, 'or')}"]

    def _shows(self, case: Case, op: Op | None = None) -> Failure | None:
        return None if self._shrinker.is_out_of_time else self._shrinker.vary(case, op)

    def _is_gone(self, case: Case) -> bool:
        """Whether the case is valid, and was tried without showing the fault."""
        is_valid = self._op.is_valid(case)
        return is_valid and not self._shows(case) and not self._shrinker.is_out_of_time

    def _shows_when_dense(self) -> bool:
        densify = if_sparse(lambda array: Dense(array.to_dense()))
        lenient = replace(self._op, requires=lambda case: True)
        return any(self._shows(x, lenient) for x in edited(self._case, lambda _, x: densify(x)))

    def _in_layout(self, layout: str) -> Iterator[Case]:
        """The case in that layout: as it is, and with its vectors made rows."""
        convert = if_sparse(edits.in_layout, layout)
        yield from edited(self._case, lambda _, operand: convert(operand))
        if any(len(array.shape) == 1 for array in self._case.arrays):
            yield from edited(self._case, lambda _, operand: convert(_as_row(operand)))


def _as_row(operand: Operand) -> Operand:
    return edits.with_leading_axis(operand) if len(operand.shape) == 1 else operand
