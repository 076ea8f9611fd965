"""Loads and exports torch's arrays in a worker. Like worker.py, it stays within Python 3.7."""

from __future__ import annotations

import gc
import traceback
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import numpy as np

from difffuzz.backends.worker import Bits, bits_of, claims, stored

if TYPE_CHECKING:
    from collections.abc import Iterator


class Kernel:
    """A C++ function of Inductor's, with the types of its arguments."""

    def __init__(self, types: list[str], source: str) -> None:
        self.types, self.source = types, source
        self.function: Any = None


def as_one_file(kernels: list[Kernel]) -> str:
    """Its function takes a kernel's number, and that one's arguments as an array of words."""
    includes, bodies, cases = {}, [], []
    for number, kernel in enumerate(kernels):
        lines = kernel.source.replace('extern "C"', "").splitlines()
        includes.update(dict.fromkeys(x for x in lines if x.startswith("#include")))
        bodies += [f"namespace k{number} {{", *(x for x in lines if x not in includes), "}"]
        arguments = ", ".join(f"({x})words[{place}]" for place, x in enumerate(kernel.types))
        cases.append(f"if (number == {number}) k{number}::kernel({arguments});")
    head = 'extern "C" void kernel(int64_t number, const int64_t* words) {'
    return "\n".join([*includes, *bodies, head, *cases, "}"])


def origin_of(error: Exception) -> str:
    """The program's line that Inductor was working on, which its errors often leave out."""
    inner = getattr(error, "inner_exception", error)
    for frame, _ in reversed(list(traceback.walk_tb(inner.__traceback__))):
        for value in frame.f_locals.values():
            if type(value).__name__ in ("Node", "SchedulerNode"):
                nodes = getattr(getattr(value, "node", None), "origins", [value])
                return "".join(node.meta.get("stack_trace") or "" for node in nodes)
    return ""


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

    def graph_passes(self, graph: Any, inputs: Any) -> Any:
        """A backend for torch.compile: Inductor rewrites the graph, which then runs eagerly."""
        from torch._inductor import compile_fx, virtualized

        torch = self.torch

        class Interpreter(torch.fx.Interpreter):  # type: ignore[misc, name-defined]
            def call_function(self, target: Any, arguments: Any, options: Any) -> Any:
                """Inductor takes an in-place op to give its target, which `_foreach_*_` do not."""
                result = target(*arguments, **options)
                return arguments[0] if result is None and arguments else result

        def rewritten(module: Any, examples: Any, is_inference: bool = False, **_: Any) -> Any:
            compile_fx.view_to_reshape(module)
            with torch.no_grad():
                fake_mode = compile_fx.fake_tensor_prop(module, examples)
            with virtualized.V.set_fake_mode(fake_mode):
                compile_fx._recursive_post_grad_passes(module, is_inference=is_inference)

            def run(arguments: list[Any]) -> Any:
                with torch._C._AutoDispatchBelowADInplaceOrView():  # autograd sees no kernel
                    return Interpreter(module).run(*arguments)

            vars(run)["_boxed_call"] = True
            return run

        with torch._functorch.config.patch(enable_autograd_cache=False):
            return compile_fx.compile_fx(graph, inputs, inner_compile=rewritten)

    @contextmanager
    def compiling_a_pack(self, *, recompiles: bool) -> Iterator[None]:
        """Most of the time that the C++ compiler takes over a kernel goes on torch's headers. So
        all the kernels of a graph go into one file. Much of Inductor's own time goes on simplifying
        indices that are simple already. No finding rests on a compile that was made in this way."""
        import sympy
        from torch._inductor import async_compile, config

        builder = async_compile.AsyncCompile
        build = builder.cpp_pybinding
        waiting: list[Kernel] = []

        def later(compiler: Any, types: list[str], source: str) -> Any:
            if not all(x.endswith(("*", "int64_t")) for x in types):
                return build(compiler, types, source)
            kernel = Kernel(types, source)
            waiting.append(kernel)

            def call(*arguments: Any) -> None:
                if not kernel.function:
                    joined = build(compiler, ["int64_t", "const int64_t*"], as_one_file(waiting))
                    for number, each in enumerate(waiting):
                        each.function = partial(joined, number)
                    waiting.clear()
                words = [x if isinstance(x, int) else x.data_ptr() for x in arguments]
                kernel.function(self.torch.tensor(words, device="cpu"))

            return call

        def unless_linear(index: Any, *more: Any, simplify: Any = sympy.simplify) -> Any:
            terms = sympy.Add.make_args(index)
            is_linear = all(x.as_coeff_Mul()[1].is_Atom for x in terms)
            return index if is_linear else simplify(index, *more)

        with ExitStack() as stack:
            stack.enter_context(patch.object(builder, "cpp_pybinding", later))
            stack.enter_context(patch.object(sympy, "simplify", unless_linear))
            if not recompiles:  # or else the cache may wrongly serve the first compile again
                stack.enter_context(config.patch(fx_graph_cache=False))
            gc.disable()
            stack.callback(gc.enable)
            try:
                yield
            except Exception as error:
                error.args = (f"{error}\n{origin_of(error)}",)
                raise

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
