"""All that difffuzz knows about one library, apart from its ops."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from difffuzz.model.case import Case
from difffuzz.ops.api import Api

if TYPE_CHECKING:
    from difffuzz.backends.dialect import Dialect
    from difffuzz.backends.runtime import Runtime


class IssueForm(NamedTuple):
    """The headings of a project's bug report."""

    description: str
    versions: str
    versions_command: str
    script: str | None = None  # None where the script belongs in the description
    title_prefix: str = ""
    errors: str | None = None  # where it wants the text of an exception
    runtime: str | None = (
        None  # where it wants the output of that command, if not with the versions
    )
    impact: str | None = None  # where it asks how the fault affects its reporter
    advice: str = ""  # its own rules, for whoever files the report


PLAIN_FORM = IssueForm("What happens", "Versions", "python -m pip freeze")  # where there is none


class Packaging(NamedTuple):
    """How to install another release."""

    # Bytes on disk, with all that it brings from a plain index on Linux: from each release on.
    sizes: Mapping[str, float] = MappingProxyType({"0": 0.25e9})
    extras: str = ""  # such as "[cpu]"
    gpu_extras: str = ""  # what a CUDA backend needs too, if the plain install lacks it
    beside: tuple[str, ...] = ()  # further packages that its backend needs
    # Releases before the first broke with later ones of their dependencies, and do not say so.
    caps: tuple[str, tuple[str, ...]] = ("0", ())


@dataclass(frozen=True, eq=False)
class Library:
    """A library under test. Each has a package in `difffuzz.libraries` that declares one."""

    name: str  # its package, which is also the first word of its APIs' paths
    modules: tuple[str, ...]  # whose functions the catalogue means to cover
    issue_form: IssueForm
    dialects: Sequence["Dialect"] = ()  # the backends that it brings; it may run in another's
    host: str = ""  # of a plug-in's: the library whose arrays its functions take
    rules: str = ""  # of a plug-in's: the library whose conventions it shares, if not its host
    apis: Mapping[str, Sequence[Api]] = field(default_factory=dict)  # of ops that exist, by name
    runtime: type["Runtime"] | None = None  # calls a user's own function, for `difffuzz.check`
    modules_of_classes: tuple[str, ...] = ()  # whose classes it means to cover, such as layers
    modules_of_distributions: tuple[str, ...] = ()  # each counts as one, with all of its methods
    # Parameters that leave a result's numbers as they are, so that no op need draw them.
    inert_parameters: frozenset[str] = frozenset()
    packaging: Packaging = field(default_factory=Packaging)
    api_page: str = ""  # the address of a function's docs, with {} for its path
    shorthands: Mapping[str, str] = field(default_factory=dict)  # for its modules, in spellings
    aliases: Mapping[str, str] = field(default_factory=dict)  # other paths of its APIs
    # How else people write its paths: a regular expression, and what it may stand for.
    respellings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    keyword_aliases: Mapping[str, str] = field(default_factory=dict)  # that its functions accept
    abbreviations: Mapping[str, str] = field(default_factory=dict)  # of long paths, for tables
    # An API's name for people, where the catalogue's is no attribute of the library.
    shown_as: Callable[[str, Case], str] = lambda name, case: name
    wide_mode: str = ""  # what has to be on for it to give 64-bit results, as in "x64 is on"
    variables: tuple[str, ...] = ()  # prefixes of the environment variables that it obeys
    advice: Callable[[], Iterable[str]] = tuple  # for `doctor`, on this machine's set-up
    # Whether a result may have the first dtype, where the rules of promotion give the second.
    allows_dtype: Callable[[str, str, Api, Case], bool] = lambda got, expected, api, case: False


def qualified(module: str, aliases: Mapping[str, str]) -> dict[str, str]:
    """Aliases within a module, by their whole paths."""
    return {f"{module}.{alias}": f"{module}.{name}" for alias, name in aliases.items()}
