"""Matrices with a structure, a condition and a scale."""

from collections.abc import Callable
from math import log2, prod

import numpy as np
from numpy.random import Generator

from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import Array, Shape, cast, float_format, kind

# From a source of random entries of a given shape, and the number of rows and of columns.
Entries = Callable[[int, int], Array]
Kind = Callable[[Generator, Entries, int, int], Array]

_SIDES = (2, 3, 2, 3, 1, 4, 2, 3, 4, 5, 0)
_LARGE_SIDES = (8, 9, 17)  # past where libraries unroll, and then work in blocks
_NOT_FINITE_ODDS = 0.02  # rare, as LAPACK may hang on them


def _whole(values: Array) -> Array:
    return np.asarray(np.round(2 * values))


def _with_spectrum(entries: Entries, rows: int, columns: int, spectrum: Array) -> Array:
    left, right = (np.linalg.qr(entries(side, len(spectrum)))[0] for side in (rows, columns))
    return np.asarray(left * spectrum @ right.conj().T)


def plain(rng: Generator, entries: Entries, rows: int, columns: int) -> Array:
    return entries(rows, columns)


def whole(rng: Generator, entries: Entries, rows: int, columns: int) -> Array:
    return _whole(entries(rows, columns))


def well_conditioned(rng: Generator, entries: Entries, rows: int, columns: int) -> Array:
    return _with_spectrum(entries, rows, columns, rng.uniform(1, 3, min(rows, columns)))


def ill_conditioned(rng: Generator, entries: Entries, rows: int, columns: int) -> Array:
    spectrum = np.logspace(0, -rng.choice([2, 3, 4, 8, 12]), min(rows, columns))
    return _with_spectrum(entries, rows, columns, spectrum)


def repeated_values(rng: Generator, entries: Entries, rows: int, columns: int) -> Array:
    return _with_spectrum(entries, rows, columns, rng.choice([1.0, 2.0], min(rows, columns)))


def rank_deficient(rng: Generator, entries: Entries, rows: int, columns: int) -> Array:
    """Exactly so, as its entries are small whole numbers."""
    rank = max(min(rows, columns) - int(rng.choice([1, 1, 1, 2])), 0)
    return np.asarray(_whole(entries(rows, rank)) @ _whole(entries(rank, columns)))


def with_zero_lines(rng: Generator, entries: Entries, rows: int, columns: int) -> Array:
    kept = rng.random((1, columns) if rng.random() < 0.5 else (rows, 1)) < 0.6
    return _whole(entries(rows, columns)) * kept


def diagonal(rng: Generator, entries: Entries, rows: int, columns: int) -> Array:
    return _whole(entries(rows, columns)) * np.eye(rows, columns)


def triangular(rng: Generator, entries: Entries, rows: int, columns: int) -> Array:
    cut = np.triu if rng.random() < 0.5 else np.tril
    return cut(entries(rows, columns)) + 2 * np.eye(rows, columns)


def symmetric(rng: Generator, entries: Entries, rows: int, columns: int) -> Array:
    square = entries(max(rows, columns), max(rows, columns))
    return np.asarray((square + square.T)[:rows, :columns])


_KINDS: tuple[Kind, ...] = (
    *(whole, plain, well_conditioned, well_conditioned, ill_conditioned, repeated_values),
    *(rank_deficient, rank_deficient, with_zero_lines, diagonal, triangular, symmetric),
)


def adjoint(a: Array) -> Array:
    return np.asarray(np.swapaxes(a, -1, -2).conj())


def hermitian(a: Array) -> Array:
    return np.asarray(a + adjoint(a))


def definite(a: Array) -> Array:
    """Only semidefinite where `a` is singular."""
    return hermitian(a @ adjoint(a)) / 2


def draw_side(d: Drawing) -> int:
    is_large = not d.scope.is_small and d.sometimes() and d.sometimes()
    return d.pick(*_LARGE_SIDES) if is_large else min(d.pick(*_SIDES), 4 if d.scope.is_small else 5)


def draw_batch(d: Drawing, side: int) -> Shape:
    """A batch as long as the matrix's side shows whether the two get mixed up."""
    return d.pick((), (), (), (), (side,), (side,), (2,), (1,), (3, 1), (2, 2), (0,))


def draw_matrices(
    d: Drawing,
    shape: Shape,
    then: Callable[[Array], Array] = np.asarray,
    *,
    is_scaled: bool = True,
) -> Dense:
    """Each of a batch is of one of two kinds. `then` gives them a structure that the op needs."""
    rng, (*batch, rows, columns) = d.rng(), shape

    def entries(*sides: int) -> Array:
        real, imag = rng.standard_normal((2, *sides))
        return np.asarray(real + 1j * imag if kind(d.dtype) == "complex" else real)

    kinds = (d.pick(*_KINDS), d.pick(*_KINDS))
    each = [kinds[i % 2](rng, entries, rows, columns) for i in range(prod(batch))]
    values = then(np.array(each).reshape(shape) + 0.0)
    if is_scaled and d.pick(False, False, True):
        reach = log2(float_format(d.dtype).largest) / d.pick(4, 4, 2, 16)
        values = values * 2.0 ** round(d.pick(1, -1) * rng.uniform(reach / 2, reach))
    if values.size and rng.random() < _NOT_FINITE_ODDS:
        values.flat[rng.integers(values.size)] = rng.choice([np.nan, np.inf])
    return Dense(cast(values, d.dtype))
