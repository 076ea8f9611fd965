"""Finding a dialect among those that the libraries have brought."""

from difffuzz.backends.dialect import Dialect
from difffuzz.registry import REGISTRY


def dialects() -> dict[str, Dialect]:
    """By the name of its backend. The plain ones come first."""
    every = (dialect for library in REGISTRY.libraries.values() for dialect in library.dialects)
    return {each.full_name: each for each in sorted(every, key=lambda x: bool(x.variant))}


def plain_backends() -> list[str]:
    """Those that run a library eagerly, on the CPU."""
    return [name for name, dialect in dialects().items() if not dialect.variant]


def default_backends() -> list[str]:
    """The plain ones, and those that join them where there is a GPU."""
    return [name for name, dialect in dialects().items() if dialect.gpu or not dialect.variant]


def compiled_backends() -> list[str]:
    """Those that run a library's own compiler, on the CPU."""
    return [name for name, dialect in dialects().items() if dialect.uncompiled]


def dialect_of(library: str, variant: str = "") -> Dialect:
    """Raises ValueError."""
    for dialect in dialects().values():
        if library in dialect.libraries and dialect.variant == variant:
            return dialect
    raise ValueError(f"{library[:40]} has no variant called {variant[:40]!r}")
