"""Building the environment of a release, with pip and the user's own settings for it."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from packaging.version import Version

from difffuzz.backends import index, interpreters
from difffuzz.backends.library import Packaging
from difffuzz.backends.releases import Release, home
from difffuzz.machine.memory import size_text
from difffuzz.model.errors import CannotRun
from difffuzz.registry import REGISTRY

Say = Callable[[str], None]

CUDA_BYTES = 4.5e9  # of NVIDIA's libraries, on disk
_EVERY_MINOR = range(5, sys.version_info.minor + 6)


def install(release: Release, say: Say, *, for_gpu: bool = False) -> None:
    """Does nothing if it is there. Raises CannotRun."""
    if not _size_to_install(release, for_gpu):
        return
    with release.locked(wait=True):
        if not (size := _size_to_install(release, for_gpu)):  # another process has built it
            return
        subject = f"{release} for CUDA" if for_gpu else release
        say(f"Installing {subject} in {release.folder}. That takes {_room(size)}.")
        if not release.is_ready:
            _build(release, _fitting_python(release))
        if _lacks_gpu_extras(release, for_gpu):
            _pip_install(release, _packaging(release).gpu_extras)
            release.gpu_receipt.touch()
    say(f"Installed {release}: {size_text(release.size)}. `difffuzz envs` lists and removes these.")


def announce_total(releases: Sequence[Release], say: Say, *, for_gpu: bool) -> None:
    """Before several are installed, one by one."""
    sizes = [size for release in releases if (size := _size_to_install(release, for_gpu))]
    if len(sizes) > 1:
        say(f"{len(sizes)} of these releases have to be installed. That takes {_room(sum(sizes))}.")


def _size_to_install(release: Release, for_gpu: bool) -> float:
    """An estimate. From many an index, pip learns a size only by downloading the file."""
    sizes = _packaging(release).sizes
    since = max((x for x in sizes if Version(x) <= release.version), key=Version, default="0")
    return sizes[since] * (not release.is_ready) + CUDA_BYTES * _lacks_gpu_extras(release, for_gpu)


def _room(size: float) -> str:
    disk = next(folder for folder in (home(), *home().parents) if folder.exists())
    free = shutil.disk_usage(disk).free
    return f"up to about {size_text(size)} of disk, and {size_text(free)} is free"


def _lacks_gpu_extras(release: Release, for_gpu: bool) -> bool:
    has_them = release.is_ready and release.gpu_receipt.exists()
    return for_gpu and bool(_packaging(release).gpu_extras) and not has_them


def _packaging(release: Release) -> Packaging:
    return REGISTRY.libraries[release.package].packaging


def _build(release: Release, minor: int) -> None:
    release.remove()
    try:
        _step(release, [interpreters.installed()[minor], "-I", "-m", "venv", release.folder])
        _pip_install(release, _packaging(release).extras)
        _step(release, [release.python, "-I", "-c", f"import numpy, {release.package}"])
        release.receipt.write_text(f"3.{minor}\n")
    finally:
        if not release.is_ready:
            release.remove()


def _pip_install(release: Release, extras: str) -> None:
    packaging = _packaging(release)
    before, caps = packaging.caps
    wanted = [f"{release.package}{extras}=={release.version}", *packaging.beside]
    wanted += caps if release.version < Version(before) else ()
    pip = [str(release.python), "-I", "-m", "pip", "install", "--disable-pip-version-check"]
    _step(release, [*pip, "--only-binary", ":all:", "--no-compile", *wanted])


def _step(release: Release, command: Sequence[str | Path]) -> None:
    """pip's own progress goes to stderr, as stdout may be a JSON document."""
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=2, stderr=subprocess.PIPE, errors="replace"
    )
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        cause = next((line for line in lines if line.startswith("ERROR: ")), lines[-1])
        raise CannotRun(f"{release} did not install: {cause.removeprefix('ERROR: ')[:300]}")


def _fitting_python(release: Release) -> int:
    """The oldest that has a wheel, as that one also gets dependencies of the release's own time."""
    here = interpreters.installed()
    with ThreadPoolExecutor(2) as threads:
        offered = {}
        for minor in here:
            offered[minor] = index.offered(release.package, minor)
            if _has(offered[minor], release):
                return minor
        others = [minor for minor in _EVERY_MINOR if minor not in here]
        offered |= zip(
            others, threads.map(partial(index.offered, release.package), others), strict=True
        )
    fitting = [minor for minor in others if _has(offered[minor], release)]
    if usable := [f"3.{minor}" for minor in fitting if minor >= interpreters.OLDEST]:
        raise CannotRun(
            f"{release} needs Python {' or '.join(usable)}, and this machine has "
            f"{', '.join(f'3.{minor}' for minor in here)}. Install one on PATH, or with pyenv or uv"
        )
    if fitting:
        raise CannotRun(
            f"{release} is older than Python 3.{interpreters.OLDEST}, which difffuzz needs"
        )
    if not (known := sorted({x for versions in offered.values() for x in versions})):
        raise CannotRun(f"pip finds no release of {release.package}. Can it reach its index?")
    near = [
        *[x for x in known if x < release.version][-1:],
        *[x for x in known if x > release.version][:1],
    ]
    raise CannotRun(f"pip finds no wheel of {release}. The nearest: {', '.join(map(str, near))}")


def _has(versions: Sequence[Version], release: Release) -> bool:
    return any(release.version in (x, Version(x.public)) for x in versions)
