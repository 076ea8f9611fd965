"""NumPy's and SciPy's arrays, in and out of a worker. Like worker.py, it keeps to Python 3.7."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from difffuzz.backends.worker import Bits, bits_of, claims, cpu_vectors, stored


class Adapter:
    def __init__(self) -> None:
        self.sparse: Any = None
        self.versions = {"numpy": np.__version__}
        with contextlib.suppress(ImportError):  # a build of NumPy may stand alone
            import scipy.sparse

            self.sparse, self.versions["scipy"] = scipy.sparse, scipy.__version__

    def vectors(self) -> str:
        return cpu_vectors()

    def load(self, bits: Bits) -> Any:
        return np.frombuffer(bits.data, bits.dtype).reshape(bits.shape).copy()

    def export(self, x: Any) -> Any:
        if not (self.sparse and self.sparse.issparse(x)):
            return bits_of(x)
        if x.format in ("csr", "csc", "bsr"):
            used = x.indptr[-1]  # SciPy may keep spare room after the last entry
            return stored(
                x.format,
                x.shape,
                bits_of(x.indices[:used]),
                bits_of(x.data[:used]),
                starts=bits_of(x.indptr),
                block=list(map(int, getattr(x, "blocksize", ()))),
                **claims(x.has_sorted_indices, x.has_canonical_format),
            )
        coo = x.tocoo()
        canonical = x.format == "coo" and x.has_canonical_format
        indices = bits_of(np.stack(getattr(coo, "coords", None) or (coo.row, coo.col), axis=-1))
        return stored("coo", x.shape, indices, bits_of(coo.data), **claims(canonical, canonical))
