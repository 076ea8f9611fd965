"""How code for torch is written, and the ways in which it can run."""

from collections.abc import Mapping, Sequence
from functools import reduce
from math import prod
from types import MappingProxyType
from typing import ClassVar

import numpy as np

from difffuzz.backends.dialect import (
    CUDA_MEMORY_MARKERS,
    Compiles,
    Dialect,
    Gpu,
    Import,
    Parts,
    Write,
    function_lines,
    is_plain,
)
from difffuzz.libraries.torch import adapter, compilers
from difffuzz.libraries.torch.contexts import TORCH_CONTEXTS
from difffuzz.model.case import Case, Dense, Scalar
from difffuzz.model.dtypes import Shape
from difffuzz.model.sparse import BY_COLUMN, COMPRESSED, Sparse
from difffuzz.ops.api import Api
from difffuzz.ops.op import Accuracy, Op

_INFERRED = ("float32", "int64", "bool", "complex64")


class TorchDialect(Dialect):
    name = "torch"
    own_libraries = ("torch",)
    adapter = adapter.__name__
    imports = (
        Import("torch", "torch", "import torch"),
        Import("torch.nn.functional", "F", "import torch.nn.functional as F"),
    )
    layouts: ClassVar[tuple[str, ...]] = ("coo", *COMPRESSED)
    namespace = "torch"
    contexts = TORCH_CONTEXTS
    poisoning = (
        "torch.use_deterministic_algorithms(True, warn_only=True)  # so that `empty` gives NaN",
        "poisoned = lambda x: "
        "x.new_empty(2 * x.numel() + 8192).as_strided(x.shape, x.stride(), 4096).copy_(x)",
    )
    poisoning_needs = ("torch._inductor.config",)
    one_thread = ("torch.set_num_threads(1)",)
    internal_markers: ClassVar[tuple[str, ...]] = ("INTERNAL ASSERT FAILED",)
    memory_markers: ClassVar[tuple[str, ...]] = (*Dialect.memory_markers, "can't allocate memory")
    asserts_arguments = True
    compiler_errors = ("InductorError", "BackendCompilerFailed")
    # While AOTAutograd traces, torch's own checks raise as they would in any call.
    compiler_refusal = r"^BackendCompilerFailed: RuntimeError|NotImplementedError|[Nn]ot supported"
    meanings_since = MappingProxyType({"torch.angle": "1.8", "torch.floor_divide": "1.13"})
    transforms = "torch.func"
    has_tape = True
    no_derivative_markers = ("does not require grad", "is not differentiable with respect to")
    chooses_vectors_late = True
    tape_needs = ("torch.fx.experimental.symbolic_shapes",)
    transforms_need = ("torch._dynamo", "torch._decomp.decompositions_for_jvp")

    def without_vectors(self, vectors: str) -> Mapping[str, str]:
        in_kernel_libraries = {"ONEDNN_MAX_CPU_ISA": "SSE41", "MKL_ENABLE_INSTRUCTIONS": "SSE4_2"}
        return {**TorchScalar.required_env, **in_kernel_libraries}

    def has_kernels_by_cpu(self, op: Op, case: Case) -> bool:
        """oneDNN and MKL have elementwise functions too."""
        return not op.is_sparse and op.accuracy_on(case) is not Accuracy.EXACT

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

    def function_of(self, path: str) -> str:
        return path.replace("torch.Tensor.", "torch.")

    def answers_for(self, op: Op, api: Api, case: Case) -> bool:
        # Its notes on numerical accuracy say that an inf or NaN may make LAPACK segfault.
        is_lapack = op.finite_only and op.family == "linalg"
        return not is_lapack or all(np.isfinite(each.values).all() for each in case.arrays)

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

    def common_dtype(self, operands: Mapping[str, Dense]) -> str:
        """`torch.result_type` takes two operands. It ranks arrays over 0-d ones, and those over
        Python numbers, so each step has to keep its operands' rank."""

        def promoted(names: Sequence[str], shape: str) -> list[str]:
            pair = f"torch.zeros({shape}, dtype=torch.result_type({{}}, {{}}))"
            return [reduce(pair.format, names)] if names else []

        numbers = [name for name, x in operands.items() if isinstance(x, Scalar)]
        arrays = [name for name, x in operands.items() if x.shape]
        zero_dim = [name for name in operands if name not in (*numbers, *arrays)]
        lesser = promoted([*zero_dim, *numbers], "()") if zero_dim or not arrays else numbers
        return promoted([*arrays, *lesser], "1")[0]

    def gradient_on_tape(self, value: str, by: str, cotangent: str, *, is_last: bool) -> str:
        more = "" if is_last else ", create_graph=True"
        return f"torch.autograd.grad({value}, {by}, {cotangent}{more})[0]"

    def put_on_tape(self, name: str) -> str:
        return f"{name}.requires_grad_()"


