"""What `--backend` asks of a check: a library, its compiler, or its GPU."""

from collections.abc import Sequence

from difffuzz.backends.dialect import Dialect
from difffuzz.backends.runtime import Runtime
from difffuzz.backends.spec import Spec
from difffuzz.model.errors import BadInput, CannotRun
from difffuzz.registry import REGISTRY
from difffuzz.usercode.check.function.runtimes import imported_runtimes
from difffuzz.usercode.frames import error_text


def dialects_named(backends: Sequence[str]) -> list[Dialect]:
    specs = [Spec.parse(name) for name in backends]
    for spec in specs:
        dialect = spec.dialect
        is_usable = dialect.gpu or dialect.uncompiled or not dialect.variant
        if spec.interpreter or not (is_usable and REGISTRY.libraries[dialect.name].runtime):
            raise BadInput(
                f"a check runs in this interpreter, so it takes no {spec.name}. It takes torch, "
                "jax, numpy, torch:compile, jax:jit, torch:cuda and jax:cuda"
            )
    return [spec.dialect for spec in specs]


def runtimes_for(dialects: Sequence[Dialect]) -> dict[str, Runtime]:
    """By library. Those of a CUDA backend load their arrays onto the GPU."""
    on_gpus = {each.name for each in dialects if each.gpu}
    asked = [x for x in imported_runtimes() if any(each.name == x.name for each in dialects)]
    try:
        return {x.name: x.on_the_gpu() if x.name in on_gpus else x for x in asked}
    except Exception as error:
        raise CannotRun(f"there is no CUDA device: {error_text(error)}") from None
