"""Loads and exports torch's arrays in a worker. Like worker.py, it stays within Python 3.7."""

from __future__ import annotations

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from difffuzz.backends.worker import Bits, bits_of, claims, load_file, stored


@lru_cache(maxsize=None)
def inductor() -> Any:
    """By its path, as difffuzz may not be installed here."""
    return load_file(Path(__file__).with_name("inductor.py"))


class Adapter:
    def __init__(self) -> None:
        import torch

        self.torch = torch
        self.versions = {"torch": str(torch.__version__)}

    def vectors(self) -> str:
        try:
            return str(self.torch.backends.cpu.get_cpu_capability())
        except AttributeError:  # before torch 2.1
            return ""

    def load(self, bits: Bits) -> Any:
        is_bfloat16 = bits.dtype == "bfloat16"
        values = np.frombuffer(bits.data, "int16" if is_bfloat16 else bits.dtype)
        tensor = self.torch.from_numpy(values.copy())
        # Only a new tensor has the strides that torch.tensor would give an empty one.
        tensor = tensor.reshape(bits.shape).clone() if values.size else tensor.new_zeros(bits.shape)
        return tensor.view(self.torch.bfloat16) if is_bfloat16 else tensor

    def export(self, x: Any) -> Any:
        if not isinstance(x, self.torch.Tensor):
            return bits_of(x)
        layout = str(x.layout).rpartition("_")[2]
        if layout == "coo":
            indices, values = self._bits(x._indices().t()), self._bits(x._values())
            return stored("coo", x.shape, indices, values, **claims(*[x.is_coalesced()] * 2))
        if layout not in ("csr", "csc", "bsr", "bsc"):
            return self._bits(x)
        by_row = layout.endswith("r")
        starts = x.crow_indices() if by_row else x.ccol_indices()
        return stored(
            layout,
            x.shape,
            self._bits(x.col_indices() if by_row else x.row_indices()),
            self._bits(x.values()),
            starts=self._bits(starts),
            block=list(x.values().shape[starts.dim() :][:2]) if layout.startswith("b") else [],
            # torch's invariants demand both of every compressed tensor.
            **claims(True, True),
        )

    def memory_of(self, x: Any) -> list[int] | None:
        """The address of its first element, then its strides in bytes. None if it is no array."""
        if not isinstance(x, self.torch.Tensor):
            return None
        return [x.data_ptr(), *(stride * x.element_size() for stride in x.stride())]

    def graph_passes(self, rewrites: list[Any]) -> Any:
        return partial(inductor().graph_passes, rewrites)

    def compiling_a_pack(self, *, recompiles: bool) -> Any:
        return inductor().compiling_a_pack(recompiles=recompiles)

    def _bits(self, tensor: Any) -> Bits:
        tensor = tensor.detach().cpu()
        if hasattr(tensor, "resolve_neg"):
            tensor = tensor.resolve_conj().resolve_neg()
        if getattr(tensor, "_is_zerotensor", bool)():  # a zero derivative may have no memory
            tensor = tensor.clone()
        if str(tensor.dtype) != "torch.bfloat16":
            return bits_of(tensor.numpy())
        bits = bits_of(tensor.view(self.torch.int16).numpy())
        return Bits("bfloat16", bits.shape, bits.data)
