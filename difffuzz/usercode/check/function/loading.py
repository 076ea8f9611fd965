"""Finding the user's function, and the lines by which a snippet finds it again."""

import sys
from dataclasses import replace
from difflib import get_close_matches
from functools import cache, reduce
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from difffuzz.model.errors import BadInput
from difffuzz.model.source import Source
from difffuzz.usercode.check.function.under_test import NamedFunction
from difffuzz.usercode.frames import error_text, is_user_code


def load_function(reference: str) -> NamedFunction:
    source, place = Source.of_function(reference), reference.rpartition(":")[0]
    if source.file and "." not in source.module:  # a port's file often has its original's name
        source = replace(source, module="")
    module = _module(replace(source, name=""), place)
    try:
        function = reduce(getattr, source.name.split("."), module)
    except AttributeError:
        names = [name for name, item in vars(module).items() if callable(item)]
        hint = "".join(f". Did you mean {x}?" for x in get_close_matches(source.name, names, n=1))
        raise BadInput(f"{place} has no {source.name}{hint}") from None
    return _callable(NamedFunction(function, source.name, source.lines()))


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
    defined = getattr(function, "_init_fn", function)  # a torch custom op has no name of its own
    name = str(getattr(defined, "__name__", type(function).__name__))
    module = sys.modules.get(getattr(defined, "__module__", ""))
    file = getattr(module, "__file__", None)
    if not (module and getattr(module, name, None) is function):
        source = ["..."]
    elif file and is_user_code(file) and not module.__package__:
        source = Source("", name, str(Path(file).parent), file).lines()
    else:
        source = Source(module.__name__, name).lines()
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
def _module(source: Source, as_typed: str) -> ModuleType:
    """It can import its neighbours, as when it is run. But it has no arguments to parse."""
    sys.path[:0] = filter(None, [source.folder, str(Path.cwd())])
    sys.argv[:] = [as_typed]
    try:
        module = import_module(source.module) if source.module else _run(Path(source.file))
    except (Exception, SystemExit) as error:
        raise BadInput(f"loading {as_typed} raises {error_text(error)}") from None
    if source.file and Path(module.__file__ or "").resolve() != Path(source.file):
        raise BadInput(f"{as_typed} cannot be imported, as {module.__file__} has its name")
    return module


def _run(file: Path) -> ModuleType:
    if (known := sys.modules.get(file.stem)) and getattr(known, "__file__", None) == str(file):
        return known
    name = file.stem if file.stem not in sys.modules else f"{file.stem}_{len(sys.modules)}"
    module = ModuleType(name)
    module.__file__, sys.modules[name] = str(file), module
    exec(compile(file.read_bytes(), str(file), "exec", dont_inherit=True), vars(module))
    return module
