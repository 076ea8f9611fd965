"""Hooking each library as soon as the program has imported it, and unhooking it afterwards."""

import builtins
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from difffuzz.usercode.audit.record.module_proxy import hook_imported_names, hook_module
from difffuzz.usercode.audit.record.recorder import Recorder
from difffuzz.usercode.audit.record.torch_mode import hook_torch
from difffuzz.usercode.frames import is_user_code


@contextmanager
def hooks_installed(folder: Path, names: dict[str, Any] | None = None) -> Iterator[Recorder]:
    """`names` are the globals of the code that is about to run."""
    recorder, thread = Recorder(folder), threading.get_ident()
    pending = {"scipy", *recorder.hook_list.modules}
    real_import = builtins.__import__

    def hook_new_modules() -> None:
        for name in sorted(pending & sys.modules.keys()):
            module = sys.modules[name]
            if module is None or getattr(module.__spec__, "_initializing", False):
                continue
            if name == "torch" and threading.get_ident() != thread:
                continue  # a mode belongs to one thread
            pending.discard(name)
            if name == "torch":
                hook_torch(module, recorder, cleanup)
            elif not name.startswith("torch."):
                hook_module(module, recorder, cleanup, hook_new_modules)

    def importing(*args: Any, **kwargs: Any) -> Any:
        module = real_import(*args, **kwargs)
        if is_user_code(sys._getframe(1).f_code.co_filename):
            hook_new_modules()
        return module

    with ExitStack() as cleanup:
        cleanup.callback(recorder.close)
        cleanup.callback(setattr, builtins, "__import__", real_import)
        builtins.__import__ = importing
        hook_imported_names(names or {}, recorder, cleanup)
        hook_new_modules()
        yield recorder
