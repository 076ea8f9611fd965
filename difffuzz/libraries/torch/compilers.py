"""How programs are written for `torch.compile` and `torch.vmap`."""

import re
from collections.abc import Sequence
from typing import ClassVar

from difffuzz.backends.compiler import Compiler
from difffuzz.backends.dialect import Dialect
from difffuzz.backends.library import IssueForm
from difffuzz.model.program import Step, StepForm
from difffuzz.ops.api import Api

# A layer's spelling builds the layer, which no model does in its forward pass. `a += b` is `add_`.
# Dynamo does not trace a resize or a subclass. An unsafe split tells it that its views are copies.
_NOT_FOR_PROGRAMS = re.compile(
    r"torch\.nn\.[A-Z]|torch\.Tensor\.__i(?!nvert)|.*\.(resize|as_subclass|unsafe_)"
)
# The catalogue spells a method that writes as a call on a copy.
_ASSIGNMENT = re.compile(
    r"\(\(written := (\w+)\.clone\(\)\), written\.__setitem__\((.+), ([^,]+)\)\)\[0\]"
)
_WRITING_METHOD = re.compile(r"(\w+)\.clone\(\)(\.\w+_\(.*\))")
_FUNCTION = re.compile(r"torch\.(\w+)\((\w+)(?:, (.*))?\)")


class _Torch(Compiler):
    forms: ClassVar[tuple[StepForm, ...]] = ("call", "in-place")
    has_tape = True

    def takes(self, api: Api) -> bool:
        return not _NOT_FOR_PROGRAMS.match(api.path)

    def line(self, dialect: Dialect, step: Step, api: Api, call: str) -> str | None:
        match step.form:
            case "call":
                return None if ":=" in call else f"{step.result} = {call}"
            case "in-place":
                return _in_place(dialect, step.result, api, call)
            case "out" if api.is_bare_call and call.startswith("torch."):
                return f"{call[:-1]}, out={step.result})"
            case "foreach" | "foreach-in-place" if parts := _FUNCTION.fullmatch(call):
                name, first, rest = parts.groups()
                others = [f"[{x}]" if x in step.arguments else x for x in (rest or "").split(", ")]
                lists = ", ".join(filter(None, [f"[{first}]", *others]))
                if step.form == "foreach":
                    return f"{step.result} = torch._foreach_{name}({lists})[0]"
                return f"torch._foreach_{name}_({lists})" if first == step.result else None
        return None

    def with_gradients(self, call: str, loss: str, by: Sequence[str]) -> list[str]:
        gradients = f"torch.autograd.grad(loss, [{', '.join(by)}], materialize_grads=True)"
        start = "torch.zeros((), requires_grad=True)"  # a result may be cut off from the inputs
        return [f"results = {call}", f"loss = {start} + {loss}", f"gradients = {gradients}"]

    def updating(self, name: str, values: str) -> list[str]:
        return ["with torch.no_grad():", f"    {name}.copy_({values})"]

    def added_in_place(self, name: str, addend: str) -> str:
        return f"{name}.data.add_({addend})"


class Inductor(_Torch):
    api = "torch.compile"
    layers = ("eager", "aot_eager", "inductor")
    screen = "graph passes"
    forms = ("call", "in-place", "out", "foreach", "foreach-in-place")
    issue_form = IssueForm(
        "🐛 Describe the bug",
        "Versions",
        "python -m torch.utils.collect_env",
        errors="Error logs",
        advice="Use the form for torch.compile, and add the label `topic: fuzzer`. It asks that "
        "the error be measured against float64, as below, and that no tied indices be compared.",
    )
    keeps_memory = has_dynamic_shapes = True
    share = 4
    pack_size, screened_pack_size, resized_pack_size = 30, 10, 3
    typical_seconds = 0.4
    max_seconds = 240
    start = (
        "torch.compiler.reset()",
        'is_on = torch.compile(lambda: torch.compiler.is_compiling(), backend="eager")',
        'if not is_on(): raise RuntimeError("torch.compile is turned off")',
    )

    def wrapping(self, layer: str, *, is_dynamic: bool) -> list[str]:
        """With `fullgraph`, it raises where it would otherwise run some of the steps eagerly."""
        backend = f', backend="{layer}"' * (layer != self.layers[-1])
        backend = ", backend=adapter.graph_passes(rewrites)" if layer == self.screen else backend
        dynamic = ", dynamic=True" * is_dynamic
        return [f"compiled = torch.compile(program, fullgraph=True{backend}{dynamic})"]


class TorchVmap(_Torch):
    api = "torch.vmap"
    layers = ("vmap",)
    typical_seconds = 0.01
    max_seconds = 10

    def takes(self, api: Api) -> bool:
        """A batch lies otherwise in memory, so the same strides mean other elements."""
        return super().takes(api) and "as_strided" not in api.path

    def wrapping(self, layer: str, *, is_dynamic: bool) -> list[str]:
        return [
            "def compiled(*inputs):  # the second of a batch of two",
            "    axes = tuple(-1 if torch.is_tensor(x) else None for x in inputs)",
            "    pair = lambda x, axis: torch.stack([x.detach().roll(1), x], -1) if axis else x",
            "    return [y[1] for y in torch.vmap(program, axes)(*map(pair, inputs, axes))]",
        ]


def _in_place(dialect: Dialect, target: str, api: Api, call: str) -> str | None:
    if parts := _ASSIGNMENT.fullmatch(call):
        return f"{target}[{parts[2]}] = {parts[3]}"
    if parts := _WRITING_METHOD.fullmatch(call):
        return parts[1] + parts[2] if parts[1] == target else None
    if not (api.is_bare_call and dialect.works_in_place(api, is_elementwise=False)):
        return None
    line = dialect.in_place(call, target)
    method = re.fullmatch(rf"torch\.Tensor\.(\w+)\({target}(?:, (.*))?\)", line)
    if method:
        return f"{target}.{method[1]}({method[2] or ''})"
    return line if re.match(rf"F\.\w+\({target}\b", line) else None
