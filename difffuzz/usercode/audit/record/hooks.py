"""Watching each library from the moment that the program has imported it."""

import builtins
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from difffuzz.usercode.audit.record.module_proxy import watch_module, watch_names
from difffuzz.usercode.audit.record.recorder import Recorder
from difffuzz.usercode.audit.record.torch_mode import watch_torch
from difffuzz.usercode.frames import is_users


@contextmanager
def watching(folder: Path, names: dict[str, Any] | None = None) -> Iterator[Recorder]:
    """`names` are the globals of the code that is about to run."""
    recorder, thread = Recorder(folder), threading.get_ident()
    pending = {"scipy", *recorder.watchlist.modules}
    real_import = builtins.__import__

    def catch_up() -> None:
        for name in sorted(pending & sys.modules.keys()):
            module = sys.modules[name]
            if module is None or getattr(module.__spec__, "_initializing", False):
                continue
            if name == "torch" and threading.get_ident() != thread:
                continue  # a mode belongs to one thread
            pending.discard(name)
            if name == "torch":
                watch_torch(module, recorder, undoing)
            elif not name.startswith("torch."):
                watch_module(module, recorder, undoing, catch_up)

    def importing(*args: Any, **kwargs: Any) -> Any:
        module = real_import(*args, **kwargs)
        if is_users(sys._getframe(1).f_code.co_filename):
            catch_up()
        return module

    with ExitStack() as undoing:
        undoing.callback(recorder.close)
        undoing.callback(setattr, builtins, "__import__", real_import)
        builtins.__import__ = importing
        watch_names(names or {}, recorder, undoing)
        catch_up()
        yield recorder