class TorchScalar(TorchDialect):
    """The kernels that a CPU with no vector instructions gets."""

    variant = "scalar"
    condition = "it runs in the scalar kernels"
    required_env = MappingProxyType({"ATEN_CPU_CAPABILITY": "default"})


class TorchCompile(TorchDialect):
    variant = "compile"
    condition = "it is compiled"
    uncompiled = TorchDialect()
    layouts = ()
    has_tape = False  # the transforms can be compiled along with the call
    compiles = Compiles(typical_seconds=1.5, max_seconds=120, refills=100, patience=5)
    compiler = compilers.Inductor()
    compiler_probe = "result = torch.compile(lambda a: a + {}, fullgraph=True)(torch.ones(2))"
    environment = MappingProxyType(
        {"TORCHINDUCTOR_COMPILE_THREADS": "1", "SYMPY_CACHE_SIZE": "20000"}
    )
    # The first compile takes ten times as long as the others, and needs a C++ compiler.
    warm_up = (
        "f = torch.compile(lambda a: (a + 1, torch.compiler.is_compiling()), fullgraph=True)",
        'assert f(torch.ones(2))[1], "it is turned off"',
    )
    chooses_vectors_late = False  # that was a call

    def enclosed(self, call: list[str], arrays: Sequence[str]) -> tuple[list[str], list[str]]:
        """torch may fall back to eager calls in silence, so the worker learns if it did."""
        decorator = "torch.compile(fullgraph=True, dynamic=False)"
        definition = function_lines(decorator, arrays, call, ", torch.compiler.is_compiling()")
        return definition, [f"result, was_compiled = compiled({', '.join(arrays)})"]


class TorchVmap(TorchDialect):
    variant = "vmap"
    condition = "it is batched by vmap"
    compiler = compilers.TorchVmap()
    takes_single_calls = False  # the plain backend batches those


class TorchCuda(TorchDialect):
    variant = "cuda"
    condition = "it runs on CUDA"
    compiler = compilers.Inductor()
    # Left alone, it gives up digits for speed. The old and new switches for TF32 raise if mixed.
    settings = (
        'torch.set_default_device("cuda")',
        "matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn",
        'if hasattr(torch.backends, "fp32_precision"):',
        '    matmul.fp32_precision = cudnn.conv.fp32_precision = cudnn.rnn.fp32_precision = "ieee"',
        "else:",
        "    matmul.allow_tf32 = cudnn.allow_tf32 = False",
        "matmul.allow_fp16_reduced_precision_reduction = False",
        "matmul.allow_bf16_reduced_precision_reduction = False",
    )
    # So that asking whether there is a device does not start CUDA.
    environment = MappingProxyType({"PYTORCH_NVML_BASED_CUDA_CHECK": "1"})
    memory_markers = (*TorchDialect.memory_markers, *CUDA_MEMORY_MARKERS)
    internal_markers = (
        *TorchDialect.internal_markers,
        "illegal memory access",
        "misaligned address",
    )
    gpu = Gpu(
        start=(
            'assert torch.version.cuda, "this torch is built for the CPU alone"',
            'assert torch.cuda.is_available(), "torch sees no device"',
        ),
        name="torch.cuda.get_device_name()",
        probe=("torch.ones(1).cuda().add(1)", "torch.cuda.synchronize()"),
        poison="CUDA error",
    )

    def loaded(self, index: int) -> str:
        return f"{super().loaded(index)}.cuda()"

    def enclosed(self, call: list[str], arrays: Sequence[str]) -> tuple[list[str], list[str]]:
        return [], [*call, "torch.cuda.synchronize()"]  # a kernel's error comes late otherwise
