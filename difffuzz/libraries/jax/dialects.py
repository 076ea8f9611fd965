"""How code for JAX is written, and the ways in which it can run."""

from collections.abc import Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import ClassVar

from difffuzz.backends.contexts import vmapped
from difffuzz.backends.dialect import (
    CUDA_MEMORY_MARKERS,
    Compiles,
    Dialect,
    Gpu,
    Import,
    Parts,
    Write,
    function_lines,
)
from difffuzz.libraries.jax import adapter, compilers
from difffuzz.model.dtypes import Array
from difffuzz.model.sparse import Sparse


class JaxDialect(Dialect):
    name = "jax"
    own_libraries = ("jax",)
    adapter = adapter.__name__
    imports = (
        Import("jax", "jax", "import jax"),
        Import("jax.numpy", "jnp", "import jax.numpy as jnp"),
        Import("jax.experimental.sparse", "sparse", "from jax.experimental import sparse"),
        Import("jax.scipy.special", "special", "from jax.scipy import special"),
    )
    # Else 64-bit input is cut to 32.
    settings: ClassVar[Sequence[str]] = ('jax.config.update("jax_enable_x64", True)',)
    on_the_cpu = ('jax.config.update("jax_platforms", "cpu")',)
    layouts = ("coo", "csr")
    namespace = "jnp"
    internal_markers = ("INTERNAL: ",)
    memory_markers: ClassVar[tuple[str, ...]] = (*Dialect.memory_markers, "resource_exhausted")
    has_strides = False
    contexts = MappingProxyType(
        dict.fromkeys(("vmap", "vmap-first"), partial(vmapped, "jax.vmap", "jnp"))
    )
    compiles = Compiles(typical_seconds=0.04, max_seconds=10, refills=10)
    cache_off = 'jax.config.update("jax_enable_compilation_cache", False)'
    environment = MappingProxyType({"JAX_PLATFORMS": "cpu"})
    chooses_vectors_late = True
    transforms = "jax"
    conjugates_gradients = True

    def without_gpu(self, environment: Mapping[str, str]) -> Mapping[str, str]:
        """The user may still choose another kind of device, such as a TPU."""
        platforms = environment["JAX_PLATFORMS"].lower().split(",")
        others = [name for name in platforms if name not in ("", "cuda", "gpu")]
        return {**super().without_gpu(environment), "JAX_PLATFORMS": ",".join(others) or "cpu"}

    def without_vectors(self, vectors: str) -> Mapping[str, str]:
        return {"XLA_FLAGS": "--xla_cpu_max_isa=SSE4_2"}

    def holds(self, array: Sparse) -> bool:
        return super().holds(array) and (array.layout == "coo" or array.sparse_axes >= 2)

    def listed(self, numbers: str, dtype: str) -> str:
        return f"jnp.array({numbers}, {self.dtype(dtype)})"

    def sparse(self, array: Sparse, write: Write) -> str:
        # `fromdense` would read better, but it compiles several kernels for each new shape.
        if array.layout == "coo":
            constructor, indices = "BCOO", [array.coords]
        else:
            constructor, indices = "BCSR", list(array.compressed_indices()[::-1])
        parts = [_data(array), *(each.astype("int32") for each in indices)]
        flags = ", indices_sorted=True, unique_indices=True" if array.is_coalesced else ""
        return f"sparse.{constructor}(({', '.join(map(write, parts))}), shape={array.shape}{flags})"

    def to_dense(self, name: str) -> str:
        return f"{name}.todense()"

    def densified(self, expression: str) -> str:
        return f"sparse.todense({expression})"

    def with_values(self, name: str, values: str) -> str:
        return f"jax.tree.map(lambda part: {values} if part is {name}.data else part, {name})"

    def sparse_tangent(self, tangent: Sparse, write: Write) -> str:
        return write(_data(tangent))

    def validation(self, layout: str) -> str:
        parts = "result.data, result.indices" + ("" if layout == "coo" else ", result.indptr")
        rebuilt = f"type(result)(({parts}), shape=result.shape)"
        if layout == "coo":
            return rebuilt
        offsets = "(jnp.diff(result.indptr) >= 0).all() and result.indptr.max() <= result.nse"
        return f"{rebuilt}; assert {offsets}, result.indptr"

    def parts(self, layout: str) -> Parts:
        claims = ("result.indices_sorted", "result.unique_indices")
        return Parts("result.indices", "result.indptr", *claims)


class JaxJit(JaxDialect):
    variant = "jit"
    condition = "it is jitted"
    uncompiled = JaxDialect()
    compiler = compilers.Xla()

    def enclosed(self, call: list[str], arrays: Sequence[str]) -> tuple[list[str], list[str]]:
        return function_lines("jax.jit", arrays, call), [f"result = compiled({', '.join(arrays)})"]


class JaxVmap(JaxDialect):
    variant = "vmap"
    condition = "it is batched by vmap"
    compiler = compilers.JaxVmap()
    takes_single_calls = False  # the plain backend batches those


class JaxCuda(JaxDialect):
    variant = "cuda"
    condition = "it runs on CUDA"
    compiler = compilers.Xla()
    # Left alone, it multiplies float32 matrices in TF32, and takes most of the device's memory.
    settings = (
        *JaxDialect.settings,
        'jax.config.update("jax_default_matmul_precision", "highest")',
    )
    environment = MappingProxyType({"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})
    required_env = MappingProxyType({"JAX_PLATFORMS": "cuda"})
    compiles = Compiles(typical_seconds=0.2, max_seconds=60, refills=30, patience=2)
    gpu = Gpu(
        start=(
            "import importlib.util",
            'assert importlib.util.find_spec("jax_plugins"), "this JAX has no CUDA plugin"',
        ),
        name="jax.devices()[0].device_kind",
        probe=("jax.block_until_ready(jnp.ones(1) + 1)",),
        poison="CUDA_ERROR",
    )
    memory_markers = (*JaxDialect.memory_markers, *CUDA_MEMORY_MARKERS)

    def enclosed(self, call: list[str], arrays: Sequence[str]) -> tuple[list[str], list[str]]:
        return [], [*call, "jax.block_until_ready(result)"]  # a kernel's error comes late otherwise


def _data(array: Sparse) -> Array:
    if array.layout == "coo":
        return array.values
    return array.values.reshape(*array.compressed_indices()[1].shape, *array.dense_shape)
