"""A jaxpr, with the functions that it calls written out, so that it is one list of steps."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from difffuzz.model.dtypes import DTYPES, Array, is_inexact
from difffuzz.usercode.graphs.graph import Step, rounding_noise

_CALLS = ("jit", "pjit", "closed_call", "core_call", "checkpoint", "remat2")
_CUSTOM_CALLS = ("custom_jvp_call", "custom_vjp_call")
_TRANSFORMS = ("jvp", "transpose", "vmap", "checkpoint", "rematted_computation")


class Equation(NamedTuple):
    """Its values go by number."""

    source: Any  # the jaxpr's own
    inputs: list[int]
    outputs: list[int]
    callers: tuple[Any, ...]  # the equations that it lies within, the outermost first

    @property
    def name(self) -> str:
        return str(self.source.primitive.name)

    @property
    def scopes(self) -> str:
        """As in `transpose(jvp(Model))/Dense_0`."""
        return "/".join(str(x.source_info.name_stack) for x in (*self.callers, self.source))

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        primitive, parameters = self.source.primitive, self.source.params
        functions, parameters = _bind_arguments(primitive, parameters)
        with self.source.ctx.manager:
            results = primitive.bind(*functions, *inputs, **parameters)
        return list(results) if primitive.multiple_results else [results]


Visit = Callable[[Equation, list[Any]], list[Any]]


class Program:
    def __init__(self, closed: Any, callers: tuple[Any, ...] = ()) -> None:
        self.equations: list[Equation] = []
        self._constants: dict[int, Any] = {}
        self._numbers = count()
        self._inputs = [next(self._numbers) for _ in closed.jaxpr.invars]
        self.outputs = self._add(closed, self._inputs, callers)

    @cached_property
    def has_effects(self) -> bool:
        """That running it again would repeat, such as a write to a file."""
        return any(each.source.effects for each in self.equations)

    @property
    def is_one_step(self) -> bool:
        """As an eager call's is. JAX refuses to run that step again while the call lasts."""
        return len(self.equations) == 1 and self.equations[0].outputs == self.outputs

    def run(self, inputs: Sequence[Any], visit: Visit, stop: int | None = None) -> list[Any]:
        """`visit` runs each equation. A value is dropped after its last use."""
        values = self._constants | dict(zip(self._inputs, inputs, strict=True))
        last_use = {x: place for place, each in enumerate(self.equations) for x in each.inputs}
        last_use |= dict.fromkeys(self.outputs, len(self.equations))
        for place, equation in enumerate(self.equations[:stop]):
            results = visit(equation, [values[x] for x in equation.inputs])
            values.update(zip(equation.outputs, results, strict=True))
            for number in (*equation.inputs, *equation.outputs):
                if last_use.get(number, place) == place:
                    values.pop(number, None)
        if stop is None:
            return [values[x] for x in self.outputs]
        return [values[x] for each in self.equations[:stop] for x in each.outputs if x in values]

    def _add(self, closed: Any, inputs: Sequence[int], callers: tuple[Any, ...]) -> list[int]:
        jaxpr = getattr(closed, "jaxpr", closed)
        numbers = dict(zip(jaxpr.invars, inputs, strict=True))
        constants = map(self._constant, getattr(closed, "consts", ()))
        numbers.update(zip(jaxpr.constvars, constants, strict=True))

        def number_of(atom: Any) -> int:
            if not hasattr(atom, "val"):
                return numbers[atom]
            return self._constant(np.asarray(atom.val, atom.aval.dtype))

        for source in jaxpr.eqns:
            given = [number_of(x) for x in source.invars]
            if source.primitive.name in _CALLS + _CUSTOM_CALLS:
                called = source.params.get("jaxpr") or source.params["call_jaxpr"]
                outputs = self._add(called, given, (*callers, source))
            else:
                outputs = [next(self._numbers) for _ in source.outvars]
                if outputs:  # or else it only prints, say
                    self.equations.append(Equation(source, given, outputs, callers))
            numbers.update(zip(source.outvars, outputs, strict=True))
        return [number_of(x) for x in jaxpr.outvars]

    def _constant(self, value: Any) -> int:
        self._constants[number := next(self._numbers)] = value
        return number


class JaxGraph:
    is_random = False  # its keys are inputs like any other

    def __init__(self, program: Program, inputs: Sequence[Any], results: Sequence[Any]) -> None:
        """`results` are those of the compiled whole."""
        self._jax, self._program = sys.modules["jax"], program
        self._inputs, self._results = inputs, results

    @cached_property
    def steps(self) -> list[Step]:
        return [step_of(each) for each in self._program.equations]

    @property
    def elements(self) -> int:
        return sum(getattr(x, "size", 1) for x in self._inputs)

    def eager(self, stop: int | None, rng: np.random.Generator | None) -> list[Array]:
        def noisy(values: Sequence[Any]) -> list[Any]:
            return [_with_noise(x, rng) if rng and has_floats(x) else x for x in values]

        results = self._program.run(noisy(self._inputs), lambda x, y: noisy(x.run(y)), stop)
        return _numbers_in(results)

    def compiled(self, stop: int | None) -> list[Array]:
        if stop is None:
            return _numbers_in(self._results)
        first_steps = self._jax.jit(lambda x: self._program.run(x, Equation.run, stop))
        return _numbers_in(first_steps(list(self._inputs)))


def step_of(equation: Equation) -> Step:
    words = equation.scopes.replace("(", "/").replace(")", "/").split("/")
    names = [x for x in words if x and x not in _TRANSFORMS]
    lines = [(frame.file_name, frame.line_num) for frame in frames_of(equation)]
    return Step(equation.name, lines, ".".join(names))


def frames_of(equation: Equation) -> Iterator[Any]:
    """The innermost first."""
    for source in (equation.source, *reversed(equation.callers)):
        yield from getattr(source.source_info.traceback, "frames", ())


def has_floats(value: Any) -> bool:
    return is_numeric(value) and is_inexact(value.dtype.name)


def is_numeric(value: Any) -> bool:
    return getattr(getattr(value, "dtype", None), "name", "") in DTYPES


def _numbers_in(values: Sequence[Any]) -> list[Array]:
    return [np.asarray(x) for x in values if is_numeric(x)]


def _with_noise(value: Any, rng: np.random.Generator) -> Any:
    return np.asarray(value) * rounding_noise(np.asarray(value), rng)


def _bind_arguments(primitive: Any, parameters: Any) -> tuple[Sequence[Any], Any]:
    """Earlier releases of JAX give the functions that it takes, too."""
    found = primitive.get_bind_params(parameters)
    return found if isinstance(found, tuple) else ((), found)
