"""A failure as a script, which raises AssertionError until the fault is fixed."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from difffuzz.backends.dialects import dialects
from difffuzz.backends.literals import number_text
from difffuzz.model.dtypes import Array
from difffuzz.model.vectors import is_complex, is_float
from difffuzz.usercode.check.checks.failure import Failure
from difffuzz.usercode.check.checks.observation import paired
from difffuzz.usercode.check.checks.run import AGAINST, GRADIENTS
from difffuzz.usercode.check.function.under_test import FunctionRaised, FunctionUnderTest
from difffuzz.usercode.check.inputs import trees
from difffuzz.usercode.check.inputs.sample import Sample
from difffuzz.usercode.check.inputs.trees import KeyPath

_NAMES = "abcde"
MAX_CONSTANT_LENGTH = 200


class _Source(str):
    """Source code. Its `repr` has no quotes, so a container's `repr` is source code too."""

    def __repr__(self) -> str:
        return str(self)


def snippet_of(
    failure: Failure, function: FunctionUnderTest, other: FunctionUnderTest | None
) -> str:
    script = _Script(function, failure.sample)
    is_by_gradient = failure.kind in GRADIENTS
    lines = [*script.setup(failure.variable if is_by_gradient else ())]
    if is_by_gradient:
        lines += script.gradient_test(failure)
    elif failure.kind == "compile":
        lines += _asserting_that_it_runs(script.call(), "it raises when it is compiled")
    elif failure.kind == "mutation":
        name = script.names[failure.variable]
        lines += [f"before = {name}.tolist()", script.call()]
        lines += [f'assert {name}.tolist() == before, f"{{before}} became {{{name}.tolist()}}"']
    else:
        lines += script.value_test(
            failure, None if failure.mode or failure.kind not in AGAINST else other
        )
    return script.with_imports(lines, other)


def call_snippet(function: FunctionUnderTest, sample: Sample) -> str:
    script = _Script(function, sample)
    return script.with_imports([*script.setup(()), script.call()], None)


def _asserting_that_it_runs(call: str, complaint: str) -> Iterator[str]:
    yield from ("try:", f"    {call}", "except Exception as error:")
    yield f'    raise AssertionError("{complaint}") from error'


