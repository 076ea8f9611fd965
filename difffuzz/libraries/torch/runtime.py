"""Runs a user's torch function for `difffuzz.check`."""

import copy
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any, Self

from difffuzz.backends.packing import array_of, packed
from difffuzz.backends.runtime import ExecutionMode, FlatFunction, Pullback, Runtime
from difffuzz.libraries.torch.adapter import Adapter
from difffuzz.libraries.torch.makers import MAKERS
from difffuzz.model.dtypes import DTYPES, Array

_EAGER = 'torch.compiler.set_stance("force_eager")'


class TorchRuntime(Runtime):
    name = "torch"
    makers = MAKERS

    def __init__(self) -> None:
        self._adapter, self._device = Adapter(), "cpu"
        self._torch = self._adapter.torch
        self._widening = _widening_mode(self._torch)

    def owns(self, item: Any) -> bool:
        if not isinstance(item, self._torch.Tensor):
            return False
        is_dense = item.layout == self._torch.strided and not item.is_nested
        return is_dense and str(item.dtype).removeprefix("torch.") in DTYPES

    def load(self, values: Array) -> Any:
        with self._torch._C.DisableTorchFunction():  # there is nothing to widen, and that is slow
            return self._adapter.load(packed(values)).to(self._device)

    def unload(self, array: Any) -> Array:
        return array_of(self._adapter.export(array.to_dense()))

    def on_device_of(self, array: Any) -> Self:
        moved = copy.copy(self)
        moved._device = array.device
        return moved

    def on_the_gpu(self) -> Self:
        return self.on_device_of(self._torch.zeros(1, device="cuda"))

    @contextmanager
    def poisoning(self) -> Iterator[None]:
        torch = self._torch
        was_on = torch.are_deterministic_algorithms_enabled()
        warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
        try:
            yield
        finally:
            torch.use_deterministic_algorithms(was_on, warn_only=warn_only)

    def owns_callable(self, function: Any) -> bool:
        is_class = isinstance(function, type)
        is_function = is_class and issubclass(function, self._torch.autograd.Function)
        return is_function or self.is_module(function)

    def is_module(self, function: Any) -> bool:
        return isinstance(function, self._torch.nn.Module)

    def parameters(self, module: Any) -> Mapping[str, Any]:
        return {name: x for name, x in module.named_parameters() if x.requires_grad}

    def call_module(self, module: Any, parameters: Mapping[str, Any], arguments: Any) -> Any:
        return self._torch.func.functional_call(module, parameters, arguments)

    def call_module_text(self, module: str, parameters: str, arguments: str) -> str:
        return f"torch.func.functional_call({module}, {parameters}, {arguments})"

    def rng_state(self) -> list[Array]:
        """The CPU's, then each GPU's."""
        cuda = self._torch.cuda
        on_gpus = cuda.get_rng_state_all() if cuda.is_initialized() else []
        return [state.numpy() for state in (self._torch.get_rng_state(), *on_gpus)]

    def set_rng_state(self, state: list[Array]) -> None:
        on_cpu, *on_gpus = map(self._torch.from_numpy, state)
        self._torch.set_rng_state(on_cpu)
        self._torch.cuda.set_rng_state_all(on_gpus)

    def precision(self, *, wide: bool, has_doubles: bool) -> AbstractContextManager[Any]:
        return self._wide() if wide else nullcontext()

    def pullback(self, function: FlatFunction, arrays: Sequence[Any]) -> Pullback:
        with self._torch.enable_grad():
            leaves = [x.requires_grad_() for x in arrays]
            everything = function(*(x.clone() for x in leaves))  # a leaf cannot change in place
            results = {
                path: x.to_dense()
                for path, x in everything.items()
                if getattr(x, "requires_grad", False)
            }

        def pull(cotangents: Sequence[Any]) -> Any:
            return self._torch.autograd.grad(
                [*results.values()], leaves, cotangents, allow_unused=True
            )

        return Pullback(results, pull)

    def execution_modes(self, call: Callable[[], object]) -> Iterator[ExecutionMode]:
        if _may_be_compiled() and self._compiles_anything(call):
            eagerly = self._torch.compiler.set_stance("force_eager")
            name = "with torch.compile turned off"
            yield ExecutionMode(name, eagerly, f"{_EAGER}(call)", is_eager=True)

    def compiled(self, function: Any) -> Any:
        if not self.is_module(function):
            return self._torch.compile(function)
        function.compile()
        return function

    def compiled_text(self, function: str, arguments: Sequence[bool]) -> list[str]:
        compiled = f"{function} = torch.compile({function})"
        return [
            f"if isinstance({function}, torch.nn.Module): {function}.compile()",
            f"else: {compiled}",
        ]

    def _compiles_anything(self, call: Callable[[], object]) -> bool:
        graphs = []

        def recording(graph: Any, _: Any) -> Any:
            graphs.append(graph)
            return graph.forward

        with suppress(Exception), self._torch.compiler.set_stance(force_backend=recording):
            call()
        return bool(graphs)

    def gradient_text(self, results: str, variable: str, cotangents: str) -> str:
        return f"torch.autograd.grad({results}, {variable}, {cotangents})[0]"

    @contextmanager
    def _wide(self) -> Iterator[None]:
        torch = self._torch
        with ExitStack() as stack:
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float64)
            if _may_be_compiled():
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            stack.enter_context(self._widening())
            yield


def _may_be_compiled() -> bool:
    return "torch._dynamo" in sys.modules


def _widening_mode(torch: Any) -> Any:
    """Every float that meets a torch function becomes a double, captured weights and dtypes too."""
    import optree  # here, since every command imports this module and few need it

    wider = dict.fromkeys([torch.float16, torch.bfloat16, torch.float32], torch.float64)
    wider[torch.complex64] = torch.complex128
    casts = {getattr(torch.Tensor, x): torch.Tensor.double for x in ("half", "bfloat16", "float")}

    def widen(item: Any) -> Any:
        is_nested = isinstance(item, list | tuple | dict)
        return optree.tree_map(widen_leaf, item) if is_nested else widen_leaf(item)

    def widen_leaf(item: Any) -> Any:
        if isinstance(item, torch.Tensor) and item.dtype in wider:
            return item.to(wider[item.dtype])
        return wider.get(item, item) if isinstance(item, torch.dtype) else item

    class Widening(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            kwargs = {name: widen(item) for name, item in (kwargs or {}).items()}
            return casts.get(func, func)(*map(widen, args), **kwargs)

    return Widening
