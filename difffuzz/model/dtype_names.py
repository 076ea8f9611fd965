"""Finding a dtype by the name that a person typed."""

from difffuzz.model.dtypes import DTYPES
from difffuzz.model.errors import BadInput

_OTHER_NAMES = {
    "float16": "half fp16 f16 f2",
    "bfloat16": "bf16 bfloat",
    "float32": "single fp32 f32 f4 torch.float",
    "float64": "double fp64 f64 f8 numpy.float",
    "complex64": "csingle c8 c64 cf32 torch.cfloat",
    "complex128": "cdouble c16 c128 cf64 numpy.cfloat numpy.complex",
    "bool": "boolean",
    "int8": "s8 i1 torch.char numpy.byte",
    "int16": "short i2 i16 s16",
    "int32": "i4 i32 s32 intc torch.int",
    "int64": "long i64 s64 longlong numpy.int",
    "uint8": "ubyte u1 torch.byte",
    "uint16": "ushort u2 u16",
    "uint32": "u4 u32 uintc",
    "uint64": "u64 ulong",
}
_BY_NAME = {x: dtype for dtype, names in _OTHER_NAMES.items() for x in [dtype, *names.split()]}
_MODULES = {"np": "numpy", "jnp": "numpy", "jax.numpy": "numpy"}
_IN_TORCH_AND_NUMPY = "{} in torch and {} in NumPy"
_IN_BITS_AND_BYTES = "{} if it counts bits and {} if bytes, as NumPy does"
_AMBIGUOUS = {
    "float": _IN_TORCH_AND_NUMPY.format("float32", "float64"),
    "int": _IN_TORCH_AND_NUMPY.format("int32", "int64"),
    "byte": _IN_TORCH_AND_NUMPY.format("uint8", "int8"),
    "cfloat": _IN_TORCH_AND_NUMPY.format("complex64", "complex128"),
    "complex": "complex64 or complex128",
    "i8": _IN_BITS_AND_BYTES.format("int8", "int64"),
    "u8": _IN_BITS_AND_BYTES.format("uint8", "uint64"),
}


def dtype_called(typed: str) -> str:
    """Such as "float16" for "fp16", "half" or "torch.float16". Raises BadInput."""
    module, _, name = typed.strip().lower().replace("_", "").rpartition(".")
    if dtype := _BY_NAME.get(f"{_MODULES.get(module, module)}.{name}") or _BY_NAME.get(name):
        return dtype
    if name in _AMBIGUOUS:
        raise BadInput(f"the dtype {typed!r} is ambiguous: it is {_AMBIGUOUS[name]}")
    raise BadInput(f"no dtype is called {typed[:40]!r}. There are: {', '.join(DTYPES)}")
