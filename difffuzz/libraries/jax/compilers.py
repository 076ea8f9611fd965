"""How programs are written for `jax.jit` and `jax.vmap`."""

from collections.abc import Sequence

from difffuzz.backends.compiler import Compiler
from difffuzz.backends.dialect import Dialect
from difffuzz.backends.program_script import indented
from difffuzz.model.program import CONTROL_FORMS, Step
from difffuzz.ops.api import Api

_TURNS = 3  # of a loop


class _Jax(Compiler):
    forms = ("call", *CONTROL_FORMS)
    sketches = True
    typical_seconds = 0.2
    max_seconds = 60

    def takes(self, api: Api) -> bool:
        return not api.transform

    def line(self, dialect: Dialect, step: Step, api: Api, call: str) -> str | None:
        """A body's parameters have the names of the variables that they stand for."""
        match step.form, step.arguments:
            case "cond", [first, *_]:
                call = f"jax.lax.cond({step.condition}, lambda: {call}, lambda: {first})"
            case "loop", [first, *_]:
                call = f"jax.lax.fori_loop(0, {_TURNS}, lambda _, {first}: {call}, {first})"
            case "scan", [carry, rows, *_]:
                call = f"jax.lax.scan(lambda {carry}, {rows}: ({call},) * 2, {carry}, {rows})[1]"
        return f"{step.result} = {call}"

    def with_gradients(self, call: str, loss: str, by: Sequence[str]) -> list[str]:
        names, places = ", ".join(by), tuple(range(len(by)))
        return [
            f"def loss({names}):",
            *indented([f"results = {call}", f"return {loss}, results"]),
            f"gradients, results = jax.grad(loss, {places}, has_aux=True)({names})",
        ]

    def abstractly(self, line: str, reads: Sequence[str], result: str) -> list[str]:
        names, body = ", ".join(reads), indented([line, f"return {result}"])
        return [f"def step({names}):", *body, f"keep(adapter.zeros_like_result(step, {names}))"]

    def unoptimised(self, lines: Sequence[str], results: Sequence[str]) -> list[str]:
        body = indented([*lines, f"return [{', '.join(results)}]"])
        return ["def steps():", *body, "keep(*adapter.unoptimised(steps))"]

    def eagerly(self, steps: Sequence[Step], lines: list[str]) -> list[str]:
        """Control flow compiles its body, unless it is told not to."""
        if any(step.form in CONTROL_FORMS for step in steps):
            return ["with jax.disable_jit():", *indented(lines)]
        return lines


class Xla(_Jax):
    api = "jax.jit"
    layers = ("xla",)
    pack_size = 10
    start = ('if jax.config.jax_disable_jit: raise RuntimeError("jax.jit is turned off")',)

    def wrapping(self, layer: str, *, is_dynamic: bool) -> list[str]:
        return ["compiled = jax.jit(program)"]


class JaxVmap(_Jax):
    api = "jax.vmap"
    layers = ("vmap",)

    def wrapping(self, layer: str, *, is_dynamic: bool) -> list[str]:
        return [
            "def compiled(*inputs):  # the second of a batch of two",
            "    axes = tuple(-1 if isinstance(x, jax.Array) else None for x in inputs)",
            "    other = lambda x: jnp.roll(jax.lax.stop_gradient(x), 1)",
            "    pair = lambda x, axis: jnp.stack([other(x), x], axis) if axis else x",
            "    return [y[1] for y in jax.vmap(program, axes)(*map(pair, inputs, axes))]",
        ]
