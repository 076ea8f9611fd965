"""Hooking each library as soon as the program has imported it, and unhooking it afterwards."""

import builtins
import sys
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from difffuzz.usercode.audit.record.module_proxy import hook_imported_names, hook_module
from difffuzz.usercode.audit.record.patching import replace
from difffuzz.usercode.audit.record.processes import watch_children
from difffuzz.usercode.audit.record.watchers import Watchers
from difffuzz.usercode.audit.records import Place
from difffuzz.usercode.frames import is_user_code

# By the module that has to be imported first, ours that has a function `hook` for it.
_HOOKS = {
    "torch": "torch_hooks.mode",
    "torch._dynamo.output_graph": "torch_hooks.compiled",
    "jax": "jax_hooks.computations",
}
_IMPORTED_BY_TORCH = "torch._dynamo.output_graph"  # long after the user's last import


def install_hooks(
    folder: Path, cleanup: ExitStack, names: dict[str, Any] | None = None
) -> Watchers:
    """`names` are the globals of the code that is about to run."""
    watchers, real_import = Watchers(folder), builtins.__import__
    hooked: set[str] = set()

    def hook_if_imported(name: str) -> None:
        module = sys.modules.get(name)
        if module is None or getattr(module.__spec__, "_initializing", False):
            return
        hooked.add(name)
        if name in _HOOKS:
            with watchers.guarded(name, Place("", 0)):
                import_module(f"{__package__}.{_HOOKS[name]}").hook(module, watchers, cleanup)
        else:
            hook_module(module, watchers, cleanup, hook_new_modules)

    @cache
    def wanted() -> set[str]:
        proxied = (x for x in watchers.hook_list.modules if not x.startswith("torch"))
        return {"scipy", *proxied, *_HOOKS}

    def hook_new_modules() -> None:
        has_a_library = "numpy" in sys.modules or "torch" in sys.modules  # the others need NumPy
        for name in sorted((wanted() - hooked) & sys.modules.keys()) if has_a_library else ():
            if name not in hooked:
                hook_if_imported(name)

    def importing(*args: Any, **kwargs: Any) -> Any:
        module = real_import(*args, **kwargs)
        if is_user_code(sys._getframe(1).f_code.co_filename):
            hook_new_modules()
        elif "torch" in hooked and _IMPORTED_BY_TORCH not in hooked:
            hook_if_imported(_IMPORTED_BY_TORCH)
        return module

    replace(cleanup, builtins, "__import__", importing)
    if names:
        hook_imported_names(names, watchers, cleanup)
    watch_children(watchers, cleanup, _install_in_a_spawned_child)
    hook_new_modules()
    return watchers


def _install_in_a_spawned_child(folder: Path) -> None:
    install_hooks(folder, ExitStack()).tracker.is_child = True
