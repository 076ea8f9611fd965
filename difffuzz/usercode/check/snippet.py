"""A flaw as a script that fails while it is there."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from difffuzz.backends.dialects import dialects
from difffuzz.backends.literals import number_text
from difffuzz.model.dtypes import Array
from difffuzz.model.vectors import is_complex, is_float
from difffuzz.usercode.check.checks.failure import Flaw
from difffuzz.usercode.check.checks.run import GRADIENTS
from difffuzz.usercode.check.function.under_test import Raised, Subject
from difffuzz.usercode.check.inputs import trees
from difffuzz.usercode.check.inputs.sample import Sample
from difffuzz.usercode.check.inputs.trees import Path

_NAMES = "abcde"
MAX_SHOWN = 200  # characters of a constant


class _Text(str):
    """Source code, which stands in a list or a dict as it is."""

    def __repr__(self) -> str:
        return str(self)


def snippet_of(flaw: Flaw, subject: Subject, other: Subject | None) -> str:
    script = _Script(subject, flaw.sample)
    is_by_gradient = flaw.test in GRADIENTS
    lines = [*script.setup(flaw.variable if is_by_gradient else ())]
    if is_by_gradient:
        lines += script.gradient_test(flaw)
    elif flaw.test == "mutation":
        name = script.names[flaw.variable]
        lines += [f"before = {name}.tolist()", script.call()]
        lines += [f'assert {name}.tolist() == before, f"{{before}} became {{{name}.tolist()}}"']
    else:
        lines += script.value_test(flaw, None if flaw.way or flaw.test == "float64" else other)
    return script.whole(lines, other)


def call_snippet(subject: Subject, sample: Sample) -> str:
    script = _Script(subject, sample)
    return script.whole([*script.setup(()), script.call()], None)


class _Script:
    def __init__(self, subject: Subject, sample: Sample, function: str = "f") -> None:
        self._subject, self._sample, self._function = subject, sample, function
        self._dialect = dialects()[subject.library.name]
        is_few = len(sample.leaves) <= len(_NAMES)
        self.names = {x: _NAMES[i] if is_few else f"a{i}" for i, x in enumerate(sample.leaves)}

    def whole(self, lines: list[str], other: Subject | None) -> str:
        subjects = [self._subject, *filter(None, [other])]
        used = [x for x in subjects if any(line.endswith(x.source[-1]) for line in lines)]
        has_doubles = any(x.values.dtype in (float, complex) for x in self._sample.leaves.values())
        head = [line for each in used for line in each.source[:-1]]
        for dialect in (dialects()[each.library.name] for each in used):
            needed = [
                x for x in dialect.preamble(lines) if has_doubles or x not in dialect.settings
            ]
            head += needed
        return "\n".join([*dict.fromkeys(head), *lines, ""])

    def setup(self, variable: Path) -> Iterator[str]:
        yield f"{self._function} = {self._subject.source[-1]}"
        for path, leaf in self._sample.leaves.items():
            mark = ".requires_grad_()" if path == variable and self._dialect.has_tape else ""
            yield f"{self.names[path]} = {self._dialect.literal(leaf.values)}{mark}"

    def call(self, texts: dict[Path, str] | None = None) -> str:
        def fill(path: Path, _: Any) -> _Text:
            return _Text((texts or self.names)[path])

        arguments, parameters = trees.mapped(_constant, self._sample.filled(fill))
        if parameters:
            return f"torch.func.functional_call({self._function}, {parameters}, {arguments})"
        return f"{self._function}({', '.join(map(repr, arguments))})"

    def value_test(self, flaw: Flaw, other: Subject | None) -> Iterator[str]:
        results = self._subject.results(self._sample)
        ours, theirs, paths = self.call(), None, list(results)
        if other:
            sample = Sample(self._sample.arguments, self._sample.stage)
            script = _Script(other, sample, "g")
            literals = {
                path: script._dialect.literal(x.values) for path, x in sample.leaves.items()
            }
            yield f"g = {other.source[-1]}"
            theirs, paths = script.call(literals), list(other.results(sample))
        elif flaw.way:
            names = ", ".join(self.names.values())
            yield f"call = lambda {names}: {ours}"
            theirs = f"{flaw.way.text}({names})"
        if flaw.test == "shape":
            yield f"got, want = {ours}, {theirs}"
            got, want = (
                f"[{', '.join(f'tuple({name}{trees.subscripts(x)}.shape)' for x in each)}]"
                for name, each in (("got", results), ("want", paths))
            )
            yield f'assert {got} == {want}, "the shapes differ"'
            return
        element = _element(results[flaw.result], flaw.position)
        its = paths[list(results).index(flaw.result)]
        yield f"got = float({ours}{trees.subscripts(flaw.result)}{element})"
        want = f"float({theirs}{trees.subscripts(its)}{element})"
        yield f"want = {want if theirs else _number(flaw.want) + '  # from a run in float64'}"
        yield _assertion(flaw)

    def gradient_test(self, flaw: Flaw) -> Iterator[str]:
        results = self._subject.results(self._sample)
        ones = {path: np.ones_like(x) for path, x in results.items() if is_float(x)}
        cotangents = flaw.cotangents or ones
        names = ["v"] if len(cotangents) == 1 else [f"v{i}" for i in range(len(cotangents))]
        for name, cotangent in zip(names, cotangents.values(), strict=True):
            yield f"{name} = {self._dialect.literal(self._conjugated(cotangent))}"
        variable = self._sample.leaves[flaw.variable].values
        element = _element(variable, flaw.position, self._dialect.conjugates_gradients)

        def gradient(factor: str = "") -> str:
            sent = _listed([factor + name for name in names])
            if self._dialect.has_tape and flaw.got == 0:
                sent += ", materialize_grads=True"  # or a gradient that never arrives would raise
            return self._subject.library.gradient_text(
                self._results(list(cotangents)), self.names[flaw.variable], sent
            )

        if flaw.test == "backward":
            yield from ("try:", f"    {gradient()}", "except Exception as error:")
            yield '    raise AssertionError("backward raises") from error'
        elif flaw.test == "cotangent":
            contents = _listed([f"{name}.tolist()" for name in names])
            yield from (f"before = {contents}", gradient())
            yield f'assert {contents} == before, "backward changed the incoming gradient"'
        elif flaw.test == "linearity":
            yield f"gradient = lambda scale: float({gradient('scale * ')}{element})"
            yield f"got, want = gradient({flaw.factor}), {flaw.factor} * gradient(1)"
            yield _assertion(flaw)
        else:
            yield f"got = float({gradient()}{element})"
            yield f"want = {_number(flaw.want)}  # by finite differences"
            yield _assertion(flaw)

    def _results(self, paths: list[Path]) -> str:
        texts = dict(self.names)
        if self._changes_inputs():
            texts = {path: f"{name}.clone()" for path, name in texts.items()}
        if len(paths) == 1:
            return self.call(texts) + trees.subscripts(paths[0])
        chosen = _listed([f"y{trees.subscripts(path)}" for path in paths])
        return f"(lambda y: {chosen})({self.call(texts)})"

    def _changes_inputs(self) -> bool:
        try:
            _, after = self._subject.results_and_inputs(self._sample)
        except Raised:
            return False
        return any(after[x].tobytes() != y.values.tobytes() for x, y in self._sample.leaves.items())

    def _conjugated(self, array: Array) -> Array:
        is_due = self._dialect.conjugates_gradients and is_complex(array)
        return np.asarray(array.conj()) if is_due else array


def _constant(_: Path, item: Any) -> Any:
    """One that has no source text is left for the reader to fill in."""
    if isinstance(item, _Text):
        return item
    is_plain = isinstance(item, str | int | float | complex | bytes | None)
    has_text = is_plain or repr(item).startswith("torch.")  # a dtype
    return item if has_text and len(repr(item)) <= MAX_SHOWN else _Text("...")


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


def _assertion(flaw: Flaw) -> str:
    is_finite = math.isfinite(float(flaw.want))
    test = f"abs(got - want) <= {flaw.allowed:.2g}" if is_finite else "str(got) == str(want)"
    return f'assert {test}, f"got {{got}}, expected {{want}}"'
