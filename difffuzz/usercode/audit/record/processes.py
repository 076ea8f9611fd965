"""Watching the program's child processes too, such as a DataLoader's workers."""

import multiprocessing.spawn
import multiprocessing.util
import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from difffuzz.usercode.audit.record.patching import replace
from difffuzz.usercode.audit.record.watchers import Watchers


def watch_children(watchers: Watchers, cleanup: ExitStack, start: Callable[[Path], None]) -> None:
    """A forked child has the hooks already. One that is spawned calls `start` to install them."""
    os.register_at_fork(after_in_child=watchers.start_child)
    multiprocessing.util.register_after_fork(watchers, close_at_the_childs_end)
    real = multiprocessing.spawn.get_preparation_data

    class Start:
        def __reduce__(self) -> tuple[Any, ...]:
            return start, (watchers.folder,)

    def preparation_data(name: str) -> dict[str, Any]:
        return {**real(name), "difffuzz": Start()}

    replace(cleanup, multiprocessing.spawn, "get_preparation_data", preparation_data)


def close_at_the_childs_end(watchers: Watchers) -> None:
    """Such a child ends without running `atexit`."""
    multiprocessing.util.Finalize(None, watchers.close, exitpriority=0)
