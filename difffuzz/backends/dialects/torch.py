from collections.abc import Mapping, Sequence
from math import prod

from difffuzz.backends.dialects.base import Dialect, Import, Parts, Write, is_plain
from difffuzz.model.dtypes import Shape
from difffuzz.model.sparse import BY_COLUMN, COMPRESSED, Sparse
from difffuzz.ops.api import Api

_INFERRED = ("float32", "int64", "bool", "complex64")


class TorchDialect(Dialect):
    name = "torch"
    libraries = ("torch",)
    modules = (
        *("torch", "torch.special", "torch.linalg", "torch.fft", "torch.nn.functional"),
        *("torch.sparse", "torch.signal.windows"),
    )
    imports = (
        Import("torch", "torch", "import torch"),
        Import("torch.nn.functional", "F", "import torch.nn.functional as F"),
    )
    layouts = ("coo", *COMPRESSED)
    namespace = "torch"
    internal_marker = "INTERNAL ASSERT FAILED"
    transforms = "torch.func"
    has_tape = True
    transforms_need = ("torch._dynamo", "torch._decomp.decompositions_for_jvp")

    def without_vectors(self, vectors: str) -> Mapping[str, str]:
        return {"ATEN_CPU_CAPABILITY": "default"}

    def holds(self, array: Sparse) -> bool:
        # A compressed tensor with unsorted or repeated indices breaks torch's invariants.
        is_valid = array.layout == "coo" or (array.is_canonical and array.sparse_axes >= 2)
        return super().holds(array) and is_valid

    def listed(self, numbers: str, dtype: str) -> str:
        suffix = "" if dtype in _INFERRED else f", dtype={self.dtype(dtype)}"
        return f"torch.tensor({numbers}{suffix})"

    def repeated(self, pattern: str, length: int, shape: Shape) -> str:
        size = prod(shape)
        return f"{pattern}.repeat({-(-size // length)})[:{size}].reshape({shape})"

    def packed(self, expression: str) -> str:
        return f"{expression}.contiguous()"

    def in_place(self, call: str, name: str) -> str:
        function, _, arguments = call.partition("(")
        if function.startswith("F."):
            return f"{call[:-1]}, inplace=True)"
        return f"torch.Tensor.{function.rpartition('.')[2]}_({arguments}"

    def works_in_place(self, api: Api, *, is_elementwise: bool) -> bool:
        takes_a_first = not api.template or f"{api.path}(a" in api.template
        return takes_a_first and not api.path.startswith(("torch.linalg.", "torch.fft."))

    def sparse(self, array: Sparse, write: Write) -> str:
        if is_plain(array) and array.dtype not in ("uint16", "uint32", "uint64"):
            suffix = "" if array.layout == "coo" else f"_{array.layout}"
            return f"{write(array.to_dense())}.to_sparse{suffix}()"
        if array.layout == "coo":
            parts = f"{write(array.coords.T)}, {write(array.values)}, {array.shape}"
            flag = ", is_coalesced=True" if array.is_coalesced else ""
            # Left alone, torch marks a tensor with fewer than two entries as coalesced.
            flag = ", is_coalesced=False" if not flag and len(array.coords) < 2 else flag
            return f"torch.sparse_coo_tensor({parts}{flag})"
        starts, indices = array.compressed_indices()
        values = array.values.reshape(*indices.shape, *array.values.shape[1:])
        parts = ", ".join(map(write, (starts, indices, values)))
        return f"torch.sparse_{array.layout}_tensor({parts}, {array.shape})"

    def to_dense(self, name: str) -> str:
        return f"{name}.to_dense()"

    def converted(self, name: str, like: str) -> str:
        return f"{name}.to({like}.dtype)"

    def parts(self, layout: str) -> Parts:
        if layout == "coo":
            return Parts("result._indices().T", "", *["result.is_coalesced()"] * 2)
        major, minor = ("col", "row") if layout in BY_COLUMN else ("row", "col")
        return Parts(f"result.{minor}_indices()", f"result.c{major}_indices()", "", "")

    def validation(self, layout: str) -> str:
        parts = self.parts(layout)
        compressed = f"{parts.starts}, {parts.indices}, result.values()"
        arrays = "result._indices(), result._values()" if layout == "coo" else compressed
        return f"torch.sparse_{layout}_tensor({arrays}, result.shape, check_invariants=True)"

    def common_dtype(self, names: Sequence[str]) -> str:
        # torch.result_type takes exactly two operands.
        first, *others = names
        for other in others:
            first = f"torch.zeros(1, dtype=torch.result_type({first}, {other}))"
        return first
