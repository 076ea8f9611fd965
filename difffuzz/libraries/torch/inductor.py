"""Quicker ways through Inductor, by its private names. The adapter loads this file in a worker."""

from __future__ import annotations

import gc
import re
import traceback
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

if TYPE_CHECKING:
    from collections.abc import Iterator

_LINE = re.compile(r'"<program>", line (\d+), in program')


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


@contextmanager
def compiling_a_pack(*, recompiles: bool) -> Iterator[None]:
    """Most of the time that the C++ compiler takes over a kernel goes on torch's headers. So
    all the kernels of a graph go into one file. Much of Inductor's own time goes on simplifying
    indices that are simple already. No finding rests on a compile that was made in this way."""
    import sympy
    import torch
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
            kernel.function(torch.tensor(words, device="cpu"))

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


def graph_passes(rewrites: list[Any], graph: Any, inputs: Any) -> Any:
    """A backend for torch.compile: Inductor rewrites the graph, which then runs eagerly."""
    import torch
    from torch._inductor import compile_fx, virtualized

    class Interpreter(torch.fx.Interpreter):  # type: ignore[misc]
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

    with ExitStack() as stack:
        stack.enter_context(torch._functorch.config.patch(enable_autograd_cache=False))
        for stage in ("pre_grad", "joint_graph", "post_grad"):
            name = f"_recursive_{stage}_passes"
            passes = partial(noting_rewrites, rewrites, stage, getattr(compile_fx, name))
            stack.enter_context(patch.object(compile_fx, name, passes))
        return compile_fx.compile_fx(graph, inputs, inner_compile=rewritten)


def noting_rewrites(
    rewrites: list[Any], stage: str, passes: Any, module: Any, *arguments: Any, **options: Any
) -> Any:
    """Run them. Each group of nodes that they change is noted, by its ops and its lines."""
    calls = [node for node in module.graph.nodes if node.op.startswith("call")]
    before = {node: (node.target, node.all_input_nodes, bool(node.users)) for node in calls}
    result = passes(module, *arguments, **options)

    def is_changed(node: Any) -> bool:
        """One that only reads what has replaced another is not."""
        target, sources, was_used = before[node]
        if node._erased or not node.users:
            return was_used
        is_rewired = any(x not in node.all_input_nodes and not x._erased for x in sources)
        return is_rewired or node.target != target

    groups: dict[Any, list[Any]] = {}
    for node in filter(is_changed, calls):
        joined = [x for source in before[node][1] for x in groups.get(source, ())]
        group = list(dict.fromkeys([*joined, node]))
        groups.update(dict.fromkeys(group, group))
    for group in {id(each): each for each in groups.values()}.values():
        ops = {str(getattr(before[x][0], "__name__", before[x][0])).split(".")[0] for x in group}
        traces = "".join(node.meta.get("stack_trace") or "" for node in group)
        lines = sorted(set(map(int, _LINE.findall(traces))))
        rewrites.append([" ".join([stage, *sorted(ops), *["together"] * (len(lines) > 1)]), lines])
    return result
