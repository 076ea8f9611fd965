"""Meeting the functions that have a `custom_vjp` or a `custom_jvp`."""

import sys
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from difffuzz.usercode.audit.cropping import crop_slices
from difffuzz.usercode.audit.record.callers import THREAD, place_of
from difffuzz.usercode.audit.record.custom_functions import (
    MAX_EXAMPLE_ELEMENTS,
    needs_a_whole_example,
)
from difffuzz.usercode.audit.record.patching import replace
from difffuzz.usercode.audit.record.watchers import Watchers
from difffuzz.usercode.graphs.jax_graph import has_floats, is_numeric


def hook_custom_derivatives(jax: Any, watchers: Watchers, cleanup: ExitStack) -> None:
    def watched(real: Any) -> Any:
        def call(function: Any, *args: Any, **kwargs: Any) -> Any:
            is_jaxs = str(getattr(function, "__module__", "")).startswith("jax.")
            if not (is_jaxs or kwargs or THREAD.is_paused) and (place := place_of(sys._getframe())):
                key = getattr(function.fun, "__code__", function)  # each trace may make it anew
                name, examples = getattr(function, "__name__", "?"), partial(_examples, jax, args)
                watchers.custom_functions.meet(key, name, function, place, examples)
            return real(function, *args, **kwargs)

        return call

    for kind in (jax.custom_vjp, jax.custom_jvp):
        replace(cleanup, kind, "__call__", watched(kind.__call__))


def _examples(jax: Any, args: tuple[Any, ...]) -> list[tuple[Any, ...]]:
    leaves, structure = jax.tree.flatten(args)
    rng = np.random.default_rng(0)
    arrays = {place: _values(x, rng) for place, x in enumerate(leaves) if is_numeric(x)}
    shapes = [x.shape for x in arrays.values()]
    crops = zip(arrays, crop_slices(shapes, MAX_EXAMPLE_ELEMENTS), strict=True)
    parts = [{place: arrays[place][slices] for place, slices in crops}]
    if needs_a_whole_example(sum(x.size for x in arrays.values())):
        parts.append(arrays)
    with jax.ensure_compile_time_eval():
        return [
            structure.unflatten(
                jax.device_put(part[place]) if place in part else x
                for place, x in enumerate(leaves)
            )
            for part in parts
        ]


def _values(array: Any, rng: np.random.Generator) -> Any:
    """While it is being compiled it has none yet, so it gets ordinary ones."""
    known = array.to_concrete_value() if hasattr(array, "to_concrete_value") else array
    if known is not None:
        return np.asarray(known)
    values = rng.standard_normal(array.shape) if has_floats(array) else np.zeros(array.shape)
    return np.asarray(values).astype(array.dtype)
