"""What `--backend` says: a library, a way to run it, and an interpreter or a release."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from difffuzz.backends.dialect import Dialect
from difffuzz.backends.dialects import default_backends, dialect_of, dialects, plain_backends
from difffuzz.backends.releases import LATEST, Release
from difffuzz.machine.gpu import has_gpu
from difffuzz.model.errors import BadInput

_SPEC = re.compile(r"(?P<name>[^@=]*)(?:@(?P<python>.*)|==(?P<version>.*))?", re.DOTALL)


@dataclass(frozen=True)
class Spec:
    dialect: Dialect
    python: str | None = None  # as it was typed
    release: Release | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = _SPEC.fullmatch(text)
        name, python, version = parts.groups() if parts else (text, None, None)
        package = name.partition(":")[0]
        dialect = dialects().get(name)
        host = next((x for x in dialects().values() if name in x.libraries), None)
        dialect = dialect or (None if version is None else host)
        if dialect is None:
            hint = f" ({host.name} runs {name} too)" if host else ""
            raise BadInput(
                f"no backend is called {name[:60]!r}. There are: {', '.join(dialects())}{hint}; "
                "each may end in @PATH/TO/python or ==VERSION"
            )
        if python is not None and not shutil.which(os.path.expanduser(python)):  # noqa: PTH111
            raise BadInput(f"{python!r} is not a Python interpreter, nor any script")
        return cls(dialect, python, None if version is None else Release.of(package, version))

    @property
    def name(self) -> str:
        if self.release:
            variant = self.dialect.full_name.removeprefix(self.dialect.name)
            return f"{self.release.package}{variant}=={self.release.version}"
        return self.dialect.full_name + (f"@{self.python}" if self.python else "")

    @property
    def interpreter(self) -> str | None:
        """None for the one that difffuzz runs in. Links stay, as a virtual environment is one."""
        if self.release:
            return str(self.release.python)
        return self.python and os.path.expanduser(self.python)  # noqa: PTH111

    def with_variant(self, variant: str) -> Self:
        return replace(self, dialect=dialect_of(self.dialect.name, variant))


def chosen(requested: Sequence[str]) -> list[Spec]:
    """The requested backends; or else the plain ones, and the CUDA ones where there is a GPU."""
    defaults = default_backends() if has_gpu() else plain_backends()
    return list(dict.fromkeys(map(Spec.parse, requested or defaults)))


def newest_among(requested: Sequence[str]) -> set[Release]:
    """The releases that were asked for as the latest."""
    specs = (Spec.parse(x) for x in requested if x.strip().lower().endswith(f"=={LATEST}"))
    return {spec.release for spec in specs if spec.release}
