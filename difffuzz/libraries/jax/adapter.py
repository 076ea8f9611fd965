"""Loads and exports JAX's arrays in a worker. Like worker.py, it stays within Python 3.7."""

from __future__ import annotations

import hashlib
import os
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from difffuzz.backends.worker import Bits, bits_of, claims, cpu_vectors, stored

if TYPE_CHECKING:
    from collections.abc import Iterator


class Adapter:
    def __init__(self) -> None:
        import jax
        import jaxlib
        from jax.experimental import sparse

        self.jax, self.sparse = jax, sparse
        self.versions = {"jax": jax.__version__, "jaxlib": jaxlib.__version__}
        self.home = Path(jaxlib.__file__).parent

    def cache_in(self, folder: str) -> None:
        """A folder for each build and CPU: JAX's keys tell only versions apart."""
        # In 0.5.3 and 0.6.0, a loop that is read back from the cache can be skipped in silence.
        if self.jax.__version_info__ < (0, 6, 2):
            self.jax.config.update("jax_enable_compilation_cache", False)
            return
        if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
            stats = [x.stat() for x in sorted(self.home.glob("*.so"))]
            build = repr([[(x.st_size, x.st_mtime_ns) for x in stats], cpu_vectors()])
            own = Path(folder, hashlib.sha256(build.encode()).hexdigest()[:16])
            self.jax.config.update("jax_compilation_cache_dir", str(own))
        self.jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

    def vectors(self) -> str:
        return cpu_vectors()

    def load(self, bits: Bits) -> Any:
        dtype = getattr(self.jax.numpy, bits.dtype)
        return self.jax.device_put(np.frombuffer(bits.data, dtype).reshape(bits.shape))

    def wait(self, result: Any) -> None:
        """A call returns before its kernels have run, on the CPU too."""
        for part in self.jax.tree_util.tree_leaves(result):
            getattr(part, "block_until_ready", bool)()

    def memory_of(self, x: Any) -> list[int] | None:
        """None if it is no array. Nothing can write to one, so where it lies does not matter."""
        return [] if isinstance(x, self.jax.Array) else None

    def zeros_like_result(self, function: Any, *arguments: Any) -> Any:
        like = self.jax.eval_shape(function, *arguments)
        return self.jax.device_put(np.zeros(like.shape, like.dtype))

    def unoptimised(self, function: Any) -> Any:
        """With no algebraic rewrites, which are what a program is there to test."""
        options = {
            "xla_disable_hlo_passes": "algsimp",
            "xla_backend_optimization_level": 0,
            "xla_cpu_use_fusion_emitters": False,
        }
        lowered = self.jax.jit(function).lower()
        try:
            return lowered.compile(options)()
        except self.jax.errors.JaxRuntimeError:  # another release may lack an option or need a pass
            return function()

    @contextmanager
    def compiling_a_pack(self, *, recompiles: bool) -> Iterator[None]:
        """No pack comes twice, so none is worth saving."""
        setting = "jax_persistent_cache_min_compile_time_secs"
        before = getattr(self.jax.config, setting)
        self.jax.config.update(setting, float("inf"))
        try:
            yield
        finally:
            self.jax.config.update(setting, before)

    def export(self, x: Any) -> Any:
        if not isinstance(x, self.sparse.JAXSparse):
            return bits_of(x)
        is_coo = isinstance(x, self.sparse.BCOO)

        def batched(part: Any) -> Bits:
            """One copy of the indices or values may serve a whole batch axis."""
            part = np.asarray(part)
            return bits_of(np.broadcast_to(part, x.shape[: x.n_batch] + part.shape[x.n_batch :]))

        return stored(
            "coo" if is_coo else "csr",
            x.shape,
            batched(x.indices),
            batched(x.data),
            starts=None if is_coo else batched(x.indptr),
            padded=True,
            **claims(x.indices_sorted, x.unique_indices),
        )