class _Script:
    def __init__(self, function: FunctionUnderTest, sample: Sample, name: str = "f") -> None:
        self._function, self._sample, self._name = function, sample, name
        self._dialect = dialects()[function.runtime.name]
        is_few = len(sample.leaves) <= len(_NAMES)
        self.names = {x: _NAMES[i] if is_few else f"a{i}" for i, x in enumerate(sample.leaves)}

    def with_imports(self, lines: list[str], other: FunctionUnderTest | None) -> str:
        functions = [self._function, *filter(None, [other])]
        used = [x for x in functions if any(line.endswith(x.source[-1]) for line in lines)]
        has_doubles = any(x.values.dtype in (float, complex) for x in self._sample.leaves.values())
        head = [line for each in used for line in each.source[:-1]]
        for dialect in (dialects()[each.runtime.name] for each in used):
            needed = [
                x for x in dialect.preamble(lines) if has_doubles or x not in dialect.settings
            ]
            head += needed
        return "\n".join([*dict.fromkeys(head), *lines, ""])

    def setup(self, variable: KeyPath) -> Iterator[str]:
        yield f"{self._name} = {self._function.source[-1]}"
        function, sample = self._function, self._sample
        if function.is_compiled:
            traced = {path[1] for path in sample.inputs}
            holds_arrays = [place in traced for place in range(len(sample.arguments))]
            yield from function.runtime.compiled_text(self._name, holds_arrays)
        yield from function.poisoning(sample)
        for path, leaf in sample.leaves.items():
            *lines, last = self._made(self.names[path], leaf.values, path in sample.inputs)
            mark = ".requires_grad_()" if path == variable and self._dialect.has_tape else ""
            yield from (*lines, last + mark)

    def _made(self, name: str, values: Array, is_laid_out: bool = True) -> list[str]:
        moves = self._function.layout_lines(name, values, self._sample) if is_laid_out else []
        return [f"{name} = {self._dialect.literal(values)}", *moves]

    def call(self, texts: dict[KeyPath, str] | None = None) -> str:
        def fill(path: KeyPath, _: Any) -> _Source:
            return _Source((texts or self.names)[path])

        arguments, parameters = trees.map_with_path(_constant, self._sample.filled(fill))
        if parameters:
            return self._function.runtime.call_module_text(
                self._name, repr(parameters), repr(arguments)
            )
        return f"{self._name}({', '.join(map(repr, arguments))})"

    def value_test(self, failure: Failure, other: FunctionUnderTest | None) -> Iterator[str]:
        results = self._function.results(self._sample)
        ours, theirs, paths = self.call(), None, list(results)
        if other:
            sample = Sample(self._sample.arguments, self._sample.stage)
            script = _Script(other, sample, "g")
            literals = {
                path: script._dialect.literal(x.values) for path, x in sample.leaves.items()
            }
            yield f"g = {other.source[-1]}"
            theirs, paths = script.call(literals), paired(results, other.results(sample))
        elif failure.kind == "layout":
            plain = {x: self._dialect.literal(y.values) for x, y in self._sample.leaves.items()}
            theirs = self.call(plain)
        elif failure.mode:
            names = ", ".join(self.names.values())
            yield f"call = lambda {names}: {ours}"
            theirs = f"{failure.mode.text}({names})"
        if str(failure.got).startswith("the keys"):
            lookups = [*(ours + trees.subscripts(x) for x in paths)]
            lookups += [f"{theirs}{trees.subscripts(x)}" for x in results]
            yield from _asserting_that_it_runs(", ".join(lookups), "the keys differ")
            return
        if isinstance(failure.got, str):
            yield f"got, want = {ours}, {theirs}"
            got, want = (
                f"[{', '.join(f'tuple({name}{trees.subscripts(x)}.shape)' for x in each)}]"
                for name, each in (("got", results), ("want", paths))
            )
            yield f'assert {got} == {want}, "the shapes differ"'
            return
        element = _element(results[failure.result], failure.position)
        their_path = paths[list(results).index(failure.result)]
        yield f"got = float({ours}{trees.subscripts(failure.result)}{element})"
        want = f"float({theirs}{trees.subscripts(their_path)}{element})"
        source = "with a finite mask" if failure.kind == "mask" else "in float64"
        yield f"want = {want if theirs else f'{_number(failure.want)}  # from a run {source}'}"
        yield _assertion(failure)

    def gradient_test(self, failure: Failure) -> Iterator[str]:
        results = self._function.results(self._sample)
        ones = {path: np.ones_like(x) for path, x in results.items() if is_float(x)}
        cotangents = failure.cotangents or ones
        names = ["v"] if len(cotangents) == 1 else [f"v{i}" for i in range(len(cotangents))]
        for name, cotangent in zip(names, cotangents.values(), strict=True):
            yield from self._made(name, self._conjugated(cotangent))
        variable = self._sample.leaves[failure.variable].values
        element = _element(variable, failure.position, self._dialect.conjugates_gradients)

        def gradient(factor: str = "") -> str:
            sent = _listed([factor + name for name in names])
            if self._dialect.has_tape and failure.got == 0:
                sent += ", materialize_grads=True"  # or a gradient that never arrives would raise
            return self._function.runtime.gradient_text(
                self._results(list(cotangents)), self.names[failure.variable], sent
            )

        if failure.kind == "backward":
            yield from _asserting_that_it_runs(gradient(), "backward raises")
        elif failure.kind == "cotangent":
            contents = _listed([f"{name}.tolist()" for name in names])
            yield from (f"before = {contents}", gradient())
            yield f'assert {contents} == before, "backward changed the incoming gradient"'
        elif failure.kind == "linearity":
            yield f"gradient = lambda scale: float({gradient('scale * ')}{element})"
            yield f"got, want = gradient({failure.factor}), {failure.factor} * gradient(1)"
            yield _assertion(failure)
        else:
            yield f"got = float({gradient()}{element})"
            source = "the other function" if failure.kind == "gradients" else "finite differences"
            yield f"want = {_number(failure.want)}  # by {source}"
            yield _assertion(failure)

    def _results(self, paths: list[KeyPath]) -> str:
        texts = dict(self.names)
        if self._changes_inputs():
            texts = {path: f"{name}.clone()" for path, name in texts.items()}
        if len(paths) == 1:
            return self.call(texts) + trees.subscripts(paths[0])
        chosen = _listed([f"y{trees.subscripts(path)}" for path in paths])
        return f"(lambda y: {chosen})({self.call(texts)})"

    def _changes_inputs(self) -> bool:
        try:
            _, after = self._function.results_and_inputs(self._sample)
        except FunctionRaised:
            return False
        return any(after[x].tobytes() != y.values.tobytes() for x, y in self._sample.leaves.items())

    def _conjugated(self, array: Array) -> Array:
        is_conjugated = self._dialect.conjugates_gradients and is_complex(array)
        return np.asarray(array.conj()) if is_conjugated else array


def _constant(_: KeyPath, item: Any) -> Any:
    """A constant that has no source text is left for the reader to fill in."""
    if isinstance(item, _Source):
        return item
    is_plain = isinstance(item, str | int | float | complex | bytes | None)
    has_text = is_plain or repr(item).startswith("torch.")  # a dtype
    return item if has_text and len(repr(item)) <= MAX_CONSTANT_LENGTH else _Source("...")


def _element(array: Array, position: int, conjugated: bool = False) -> str:
    """The subscript that picks one of its real numbers."""
    index, part = divmod(position, 2 if is_complex(array) else 1)
    at = np.unravel_index(index % array.size, array.shape)
    subscript = f"[{', '.join(map(str, at))}]" if at else ""
    if not is_complex(array):
        return subscript
    return subscript + ".conj()" * conjugated + (".real", ".imag")[part]


def _listed(texts: list[str]) -> str:
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"


def _number(value: float | str) -> str:
    return number_text(float(f"{float(value):.8g}"), "float64")


def _assertion(failure: Failure) -> str:
    is_finite = math.isfinite(float(failure.want))
    test = f"abs(got - want) <= {failure.allowed:.2g}" if is_finite else "str(got) == str(want)"
    return f'assert {test}, f"got {{got}}, expected {{want}}"'
