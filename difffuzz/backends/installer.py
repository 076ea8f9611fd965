"""Building the environment of a release, with pip and the user's own settings for it."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from packaging.version import InvalidVersion, Version

from difffuzz.backends import interpreters
from difffuzz.backends.releases import Release
from difffuzz.model.errors import CannotRun
from difffuzz.registry import REGISTRY

Say = Callable[[str], None]

_EVERY_MINOR = range(5, sys.version_info.minor + 6)


def install(release: Release, say: Say) -> None:
    """Does nothing if it is there. Raises CannotRun."""
    if release.is_ready:
        return
    with release.locked(wait=True):
        if release.is_ready:  # another process has built it meanwhile
            return
        minor = _fitting_python(release)
        say(f"Installing {release} with Python 3.{minor}, in {release.folder}")
        try:
            _build(release, minor)
        finally:
            if not release.is_ready:
                release.remove()
    say(f"Installed {release}: {size_text(release.size)}. `difffuzz envs` lists and removes these.")


def size_text(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _build(release: Release, minor: int) -> None:
    release.remove()
    step = partial(_step, release)
    step([interpreters.installed()[minor], "-I", "-m", "venv", release.folder])
    pip = [str(release.python), "-I", "-m", "pip", "install", "--disable-pip-version-check"]
    step([*pip, "--only-binary", ":all:", "--no-compile", *_requirements(release)])
    step([release.python, "-I", "-c", f"import numpy, {release.package}"])
    release.receipt.write_text(f"3.{minor}\n")


def _step(release: Release, command: Sequence[str | Path]) -> None:
    """pip's own progress goes to stderr, as stdout may be a JSON document."""
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=2, stderr=subprocess.PIPE, errors="replace"
    )
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        cause = next((line for line in lines if line.startswith("ERROR: ")), lines[-1])
        raise CannotRun(f"{release} did not install: {cause.removeprefix('ERROR: ')[:300]}")


def _requirements(release: Release) -> list[str]:
    extras, beside, (before, caps) = REGISTRY.libraries[release.package].packaging
    own = f"{release.package}{extras}=={release.version}"
    return [own, *beside, *(caps if release.version < Version(before) else ())]


def _fitting_python(release: Release) -> int:
    """The oldest that has a wheel, as that one also gets dependencies of the release's own time."""
    here = interpreters.installed()
    with ThreadPoolExecutor(2) as threads:
        offered = {}
        for minor in here:
            offered[minor] = _offered(release.package, minor)
            if _has(offered[minor], release):
                return minor
        others = [minor for minor in _EVERY_MINOR if minor not in here]
        offered |= zip(others, threads.map(partial(_offered, release.package), others), strict=True)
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


def _offered(package: str, minor: int) -> list[Version]:
    """The releases that have a wheel for this system and that Python.

    pip lists them when it cannot find one. `pip index versions` would count source releases too.
    """
    flags = ["--python-version", f"3.{minor}", "--only-binary", ":all:", "--pre", "--retries", "1"]
    command = [sys.executable, "-m", "pip", "download", f"{package}==0.0.0.0.0.1", *flags]
    unconstrained = {**os.environ, "PIP_CONSTRAINT": os.devnull}
    done = subprocess.run(command, capture_output=True, text=True, env=unconstrained)
    listed = re.search(r"\(from versions: (.*)\)", done.stderr)
    versions = []
    for text in listed[1].split(", ") if listed else ():
        with suppress(InvalidVersion):
            versions.append(Version(text))
    return versions
