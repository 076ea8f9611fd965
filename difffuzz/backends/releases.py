"""Other releases of the libraries, each in a virtual environment in the user's cache folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from packaging.version import InvalidVersion, Version
from platformdirs import user_cache_path

from difffuzz.backends import index
from difffuzz.model.errors import BadInput, CannotRun
from difffuzz.registry import REGISTRY

LATEST = "latest"


def home() -> Path:
    return user_cache_path("difffuzz") / "releases"


@dataclass(frozen=True, order=True)
class Release:
    package: str
    version: Version

    @classmethod
    def of(cls, package: str, version: str) -> Self:
        if package not in REGISTRY.libraries:
            raise BadInput(
                f"no library is called {package[:40]!r}. There are: {', '.join(REGISTRY.libraries)}"
            )
        if version.strip().lower() == LATEST:
            return cls(package, index.newest(package))
        try:
            return cls(package, Version(version[:64]))
        except InvalidVersion:
            raise BadInput(
                f"{version[:40]!r} is not a version, such as 1.7.1 or {LATEST}"
            ) from None

    def __str__(self) -> str:
        return f"{self.package}=={self.version}"

    @property
    def folder(self) -> Path:
        # 1.7 and 1.7.0 are one release.
        names = (x for x in stored() if x == self)
        return home() / f"{self.package}-{next(names, self).version}"

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def receipt(self) -> Path:
        """Written last and removed first, so that half an environment never passes for a whole."""
        return self.folder / "finished"

    @property
    def gpu_receipt(self) -> Path:
        return self.folder / "finished-cuda"

    @property
    def is_ready(self) -> bool:
        return self.receipt.exists() and self.python.exists()  # which links to a Python that may go

    @property
    def python_version(self) -> str | None:
        return self.receipt.read_text().strip() if self.is_ready else None

    @property
    def size(self) -> int:
        return sum(path.lstat().st_size for path in self.folder.rglob("*"))

    @contextmanager
    def locked(self, *, wait: bool) -> Iterator[None]:
        try:
            home().mkdir(parents=True, exist_ok=True)
            with FileLock(home() / f".{self.folder.name}.lock", timeout=-1 if wait else 0):
                yield
        except Timeout:
            raise CannotRun(f"another process is installing {self}") from None
        except OSError as error:
            raise CannotRun(f"cannot write to {home()}: {error.strerror}") from None

    def remove(self) -> None:
        """Needs the lock."""
        folder = self.folder
        self.receipt.unlink(missing_ok=True)
        if folder.exists():
            shutil.rmtree(folder)


def stored() -> list[Release]:
    """Those that have a folder, finished or not."""
    releases = []
    for folder in home().glob("*-*"):
        with suppress(BadInput):
            releases.append(Release.of(*folder.name.split("-", 1)))
    return sorted(releases)
