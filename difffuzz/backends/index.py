"""What pip's index offers, by the user's own settings for it."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache

from packaging.version import InvalidVersion, Version

from difffuzz.backends import interpreters
from difffuzz.model.errors import CannotRun


@cache
def newest(package: str) -> Version:
    """Of the final releases with a wheel for the newest Python here, or for the next one."""
    minor = max(interpreters.installed())
    offers = (x for each in (minor, minor + 1) for x in offered(package, each))
    if not (final := [Version(x.public) for x in offers if not x.is_prerelease]):
        raise CannotRun(f"pip finds no release of {package}. Can it reach its index?")
    return max(final)


def offered(package: str, minor: int) -> list[Version]:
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
