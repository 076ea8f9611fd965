"""The same numbers, or the same bits, in another dtype or another container."""

from typing import Any

import numpy as np

from difffuzz.catalogue.elementwise.complexes import from_parts
from difffuzz.catalogue.indexing.declare import indexing, listed, method, move
from difffuzz.exact.number import Number, Unspecified
from difffuzz.generate.drawing import MATRICES, WITH_AXES, arrays, drawing
from difffuzz.model.dtypes import (
    COMPLEXES,
    FULL_FLOATS,
    INEXACT,
    ORDERED,
    REALS,
    Array,
    integer_range,
    kind,
    numpy_dtype,
)
from difffuzz.ops import gathers
from difffuzz.ops.api import Api, of_ranks, spelled, when
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import ResultDtype, unchanged

# The methods of torch's tensors that are named after a dtype.
TO_WHOLE = {
    "long": "int64",
    "int": "int32",
    "short": "int16",
    "char": "int8",
    "byte": "uint8",
    "bool": "bool",
}
TO_INEXACT = {
    "float": "float32",
    "double": "float64",
    "half": "float16",
    "bfloat16": "bfloat16",
    "cfloat": "complex64",
    "cdouble": "complex128",
}
COPIED = arrays(copy=lambda d, _: d.flip() if d.sometimes() else None)


def casts(named: dict[str, str]) -> list[Api]:
    return [
        method("a.to(dtype, copy=copy)"),
        *spelled("xp.astype(a, dtype, copy=copy)"),
        method("a.type(dtype)"),
        method("a.type_as(torch.zeros(1, dtype=dtype))"),
        *(method(f"a.{x}()", implies="dtype", takes=when(dtype=to)) for x, to in named.items()),
    ]


def each_element(a: Array, *, copy: bool = False) -> Gathered:
    return gathers.broadcast(a)


def astype(x: Number, *, dtype: str) -> Any:
    if kind(dtype) == "bool":
        return bool(x.plain)
    if kind(dtype) != "integer" or isinstance(x.plain, int):
        return x
    low, high = integer_range(dtype)
    if not (x.is_finite and low - 1 < x.plain < high + 1):
        raise Unspecified("a number that the integer dtype cannot hold")
    return int(x.plain)


def as_inexact(x: Number, *, dtype: str) -> Number:
    return x if kind(dtype) == "complex" else x.real


def by_parts(a: Array) -> Gathered:
    shape = (*a.shape, 2)
    return Gathered(shape, [np.broadcast_to(a[..., None], shape)], lambda at: at[-1:])


def part_of(is_imaginary: int, x: Number) -> Number:
    return x.imag if is_imaginary else x.real


def in_pairs(a: Array) -> Gathered:
    need(a.shape[-1] == 2, "the last axis holds no pairs")
    return gathers.broadcast(a[..., 0], a[..., 1])


def reinterpreted(a: Array, *, dtype: str, values: list[Array]) -> Gathered:
    return listed(values[0].copy().view(numpy_dtype(dtype)))


def conjugate(x: Number) -> Number:
    return x.conjugate()


OPS = [
    indexing(
        "astype",
        astype,
        casts(TO_WHOLE),
        method("a.new_tensor(a, dtype=dtype)"),
        arguments=COPIED,
        gather=each_element,
        dtypes=ORDERED,
        choices={"dtype": ORDERED},
        differentiable=False,
    ),
    # These casts take complex numbers too, and have derivatives.
    indexing(
        "astype_inexact",
        as_inexact,
        casts(TO_INEXACT),
        arguments=COPIED,
        gather=each_element,
        choices={"dtype": INEXACT},
    ),
    indexing(
        "astype_complex_half",
        part_of,
        method("torch.view_as_real(a.chalf())", "chalf"),
        arguments=arrays(),
        gather=by_parts,
        result_dtype=ResultDtype.UNRULED,
        differentiable=False,
    ),
    indexing(
        "view_as_real",
        part_of,
        "torch.view_as_real",
        "torch.view_as_real_copy",
        arguments=arrays(),
        gather=by_parts,
        dtypes=COMPLEXES,
        result_dtype=ResultDtype.COMPONENT,
    ),
    indexing(
        "view_as_complex",
        from_parts,
        "torch.view_as_complex",
        "torch.view_as_complex_copy",
        arguments=drawing(lambda d: ([d.array((*d.shape(), 2))], {})),
        gather=in_pairs,
        dtypes=FULL_FLOATS,
        result_dtype=ResultDtype.COMPLEX,
    ),
    indexing(
        "view_dtype",
        unchanged,
        method("a.view(dtype)"),
        "torch.view_copy(a, dtype)",
        Api("jax.Array.view", template="a.view(dtype)"),
        arguments=arrays(ranks=WITH_AXES, least=1),
        gather=reinterpreted,
        dtypes=REALS,
        choices={"dtype": REALS},
        differentiable=False,
    ),
    indexing(
        "adjoint",
        conjugate,
        "torch.adjoint",
        method("a.mH"),
        method("a.H", takes=of_ranks(2)),
        arguments=arrays(ranks=MATRICES),
        gather=gathers.moving(lambda a: a.mT),
    ),
    move(
        "same_tensor",
        arrays(),
        lambda a: a,
        method("a.clone()", "clone"),
        method("a.contiguous()"),
        "torch.alias_copy",
        method("a.cpu()"),
        method("a.as_subclass(torch.Tensor)"),
        method("a.new(a)"),
    ),
    move(
        "detached",
        arrays(),
        lambda a: a,
        method("a.detach()"),
        "jax.lax.stop_gradient",
        "torch.detach_copy",
        method("a.numpy(force=True)"),
        method("torch.tensor(a.tolist(), dtype=a.dtype).reshape(shapes[0])", "tolist"),
        method("a.new_tensor(a.tolist()).reshape(shapes[0])"),
        method("torch.zeros_like(a).module_load(a, assign=assign)", "module_load"),
        choices={"assign": (True,)},
        differentiable=False,
    ),
    move(
        "item",
        arrays(most=33, least=1, place=lambda d, shape: d.integer(0, int(np.prod(shape)) - 1)),
        lambda a, *, place: a.ravel()[int(place)],
        method("a.flatten()[place].item()", "item"),
        method("float(a.flatten()[place])", "__float__", takes=lambda x: x.dtype in ORDERED),
        method("complex(a.flatten()[place])", "__complex__"),
        result_dtype=ResultDtype.UNRULED,
        differentiable=False,
    ),
]

LEFT_OUT = {
    reason: [f"torch.Tensor.{name}" for name in names.split()]
    for reason, names in {
        "no numerical result: a setting, or a fact about an array or a dtype": """
            const_data_ptr data_ptr dim dim_order element_size ndimension nelement storage
            storage_offset storage_type stride untyped_storage
        """,
        "no numerical result: its memory is left unset": "new_empty new_empty_strided",
        "random": "cauchy_ exponential_ geometric_ log_normal_ normal_ uniform_",
        "it transforms or runs a function of the caller's": """
            map_ map2_ register_hook register_post_accumulate_grad_hook
        """,
        "it moves an array to a device or to shared memory": """
            cuda ipu mtia xpu pin_memory record_stream share_memory_
        """,
        "a kernel of one vendor's, or for quantised arrays": "qscheme to_mkldnn",
        "it only raises, as it was removed": "reinforce",
        "it binds axes to functorch's first-class dimensions, and gives no plain tensor": "index",
    }.items()
}
