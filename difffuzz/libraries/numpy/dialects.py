"""How code for NumPy and SciPy is written, and the ways in which it can run."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from difffuzz.backends.dialect import Dialect, Import, Parts, Write, is_plain
from difffuzz.libraries.numpy import adapter
from difffuzz.libraries.numpy.contexts import NUMPY_CONTEXTS
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.sparse import COMPRESSED, Sparse
from difffuzz.ops.api import Api

_INFERRED = ("float64", "int64", "bool", "complex128")


class NumPyDialect(Dialect):
    name = "numpy"
    own_libraries: ClassVar[tuple[str, ...]] = ("numpy", "scipy")
    adapter = adapter.__name__
    imports: ClassVar[Sequence[Import]] = (
        Import("numpy", "np", "import numpy as np"),
        Import("scipy", "scipy", "import scipy"),
        Import("scipy.sparse", "sparse", "from scipy import sparse"),
        Import("scipy.special", "special", "from scipy import special"),
    )
    layouts: ClassVar[tuple[str, ...]] = ("coo", "csr", "csc", "bsr", "dia", "lil", "dok")
    dtypes = tuple(dtype for dtype in DTYPES if dtype != "bfloat16")
    namespace = "np"
    contexts = NUMPY_CONTEXTS
    poisoning: ClassVar[Sequence[str]] = (
        "def poisoned(x):",
        '    memory = np.full(2 * x.size + 8192, np.nan if x.dtype.kind in "fc" else 77, x.dtype)',
        "    moved = np.lib.stride_tricks.as_strided(memory[4096:], x.shape, x.strides)",
        "    moved[...] = x",
        "    return moved",
    )

    def without_vectors(self, vectors: str) -> Mapping[str, str]:
        return {"NPY_DISABLE_CPU_FEATURES": vectors, "OPENBLAS_CORETYPE": "Nehalem"}

    def function_of(self, path: str) -> str:
        return re.sub(r"^scipy\.sparse\.[a-z]{3}_array\.", "scipy.sparse.sparray.", path)

    def needs(self, api: Api) -> tuple[str, ...]:
        module = ".".join(api.path.split(".")[:2])
        is_lazy = api.library == "scipy" and all(x.module != module for x in self.imports)
        return (module,) if is_lazy else ()

    def holds(self, array: Sparse) -> bool:
        is_flat = not (array.dense_shape or array.batch_shape)
        return super().holds(array) and is_flat and array.shape != () and array.dtype != "float16"

    def listed(self, numbers: str, dtype: str) -> str:
        suffix = "" if dtype in _INFERRED else f", {self.dtype(dtype)}"
        return f"np.array({numbers}{suffix})"

    def sparse(self, array: Sparse, write: Write) -> str:
        if is_plain(array):
            return f"sparse.{array.layout}_array({write(array.to_dense())})"
        if array.layout in COMPRESSED:
            starts, indices = array.compressed_indices()
            parts = ", ".join(map(write, (array.values, indices, starts)))
            return f"sparse.{array.layout}_array(({parts}), shape={array.shape})"
        axes = [write(column) for column in array.coords.T]
        parts = f"{write(array.values)}, ({', '.join(axes)}{',' if len(axes) == 1 else ''})"
        conversion = "" if array.layout == "coo" else f".to{array.layout}()"
        return f"sparse.coo_array(({parts}), shape={array.shape}){conversion}"

    def to_dense(self, name: str) -> str:
        return f"{name}.toarray()"

    def validation(self, layout: str) -> str:
        if layout == "coo":
            return "sparse.coo_array((result.tocoo().data, result.tocoo().coords), result.shape)"
        return "result.check_format(full_check=True)"

    def parts(self, layout: str) -> Parts:
        canonical = "result.has_canonical_format"
        if layout == "coo":
            return Parts("np.stack(result.tocoo().coords, -1)", "", canonical, canonical)
        return Parts("result.indices", "result.indptr", "result.has_sorted_indices", canonical)
