"""Where JAX keeps compiled code between processes and runs. torch has a cache of its own."""

import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

MAX_CACHE_BYTES = 2**29
PRUNING_SECONDS = 3600
_BLOCK = 4096


@cache
def compile_cache() -> Path:
    """It is pruned at most once an hour. JAX's own limit lists the folder at every write."""
    folder = user_cache_path("difffuzz") / "compiled"
    with suppress(OSError):  # another process may be pruning too
        if time.time() < folder.stat().st_mtime + PRUNING_SECONDS:
            return folder
        os.utime(folder)
        files = [x for build in folder.iterdir() for x in os.scandir(build)]
        total = 0
        for file in sorted(files, key=lambda each: -each.stat().st_mtime):
            total += -(-file.stat().st_size // _BLOCK) * _BLOCK
            if total > MAX_CACHE_BYTES:
                Path(file).unlink()
    return folder
