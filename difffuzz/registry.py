"""The ops, APIs, libraries, conventions, caveats and oracles that difffuzz knows of.

The engine names none of them. It looks them up here, and they get here through plug-ins.
"""

import importlib
import pkgutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import entry_points
from types import ModuleType
from typing import TYPE_CHECKING

from difffuzz.model.errors import BadInput
from difffuzz.model.source import Source

if TYPE_CHECKING:
    from difffuzz.backends.library import Library
    from difffuzz.judge.caveats import CaveatRule
    from difffuzz.judge.oracle import Oracle
    from difffuzz.ops.op import Op
    from difffuzz.oracles.referee.conventions import Convention
    from difffuzz.programs.motif import Motif

# The catalogue's spellings are read with the libraries' names, so those come first.
_BUILT_IN_LIBRARIES = "difffuzz.libraries"
_BUILT_IN = (_BUILT_IN_LIBRARIES, "difffuzz.oracles", "difffuzz.catalogue")
ENTRY_POINTS = "difffuzz.plugins"


class Registry:
    """What the plug-ins have declared. The built-in ones are loaded on first use.

    A plug-in is a module, or a package of modules, with any of these names:

        LIBRARIES    a list of `Library`
        OPS          a list of `Op`
        APIS         further spellings of ops that exist, by the op's name
        CONVENTIONS  a list of `Convention`
        CAVEATS      a list of `CaveatRule`
        LEFT_OUT     by a reason, the paths of functions that have no op for it
        ORACLES      a list of `Oracle`, each of which is offered every case
        MOTIFS       a list of `Motif`, from which programs are built

    So a new file in `difffuzz/catalogue/` that sets `OPS = [...]` is all that a new op takes.
    """

    def __init__(self) -> None:
        self._libraries: dict[str, Library] = {}
        self._ops: dict[str, Op] = {}
        self._conventions: list[Convention] = []
        self._caveats: list[CaveatRule] = []
        self._oracles: list[Oracle] = []
        self._motifs: list[Motif] = []
        self._left_out: dict[str, str] = {}
        self._loaded: set[str] = set()
        self._origins: dict[str, str] = {}  # of what is not built in: by op or API, its plug-in
        self.plugins: dict[Source, None] = {}  # that are not built in
        self.folders: dict[str, None] = {}  # in which workers have to look for modules too

    @property
    def libraries(self) -> Mapping[str, "Library"]:
        self._load(_BUILT_IN_LIBRARIES)
        return self._libraries

    @property
    def ops(self) -> Mapping[str, "Op"]:
        self._load(*_BUILT_IN)
        return self._ops

    @property
    def conventions(self) -> Sequence["Convention"]:
        """In the order in which they combine."""
        self._load(*_BUILT_IN)
        return self._conventions

    @property
    def caveats(self) -> Sequence["CaveatRule"]:
        self._load(*_BUILT_IN)
        return self._caveats

    @property
    def oracles(self) -> Sequence["Oracle"]:
        self._load(*_BUILT_IN)
        return self._oracles

    @property
    def motifs(self) -> Sequence["Motif"]:
        self._load(*_BUILT_IN)
        return self._motifs

    @property
    def left_out(self) -> Mapping[str, str]:
        """By its path, why a function has no op."""
        self._load(*_BUILT_IN)
        return self._left_out

    def load(self, plugin: str) -> None:
        """Import a plug-in by name, and add what it declares. Raises ValueError on a clash."""
        self._load(*_BUILT_IN, plugin)

    def load_plugins(self, named: Iterable[Source]) -> None:
        """These, and those that installed packages offer. Raises BadInput."""
        installed = (Source(each.module) for each in entry_points(group=ENTRY_POINTS))
        for source in (x for x in dict.fromkeys([*installed, *named]) if x not in self.plugins):
            if not source.module:
                raise BadInput(f"{source} cannot be imported by its name; rename it")
            if source.folder and source.folder not in self.folders:
                self.folders[source.folder] = None
                sys.path.insert(0, source.folder)
            before = dict(self.ops)
            try:
                self.load(source.module)
                self._note_origins(source.module, before)
            except (Exception, SystemExit) as error:
                problem = str(error) if isinstance(error, BadInput) else repr(error)
                raise BadInput(f"the plug-in {source} does not load: {problem[:300]}") from None
            self.plugins[source] = None

    def plugin_behind(self, op: str, api: str) -> str:
        """The module that declares that API of the op. Empty if it is built in."""
        return self._origins.get(f"{op} {api}", "")

    def _note_origins(self, plugin: str, before: Mapping[str, "Op"]) -> None:
        for name, op in self._ops.items():
            if op is not (old := before.get(name)):
                for api in (x for x in op.apis if not old or x.name not in old.names):
                    if api.library not in self._libraries:
                        raise BadInput(f"{api.path} is in no library; declare that in LIBRARIES")
                    self._origins[f"{name} {api.path}"] = plugin

    def _load(self, *plugins: str) -> None:
        for plugin in plugins:
            if plugin not in self._loaded:
                self._loaded.add(plugin)
                modules = list(_modules_of(plugin))
                for module in modules:
                    self._add(module)
                for module in modules:  # the ops that they extend are all there by now
                    self._add_apis(module)

    def _add(self, module: ModuleType) -> None:
        for table, listed in ((self._libraries, "LIBRARIES"), (self._ops, "OPS")):
            for each in getattr(module, listed, ()):
                if table.setdefault(each.name, each) is not each:
                    raise ValueError(f"{module.__name__}.{listed} has a second {each.name!r}")
        self._oracles += getattr(module, "ORACLES", ())
        self._motifs += getattr(module, "MOTIFS", ())
        for reason, paths in getattr(module, "LEFT_OUT", {}).items():
            self._left_out |= dict.fromkeys(paths, reason)
        self._caveats += getattr(module, "CAVEATS", ())
        self._conventions += getattr(module, "CONVENTIONS", ())
        self._conventions.sort(key=lambda each: (each.stage, bool(each.libraries)))

    def _add_apis(self, module: ModuleType) -> None:
        brought = (x for each in getattr(module, "LIBRARIES", ()) for x in each.apis.items())
        for name, spellings in [*getattr(module, "APIS", {}).items(), *brought]:
            if name not in self._ops:
                raise ValueError(f"{module.__name__}.APIS names {name!r}, which is no op")
            op = self._ops[name]
            self._ops[name] = replace(op, spellings=(*op.spellings, *spellings))


def _modules_of(name: str) -> Iterator[ModuleType]:
    """It and all below it: those in a package's `MODULE_ORDER` first, then the rest by name."""
    yield (module := importlib.import_module(name))
    found = (each.name for each in pkgutil.iter_modules(getattr(module, "__path__", [])))
    for child in dict.fromkeys([*getattr(module, "MODULE_ORDER", ()), *found]):
        yield from _modules_of(f"{name}.{child}")


REGISTRY = Registry()
