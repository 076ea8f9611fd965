"""The graphs that a compiler makes of one call of a function."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from difffuzz.backends.runtime import FlatFunction
from difffuzz.usercode.graphs.graph import Graph
from difffuzz.usercode.graphs.jax_graph import JaxGraph, Program
from difffuzz.usercode.graphs.torch_graph import TorchGraph, copy_of_module


def graphs_of(library: str, function: FlatFunction, arrays: Sequence[Any]) -> list[Graph]:
    return _TRACERS[library](function, arrays)


def _of_torch(function: FlatFunction, arrays: Sequence[Any]) -> list[Graph]:
    """Those within it that are compiled."""
    torch, graphs = sys.modules["torch"], list[Graph]()

    def recording(module: Any, _: Any) -> Callable[..., Any]:
        def run(*inputs: Any) -> Any:
            kept = [x.clone() if isinstance(x, torch.Tensor) else x for x in inputs]
            compiled = torch.compile(copy_of_module(module).forward, dynamic=False)
            graphs.append(TorchGraph(module, compiled, "inductor", kept))
            return module(*inputs)

        return run

    with torch.compiler.set_stance(force_backend=recording):
        function(*arrays)
    return graphs


def _of_jax(function: FlatFunction, arrays: Sequence[Any]) -> list[Graph]:
    jax = sys.modules["jax"]

    def listed(*given: Any) -> list[Any]:
        return list(function(*given).values())

    program = Program(jax.make_jaxpr(listed)(*arrays))
    return [JaxGraph(program, arrays, jax.jit(listed)(*arrays))]


_TRACERS = {"torch": _of_torch, "jax": _of_jax}
