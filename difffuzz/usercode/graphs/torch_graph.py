"""A graph that `torch.compile` has captured."""

import copy
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from difffuzz.backends.packing import array_of, packed
from difffuzz.libraries.torch.adapter import Adapter
from difffuzz.model.dtypes import Array
from difffuzz.usercode.graphs.graph import Step, rounding_noise

_LINE = re.compile(r'File "(.+?)", line (\d+)')

Around = Callable[[Step], AbstractContextManager[Any]]


class EagerRun(NamedTuple):
    outputs: list[Any]  # its results, then the inputs that it wrote to
    variables: list[Any]  # the inputs that require a gradient
    written: list[int]  # the places of those that it wrote to


def copy_of_module(module: Any) -> Any:
    return sys.modules["torch"].fx.GraphModule(module, copy.deepcopy(module.graph))


class TorchGraph:
    """Every run is on copies of the inputs, and leaves torch's settings and generators alone.

    Its results include the inputs afterwards, and their gradients for a fixed cotangent.
    """

    def __init__(self, module: Any, compiled: Any, backend: Any, inputs: Sequence[Any]) -> None:
        self._torch, self._module, self._inputs = sys.modules["torch"], module, inputs
        self._compiled, self._backend = compiled, backend
        self._has_gradients = self._torch.is_grad_enabled()
        self.tensors = self._tensors_in(inputs)
        self.is_random = False

    @cached_property
    def steps(self) -> list[Step]:
        return [_step(node) for node in self._nodes]

    @property
    def elements(self) -> int:
        return sum(x.numel() for x in self.tensors)

    @property
    def spans_processes(self) -> bool:
        return any("c10d" in str(node.target) for node in self._nodes)

    def run(self, around: Around, on_copy: Callable[[Any, Any], None]) -> EagerRun:
        """`around` gives a context for each step, and `on_copy` gets each input and its copy."""
        with self._left_alone():
            inputs, state = self._copies(), self._rng_state()
            for given, its_copy in zip(self.tensors, self._tensors_in(inputs), strict=True):
                on_copy(given, its_copy)
            versions = [getattr(x, "_version", 0) for x in inputs]
            results = self._interpreted(self._module, inputs, around, None)
            self.is_random = state != self._rng_state()
        written = [i for i, x in enumerate(inputs) if getattr(x, "_version", 0) != versions[i]]
        variables = [x for x in self._tensors_in(inputs) if x.requires_grad]
        outputs = [*self._tensors_in(results), *(inputs[place] for place in written)]
        return EagerRun(outputs, variables, written)

    def eager(self, stop: int | None, rng: np.random.Generator | None) -> list[Array]:
        module = self._first_steps(stop)
        return self._results(lambda *x: self._interpreted(module, x, lambda _: nullcontext(), rng))

    def compiled(self, stop: int | None) -> list[Array]:
        if stop is None:
            return self._results(self._compiled)
        forward = self._first_steps(stop).forward
        return self._results(self._torch.compile(forward, backend=self._backend, dynamic=False))

    @cached_property
    def _nodes(self) -> list[Any]:
        return [x for x in self._module.graph.nodes if x.op.startswith("call_")]

    def _first_steps(self, stop: int | None) -> Any:
        if stop is None:
            return self._module
        graph, later = self._torch.fx.Graph(), set(self._nodes[stop:])
        copies: dict[Any, Any] = {}
        for node in self._module.graph.nodes:
            if node not in later and node.op != "output":
                copies[node] = graph.node_copy(node, copies.__getitem__)
        kept = (x for x in self._nodes[:stop] if any(user not in copies for user in x.users))
        graph.output(tuple(copies[x] for x in kept if self._gives_a_tensor(x)))
        return self._torch.fx.GraphModule(self._module, graph)

    def _gives_a_tensor(self, node: Any) -> bool:
        return bool(self._tensors_in([node.meta.get("example_value")]))

    def _results(self, function: Callable[..., Any]) -> list[Array]:
        torch, adapter = self._torch, Adapter()
        with self._left_alone():
            inputs = self._tensors_in(copies := self._copies())
            results = self._tensors_in(function(*copies))
            variables = [x for x in inputs if x.requires_grad]
            gradients = []
            if variables and (roots := [x for x in results if x.requires_grad]):
                cotangents = [self._cotangent(x) for x in roots]
                gradients = torch.autograd.grad(
                    roots, variables, cotangents, allow_unused=True, materialize_grads=True
                )
        return [array_of(adapter.export(x.to_dense())) for x in (*results, *inputs, *gradients)]

    def _cotangent(self, result: Any) -> Any:
        """Ones would hide the gradient of a softmax."""
        places = self._torch.arange(result.numel(), device=result.device).reshape(result.shape)
        return (1 + places % 7 / 4).to(result.dtype)

    def _interpreted(
        self, module: Any, inputs: Sequence[Any], around: Around, rng: np.random.Generator | None
    ) -> Any:
        graph = self

        class Interpreter(self._torch.fx.Interpreter):  # type: ignore[misc, name-defined]
            def run_node(self, node: Any) -> Any:
                with around(_step(node)) if node.op.startswith("call_") else nullcontext():
                    result = super().run_node(node)
                is_its_own = node.op == "placeholder" or not any(
                    result is self.env.get(x) for x in node.all_input_nodes
                )
                for tensor in graph._tensors_in([result]) if rng and is_its_own else ():
                    graph._add_noise(tensor, rng, is_input=node.op == "placeholder")
                return result

        return Interpreter(module).run(*inputs)

    def _add_noise(self, tensor: Any, rng: Any, *, is_input: bool) -> None:
        """Behind autograd's back, so that views and saved results stay what they are."""
        is_own_memory = is_input or not tensor._is_view()
        if not (tensor.is_floating_point() and is_own_memory and 0 not in tensor.stride()):
            return
        adapter = Adapter()

        def noise(like: Any) -> Any:
            factors = rounding_noise(array_of(adapter.export(like)), rng)
            return adapter.load(packed(factors)).to(like.device)

        tensor.data.mul_(noise(tensor))
        if tensor.requires_grad:
            tensor.register_hook(lambda x: x if x is None or x.is_sparse else x * noise(x))

    def _copies(self) -> list[Any]:
        """They share memory as the inputs do, and keep their strides, as compiled code needs."""
        memories: dict[int, Any] = {}

        def copied(tensor: Any) -> Any:
            memory = tensor.untyped_storage()
            if memory.data_ptr() not in memories:
                memories[memory.data_ptr()] = memory.clone()
            layout = tensor.storage_offset(), tensor.shape, tensor.stride()
            like = tensor.detach().new_empty(0).set_(memories[memory.data_ptr()], *layout)
            if not tensor.requires_grad:
                return like
            return like.requires_grad_() if tensor.is_leaf else _as_a_result(like)

        return [copied(x) if isinstance(x, self._torch.Tensor) else x for x in self._inputs]

    def _tensors_in(self, items: Any) -> list[Any]:
        leaves = self._torch.utils._pytree.tree_leaves(items)
        return [x for x in leaves if isinstance(x, self._torch.Tensor)]

    def _rng_state(self) -> list[bytes]:
        torch = self._torch
        states = [torch.get_rng_state(), *map(torch.cuda.get_rng_state, self._gpus)]
        return [state.numpy().tobytes() for state in states]

    @property
    def _gpus(self) -> list[Any]:
        return list({x.device for x in self.tensors if x.is_cuda})

    @contextmanager
    def _left_alone(self) -> Iterator[None]:
        torch = self._torch
        with torch.random.fork_rng(self._gpus), torch.set_grad_enabled(self._has_gradients):
            yield


def _as_a_result(tensor: Any) -> Any:
    """It requires a gradient, and is no leaf, so it may be written to."""
    with sys.modules["torch"].enable_grad():
        return tensor.add_(tensor.new_zeros((), requires_grad=True))


def _step(node: Any) -> Step:
    lines = [(file, int(line)) for file, line in _LINE.findall(node.stack_trace or "")]
    modules = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values()]
    names = re.findall(r"\w+", re.sub(r"^\w\[|\._modules", "", modules[-1])) if modules else []
    return Step(getattr(node.target, "__name__", str(node.target)), lines[::-1], ".".join(names))
