"""Where a user's function or plug-in is, and the lines that import it."""

import ast
import keyword
import sys
from dataclasses import dataclass, replace
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from difffuzz.model.errors import BadInput

# A file of such a name cannot be imported by it, as that module is there already.
_TAKEN = {*sys.stdlib_module_names, "torch", "jax", "numpy", "scipy", "difffuzz"}
_FORMS = "FILE:FUNC or MODULE:FUNC, such as loss.py:my_loss"


@dataclass(frozen=True)
class Source:
    """Finding one imports nothing, so a typo is reported at once."""

    module: str  # empty where only its file can be run
    name: str = ""  # of the function, within it
    folder: str = ""  # that has to be on `sys.path`, unless it is installed
    file: str = ""  # if it was given by its path

    @classmethod
    def of_function(cls, text: str) -> Self:
        """From `path/file.py:name` or `package.module:name`."""
        place, _, name = text.strip().removesuffix("()").replace("::", ":").rpartition(":")
        if not (place and is_dotted_name(name.strip())):
            raise BadInput(f"{text[:200]!r} is not of the form {_FORMS}")
        return replace(cls.of_module(place), name=name.strip())

    @classmethod
    def of_module(cls, text: str) -> Self:
        """From a file's path or a module's name. The working folder comes first, as with `-m`."""
        text = text.strip()
        try:
            if (file := Path(text).expanduser()).is_file():
                return cls._of_file(file.resolve())
        except (OSError, RuntimeError):
            pass
        if not is_dotted_name(text) or text.endswith(".py"):
            raise BadInput(f"there is no file {text[:200]}")
        package = text.partition(".")[0]
        if PathFinder.find_spec(package, [str(Path.cwd())]):
            return cls(text, folder=str(Path.cwd()))
        if package in sys.modules or find_spec(package):
            return cls(text)
        raise BadInput(f"there is no file or module called {text[:200]}")

    @classmethod
    def _of_file(cls, file: Path) -> Self:
        """One in a package is imported as a part of it, or its relative imports would fail."""
        folder, names, depth = file.parent, [file.stem], _depth_of_relative_imports(file)
        while folder != folder.parent and (depth > 0 or (folder / "__init__.py").is_file()):
            folder, names, depth = folder.parent, [folder.name, *names], depth - 1
        module = ".".join(names).removesuffix(".__init__")
        if file.suffix == ".py" and "." not in "".join(names) and names[0] not in _TAKEN:
            return cls(module, folder=str(folder), file=str(file))
        return cls("", folder=str(file.parent), file=str(file))

    def lines(self) -> list[str]:
        """The last is an expression for the function. Paths are quoted, and so stay text."""
        lines = [f"import sys; sys.path.insert(0, {self.folder!a})"] if self.folder else []
        if not self.module:
            first, dot, rest = self.name.partition(".")
            return [*lines, "import runpy", f"runpy.run_path({self.file!a})[{first!r}]{dot}{rest}"]
        if is_dotted_name(self.module):
            return [*lines, f"import {self.module}", f"{self.module}.{self.name}"]
        module = f"importlib.import_module({self.module!a})"
        return [*lines, "import importlib", f"{module}.{self.name}"]

    def __str__(self) -> str:
        """As it can be typed in the working folder."""
        file = Path(self.file)
        shown = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
        return ":".join(filter(None, [str(shown) if self.file else self.module, self.name]))


def is_dotted_name(text: str) -> bool:
    return all(word.isidentifier() and not keyword.iskeyword(word) for word in text.split("."))


def _depth_of_relative_imports(file: Path) -> int:
    try:
        nodes = ast.walk(ast.parse(file.read_bytes()))
    except (SyntaxError, ValueError):  # importing it will say so
        return 0
    return max((node.level for node in nodes if isinstance(node, ast.ImportFrom)), default=0)
