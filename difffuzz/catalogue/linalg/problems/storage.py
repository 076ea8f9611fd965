"""The whole matrices that triangles and bands stand for."""

import numpy as np

from difffuzz.catalogue.linalg.problems.declare import provided, regular
from difffuzz.generate.matrices import adjoint
from difffuzz.model.dtypes import Array


def mirrored(a: Array, *, lower: bool, hermitian: bool = True) -> Array:
    provided(not (hermitian and np.diag(a).imag.any()))
    kept = np.tril(a, -1) if lower else np.triu(a, 1)
    return np.asarray(kept + np.diag(np.diag(a)) + (adjoint(kept) if hermitian else kept.T))


def positive_definite(a: Array) -> Array:
    provided(np.linalg.eigvalsh(a)[0] > 0)
    return regular(a)


def from_bands(bands: Array, above: int) -> Array:
    """Row `above` of the bands is the diagonal, and each element keeps its column."""
    rows, columns = np.indices((bands.shape[1],) * 2)
    band = above + rows - columns
    return np.where((band >= 0) & (band < len(bands)), bands[band % len(bands), columns], 0)


def to_bands(a: Array, below: int, above: int, corners: Array | float = 0) -> Array:
    band, columns = np.indices((below + above + 1, side := a.shape[-1]))
    rows = band - above + columns
    return np.where((rows >= 0) & (rows < side), a[..., rows % side, columns], corners)


def from_half_bands(bands: Array, *, lower: bool) -> Array:
    return mirrored(from_bands(bands, 0 if lower else len(bands) - 1), lower=lower)


def to_half_bands(a: Array, width: int, *, lower: bool, corners: Array | float = 0) -> Array:
    return to_bands(a, width * lower, width * (not lower), corners)
