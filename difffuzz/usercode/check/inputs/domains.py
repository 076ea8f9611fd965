"""Where an array's numbers may lie, and what structure they keep, as an example suggests."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from difffuzz.model.dtypes import Array, dtype_name, float_format
from difffuzz.model.vectors import coarsest_eps, is_complex, is_float, like, reals

Structure = Literal["", "fixed", "probabilities", "log-probabilities", "symmetric", "triangular"]
MARGIN = 2.0**-10  # from an end of the range that the example does not touch
_MIN_MASK_VALUE = 1e9  # as an attention mask adds to the scores
_MIN_ELEMENTS_TO_BOUND = 16


@dataclass(frozen=True)
class Domain:
    low: float = -math.inf
    high: float = math.inf
    structure: Structure = ""
    bound: str = ""  # of indices: the dimension that they stay under

    @classmethod
    def around(cls, values: Array) -> Self:
        """The domain that an example's array suggests."""
        if not (is_float(values) and values.size):
            return cls()
        numbers = reals(values)
        distinct = set(np.unique(numbers).tolist())
        is_mask = distinct in ({0, 1}, {-1, 1}) or not np.abs(numbers).max() < _MIN_MASK_VALUE
        if is_mask or is_complex(values):
            return cls(structure="fixed" if is_mask else _matrix_structure(values))
        structure = _row_structure(values) or _matrix_structure(values)
        if len(distinct) == 1 and not numbers[0]:
            return cls()
        tiny = float_format(dtype_name(values.dtype)).tiny
        smallest = max(float(np.abs(numbers).min()) * MARGIN, tiny)
        low = smallest if numbers.min() > 0 else 0 if numbers.min() == 0 else -math.inf
        if numbers.max() <= 0:
            return cls(high=-smallest if numbers.max() < 0 else 0, structure=structure)
        if np.abs(numbers).max() > 1 or len(distinct) == 1:
            return cls(low, structure=structure)
        # A few numbers may lie between -1 and 1 by accident. Many that fill the range do not.
        is_bounded = low >= 0 or (
            numbers.size >= _MIN_ELEMENTS_TO_BOUND and np.abs(numbers).max() > 0.5
        )
        high = 1 if np.abs(numbers).max() == 1 else 1 - max(MARGIN, 2 * coarsest_eps(values))
        return cls(max(low, -high), high, structure) if is_bounded else cls(structure=structure)

    def conform(self, numbers: Array, old: Array) -> Array:
        """These real numbers, moved into the domain, in the dtype and shape of `old`."""
        if self.structure == "fixed":
            return old
        with np.errstate(all="ignore"):
            if self.low >= 0 or self.high <= 0:
                numbers = np.abs(numbers) * (1 if self.low >= 0 else -1)
            values = like(old, np.clip(numbers, self.low, self.high))
            return like(old, reals(self._structured(values, old))) if values.size else values

    def _structured(self, values: Array, old: Array) -> Array:
        is_square = values.ndim > 1 and values.shape[-1] == values.shape[-2]
        match self.structure:
            case "probabilities":
                shares = values.astype(float) + np.finfo(float).tiny
                return np.asarray(shares / shares.sum(-1, keepdims=True))
            case "log-probabilities":
                logits = values.astype(float)
                return np.asarray(logits - np.logaddexp.reduce(logits, -1, keepdims=True))
            case "symmetric" if is_square:
                return np.asarray((values + _adjoint(values)) / 2)
            case "triangular":
                return np.asarray(values * (old != 0))
        return values


def _row_structure(values: Array) -> Structure:
    if values.ndim == 0 or values.shape[-1] < 2:
        return ""
    rows, close = values.astype(float), 8 * max(coarsest_eps(values), 2.0**-23)
    if (rows >= 0).all() and np.abs(rows.sum(-1) - 1).max() < close:
        return "probabilities"
    return "log-probabilities" if np.abs(np.logaddexp.reduce(rows, -1)).max() < close else ""


def _matrix_structure(values: Array) -> Structure:
    if values.ndim < 2 or not values.shape[-1] == values.shape[-2] > 1:
        return ""
    matrices = values.astype(complex)
    if len(np.unique(matrices)) == 1:
        return ""
    if np.allclose(matrices, _adjoint(matrices), rtol=1e-5, atol=0):
        return "symmetric"
    return "" if np.triu(matrices, 1).any() and np.tril(matrices, -1).any() else "triangular"


def _adjoint(matrices: Array) -> Array:
    return np.asarray(np.swapaxes(matrices, -1, -2).conj())
