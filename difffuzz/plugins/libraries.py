"""`difffuzz.define_library`."""

from difffuzz.backends.library import PLAIN_FORM, Library
from difffuzz.model.errors import BadInput
from difffuzz.model.source import is_dotted_name
from difffuzz.registry import REGISTRY


def define_library(*modules: str, arrays: str) -> Library:
    """A package whose functions take the arrays of "torch", "jax" or "numpy", for `LIBRARIES`.

        LIBRARIES = [difffuzz.define_library("mylib", "mylib.losses", arrays="torch")]
        APIS = {"softmax": ["mylib.softmax(a, dim=axis)"]}

    `modules` are those to import before a call. It runs in that library's backends.
    """
    hosts = [name for name, library in REGISTRY.libraries.items() if library.runtime]
    if arrays not in hosts:
        raise BadInput(f"arrays must be one of {', '.join(hosts)}, and not {arrays[:40]!r}")
    packages = {module.partition(".")[0] for module in modules}
    if len(packages) != 1 or not all(map(is_dotted_name, modules)):
        raise BadInput("a library takes the names of one or more modules of one package")
    return Library(packages.pop(), modules, PLAIN_FORM, host=arrays)
