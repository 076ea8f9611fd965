"""Finding the user's function, and the lines by which a snippet finds it again."""

import sys
from difflib import get_close_matches
from functools import cache, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from difffuzz.model.errors import BadInput
from difffuzz.usercode.check.function.under_test import NamedFunction
from difffuzz.usercode.frames import error_text, is_user_code


def split_reference(reference: str) -> tuple[Path, str]:
    """The two parts of FILE:FUNC. It imports nothing, so that a typo is reported at once."""
    file, _, name = reference.rpartition(":")
    if not (file and all(part.isidentifier() for part in name.split("."))):
        raise BadInput(f"{reference[:200]!r} is not of the form FILE:FUNC, such as loss.py:my_loss")
    try:
        is_file = Path(file).is_file()
    except OSError:
        is_file = False
    if not is_file:
        raise BadInput(f"there is no file {file[:200]}")
    return Path(file), name


def load_function(reference: str) -> NamedFunction:
    file, name = split_reference(reference)
    module = _module(file.resolve(), str(file))
    try:
        function = reduce(getattr, name.split("."), module)
    except AttributeError:
        near = get_close_matches(name, [x for x, y in vars(module).items() if callable(y)], n=1)
        hint = f". Did you mean {near[0]}?" if near else ""
        raise BadInput(f"{file} has no {name}{hint}") from None
    first, dot, rest = name.partition(".")
    source = ["import runpy", f"runpy.run_path({str(file)!r})[{first!r}]{dot}{rest}"]
    if file.resolve().parent != Path.cwd():
        source.insert(0, f"import sys; sys.path.insert(0, {str(file.parent)!r})")
    return _callable(NamedFunction(function, name, source))


def load_example(reference: str) -> Any:
    function, name, _ = load_function(reference)
    try:
        arguments = function()
    except (Exception, SystemExit) as error:
        raise BadInput(f"the example {name}() raises {error_text(error)}") from None
    if arguments is None:
        raise BadInput(f"the example {name}() returns None, and not a tuple of arguments")
    return arguments


def function_from_object(function: Any) -> NamedFunction:
    """A function that cannot be imported by name is `...` in a snippet, to be filled in."""
    owner = getattr(function, "__self__", None)
    if isinstance(owner, type) and function.__name__ == "apply":
        function = owner
    name = str(getattr(function, "__name__", type(function).__name__))
    module = sys.modules.get(getattr(function, "__module__", ""))
    file = getattr(module, "__file__", None)
    if not (module and getattr(module, name, None) is function):
        source = ["..."]
    elif file and is_user_code(file) and not module.__package__:
        source = ["import runpy", f"runpy.run_path({file!r})[{name!r}]"]
    else:
        source = [f"import {module.__name__}", f"{module.__name__}.{name}"]
    return _callable(NamedFunction(function, name, source))


def _callable(given: NamedFunction) -> NamedFunction:
    """An `autograd.Function` is called by its `apply`, and a class by an instance."""
    function, name, (*imports, text) = given
    if isinstance(function, type) and hasattr(function, "backward") and hasattr(function, "apply"):
        return NamedFunction(function.apply, name, [*imports, f"{text}.apply"])
    if isinstance(function, type):
        try:
            function, text = function(), f"{text}()"
        except Exception as error:
            problem = f"{name} is a class, and {name}() raises {error_text(error)}"
            raise BadInput(f"{problem}. Name an instance of it") from None
    if not callable(function):
        raise BadInput(f"{name} is not a function: its type is {type(function).__name__}")
    return NamedFunction(function, name, [*imports, text])


@cache
def _module(file: Path, as_typed: str) -> ModuleType:
    """Import a file. It can import its neighbours, as when it is run, but it is not `__main__`."""
    name = file.stem if file.stem not in sys.modules else f"{file.stem}_{len(sys.modules)}"
    if (known := sys.modules.get(file.stem)) and getattr(known, "__file__", None) == str(file):
        return known
    module = ModuleType(name)
    module.__file__, sys.modules[name] = str(file), module
    sys.path[:0] = [str(file.parent), str(Path.cwd())]
    try:
        exec(compile(file.read_bytes(), str(file), "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise BadInput(f"loading {as_typed} raises {error_text(error)}") from None
    return module
