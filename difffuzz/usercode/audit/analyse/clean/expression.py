"""A recorded call as text that can be run, on its own arrays or on others."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from difffuzz.backends.dialects import dialects
from difffuzz.backends.packing import array_of
from difffuzz.backends.worker import Bits
from difffuzz.model.dtypes import Array, dtype_name
from difffuzz.model.errors import CannotRun
from difffuzz.usercode.audit.record.capture import capture_results
from difffuzz.usercode.audit.records import (
    CapturedArray,
    DtypeName,
    LiteralCall,
    NamedArgument,
    Opaque,
    Results,
)
from difffuzz.usercode.check.function.runtimes import imported_runtimes

_OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "matmul": "@",
}
_WIDE = ("float64", "int64", "uint64", "complex128")


class Expression:
    """Raises CannotRun if the call has a sparse array, or an argument that is not plain data."""

    def __init__(self, call: LiteralCall) -> None:
        import_module(call.library)
        self.call, self.dialect = call, dialects()[call.library]
        self.runtime = next(x for x in imported_runtimes() if x.name == call.library)
        self.captured: list[CapturedArray] = []
        self.text = self._text()
        self.arrays = [array_of(each.exported) for each in self.captured]
        self.names = [_name(place) for place in range(len(self.arrays))]

    def imports(self, lines: Sequence[str]) -> list[str]:
        callee, own = self.call.callee, self.dialect.import_lines(lines)
        package = ".".join(callee.split(".")[:-1][:2])
        is_imported = package in ("", "operator") or package.startswith(("torch", "jax.lax"))
        is_spelled_out = self.dialect.shorten(callee) == callee
        return own + [f"import {package}"] * (is_spelled_out and not is_imported)

    @property
    def context(self) -> str:
        """A line that the call has to run under, if any."""
        dtype = self.call.autocast
        return f'with torch.autocast("cpu", torch.{dtype}):' if dtype else ""

    def evaluate(self, loaded: Sequence[Any]) -> Any:
        names = dict(zip(self.names, loaded, strict=True))
        lines = [*self.imports([self.text]), f"{self.context} result = {self.text}".strip()]
        exec("\n".join(lines), names)  # the callee is a library's name, and the rest plain data
        return names["result"]

    @contextmanager
    def running(self, arrays: Sequence[Array], *, wide: bool = False) -> Iterator[list[Any]]:
        """It gives them as the library's own."""
        has_doubles = any(dtype_name(x.dtype) in _WIDE for x in arrays) or "64" in self.text
        with self.runtime.precision(wide=wide, has_doubles=has_doubles):
            yield [self.runtime.load(x) for x in arrays]

    def _text(self) -> str:
        callee, args = self.call.callee, [self._item(x) for x in self.call.args]
        kwargs = {x: y for x, y in self.call.kwargs.items() if x not in ("device", "out")}
        args += [f"{name}={self._item(x)}" for name, x in kwargs.items()]
        if not callee:
            raise CannotRun("it has no public name")
        if callee.startswith("operator."):
            return f"({args[0]}) {_OPERATORS[callee.partition('.')[2]]} {args[1]}".replace(
                "(a)", "a"
            )
        if callee.startswith("."):
            return f"{args[0]}{callee}({', '.join(args[1:])})"
        return f"{self.dialect.shorten(callee)}({', '.join(args)})"

    def _item(self, item: Any) -> str:
        match item:
            case CapturedArray(Bits()):
                self.captured.append(item)
                return _name(len(self.captured) - 1)
            case CapturedArray() | Opaque():
                raise CannotRun("it has an argument that cannot be written out")
            case DtypeName():
                return self.dialect.dtype(item)
            case NamedArgument():
                return f"{item.name}({', '.join(map(self._item, item))})"
            case tuple():
                return f"({', '.join(map(self._item, item))}{',' * (len(item) == 1)})"
        return repr(item)


def results_of(call: LiteralCall) -> Results:
    expression = Expression(call)
    with expression.running(expression.arrays) as loaded:
        result = expression.evaluate(loaded)
        if result is None or "._foreach_" in call.callee:
            result = (result or loaded)[0]
        return capture_results(result)


def _name(place: int) -> str:
    return "abcdefgh"[place] if place < 8 else f"x{place}"
