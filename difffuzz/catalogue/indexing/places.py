"""Indices made from indices."""

from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.indexing.declare import check_range, indexing, listed, rarely
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, drawing
from difffuzz.model.case import Index
from difffuzz.model.dtypes import Shape
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, Indices, check_size
from difffuzz.ops.op import ResultDtype, unchanged

ORDERS = {"order": ("F", "C")}


@drawing
def with_classes(d: Drawing) -> Drawn:
    classes, shape = d.pick(3, 1, 2, 17), d.shape(most=65)
    return [d.index(shape, classes)], {"classes": classes, **rarely(d, axis=d.axis((*shape, 1)))}


def one_hot(a: Indices, *, classes: int, axis: int = -1) -> Gathered:
    check_range(a, classes)
    check_size(a.size * classes)
    return listed(np.moveaxis(a[..., None] == np.arange(classes), -1, axis).astype(int))


def perhaps_vast(d: Drawing) -> Shape:
    return d.pick(d.shape(WITH_AXES, least=1), (2**16, 2**14 + 1), (3, 2**20, 2**20))


@drawing
def into_a_shape(d: Drawing) -> Drawn:
    shape = perhaps_vast(d)
    index = d.rng().integers(0, prod(shape), d.shape(most=65))
    return [Index(np.asarray(index))], {"shape": shape}


def unravelled(a: Indices, *, shape: Shape, order: Any = "C") -> Gathered:
    return listed(np.stack(np.unravel_index(a, shape, order)))


@drawing
def along_each_axis(d: Drawing) -> Drawn:
    """The first axis of the operand is over those of the shape."""
    shape, sides, mode = perhaps_vast(d), d.shape(most=33), d.pick("raise", "wrap", "clip")
    margin = 0 if mode == "raise" else 3
    rows = [d.rng().integers(-margin, side + margin, sides) for side in shape]
    return [Index(np.array(rows))], {"shape": shape, "mode": mode}


def ravelled(a: Indices, *, shape: Shape, mode: Any = "raise", order: Any = "C") -> Gathered:
    return listed(np.asarray(np.ravel_multi_index(tuple(a), shape, mode, order)))


def of_indices(name: str, *apis: Any, **details: Any) -> Any:
    details = {"dtypes": ("int64",), "result_dtype": ResultDtype.WHOLE, **details}
    return indexing(name, unchanged, *apis, **details)


_RAVEL = "ravel_multi_index(tuple(a), shape, mode=mode, order=order"
_HOT_DTYPES = ("int64", "float32", "bfloat16", "int8", "bool")

OPS = [
    of_indices(
        "one_hot",
        "F.one_hot(a, classes)",
        "jax.nn.one_hot(a, classes, dtype=dtype, axis=axis)",
        arguments=with_classes,
        gather=one_hot,
        dtypes=_HOT_DTYPES,
        choices={"dtype": _HOT_DTYPES},
    ),
    of_indices(
        "unravel_index",
        "ns.stack(torch.unravel_index(a, shape))",
        "ns.stack(jax.numpy.unravel_index(a, shape))",
        "ns.stack(numpy.unravel_index(a, shape, order=order))",
        arguments=into_a_shape,
        gather=unravelled,
        choices=ORDERS,
    ),
    of_indices(
        "ravel_multi_index",
        f"jax.numpy.{_RAVEL}, dtype=dtype)",
        spelled(f"numpy.{_RAVEL})", implies="dtype"),
        arguments=along_each_axis,
        gather=ravelled,
        choices={"mode": ("raise", "wrap", "clip"), "dtype": ("int64",), **ORDERS},
    ),
]
