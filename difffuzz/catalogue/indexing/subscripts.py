"""`a[key]` and `a[key] = b`, and the functions that add or combine at a key.

The option `key` is the text between the brackets. In it, `i` and `j` are whole numbers, `s` is
`start:stop:step`, `I` and `J` are arrays of indices, and `M` is a mask.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.indexing.declare import (
    has_no_number,
    indexing,
    mask,
    method,
    move,
    number,
    on_a_copy,
    writing,
)
from difffuzz.catalogue.indexing.writes import combined, overwritten, written
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case, Index
from difffuzz.model.dtypes import NUMBERS, REALS, Array, Shape
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.gathers import Gathered, Indices, check_size, need
from difffuzz.ops.op import Accuracy, Op

BASIC = (
    *("s", "i", ":, s", "..., s", "i, s", "s, i", "s, ..., j", "i, j", "None, s", ":, None, i"),
    "..., s, None",
)
LEADING = ("I", "I, J", "M", "M, I")  # those that `index_put` can spell
ADVANCED = (
    *LEADING,
    *(":, I", "..., I", "I, s", "i, I", "s, I, J", "None, I, ...", ":, M", "M, s", "..., M"),
    *("I, :, J", "I, s, J", "I, None, J", "I, ..., J", ":, I, :, J", "i, :, I", "I, :, j"),
)
_ARRAYS = "IJM"
_CONSTANTS = {":": slice(None), "...": ..., "None": None}
_TEXTS = {":": "slice(None)", "s": "slice(start, stop, step)"}


def written_out(keys: Sequence[str], operands: str) -> str:
    """A template for whichever key the case has. Its arrays are these operands, in order."""

    def text(key: str) -> str:
        letters = iter(operands)
        parts = (next(letters) if x in _ARRAYS else _TEXTS.get(x, x) for x in key.split(", "))
        return f"({', '.join(parts)})"

    return "".join(f"{text(key)} if key == {key!r} else " for key in keys[:-1]) + text(keys[-1])


def subscript(key: str, arrays: Sequence[Array | None], **options: int | None) -> tuple[Any, ...]:
    parts, given = key.split(", "), [x for x in arrays if x is not None]
    masks = [part == "M" for part in parts if part in _ARRAYS]
    need(masks == [x.dtype == bool for x in given], "the arrays are not those of the key")
    need(all(x.ndim for x in given), "the libraries disagree on an index with no axes")
    known: dict[str, Any] = {**_CONSTANTS, **options}
    known["s"] = slice(*(options[name] for name in ("start", "stop", "step")))
    return tuple(given.pop(0) if part in _ARRAYS else known[part] for part in parts)


def getitem(
    a: Array,
    b: Indices | None = None,
    c: Indices | None = None,
    *,
    key: str,
    i: int = 0,
    j: int = 0,
    start: int | None = None,
    stop: int | None = None,
    step: int | None = None,
) -> Any:
    check_size(prod(x.size for x in (a, b, c) if x is not None), 2**24)
    return a[subscript(key, [b, c], i=int(i), j=int(j), start=start, stop=stop, step=step)]


def setitem(
    a: Array,
    b: Array,
    c: Indices | None = None,
    d: Indices | None = None,
    *,
    key: str,
    i: int = 0,
    j: int = 0,
    start: int | None = None,
    stop: int | None = None,
    step: int | None = None,
) -> Gathered:
    return written(a, getitem(a, c, d, key=key, i=i, j=j, start=start, stop=stop, step=step), b)


def a_slice(d: Drawing, side: int) -> dict[str, Any]:
    start, stop = d.integer(0, side // 2), d.integer(side // 2 + 1, side + 1)
    step = d.pick(2, 1, 3, 2, -1, -2)
    start, stop = (stop, start) if step < 0 else (start, stop)
    start, stop = (x - side - 1 if d.sometimes() else x for x in (start, stop))
    return {"step": step, **d.some(start=start, stop=stop)}


def draw_key(d: Drawing, keys: Sequence[str], repeats: bool) -> tuple[Shape, list[Index], Any]:
    """An array's shape, with the arrays and the options of a key into it."""
    key = d.pick(*keys)
    parts = [part for part in key.split(", ") if part != "None"]
    spare = [":"] * d.pick(0, 1, 2)
    cut = parts.index("...") if "..." in parts else len(parts)
    parts[cut : cut + 1] = spare
    shape: list[int] = []
    arrays: list[Index] = []
    options: dict[str, Any] = {"key": key}
    rows, columns = d.integer(1, 3), d.integer(1, 3)
    for part in parts:
        shape.append(side := d.side() + (part != ":"))
        if part == "M":
            shape += [d.side()] * d.flip()
            arrays.append(mask(d, (side, *shape[parts.index(part) + 1 :])))
        elif part in ("I", "J"):
            sides = d.pick((columns,), (rows, 1), (rows, columns)) if "M" not in key else (1,)
            arrays.append(an_index(d, sides, side, repeats))
        elif part in ("i", "j"):
            options[part] = d.integer(-side, side - 1)
        elif part == "s":
            options |= a_slice(d, side)
    return tuple(shape), arrays, options


def an_index(d: Drawing, shape: Shape, side: int, repeats: bool) -> Index:
    index = d.index(shape, side, -side * d.flip())
    if repeats:
        return index
    distinct = np.resize(d.rng().permutation(side), shape) - side * (index.values < 0)
    return index.with_values(distinct.astype(index.dtype))


@drawing
def to_read(d: Drawing) -> Drawn:
    shape, arrays, options = draw_key(d, BASIC + ADVANCED, repeats=True)
    return [d.array(shape), *arrays], options


def to_write(keys: Sequence[str], *, repeats: bool) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        shape, arrays, options = draw_key(d, keys, repeats)
        reached = getitem(np.empty(shape), *(x.values for x in arrays), **options).shape
        values = number(d) if d.sometimes() else d.array(d.broadcastable(reached))
        return [d.array(shape), values, *arrays], options

    return drawing(draw)


def is_as_in_torch(case: Case) -> bool:
    """It has no negative steps. And it drops an integer's axis first, where NumPy takes the
    integer for one more array of indices, which moves their axes to the front."""
    step: Any = case.options.get("step", 1)
    return step > 0 and case.options["key"] != "i, :, I"


def index_put(keywords: str = "") -> list[Api]:
    return spelled(
        f"torch.index_put(a, (c, d) if len(shapes) == 4 else (c,), b, {keywords})",
        implies="key",
        takes=lambda case: case.options["key"] in LEADING and has_no_number(case),
    )


def combining(name: str, reduce: str, in_jax: str, *apis: Any, dtypes: Any = NUMBERS) -> Op:
    keys = (*ADVANCED, "s", "i, s")
    key = written_out(keys, "cd")
    return indexing(
        f"{name}_at",
        lambda x, sources: combined(x, sources, reduce=reduce),
        *apis,
        Api("jax.Array.at", template=f"a.at[{key}].{in_jax}(b)"),
        on_a_copy(f"numpy.{name}.at(written, {key}, b)"),
        arguments=to_write(LEADING * 3 + keys, repeats=True),
        gather=setitem,
        accuracy=Accuracy.STEPS if dtypes == NUMBERS else Accuracy.EXACT,
        dtypes=dtypes,
        choices={"key": keys},
        **writing("b"),
    )


_READ, _WRITE = (written_out(BASIC + ADVANCED, operands) for operands in ("bc", "cd"))

OPS = [
    move(
        "getitem",
        to_read,
        getitem,
        method(f"a[{_READ}]", "__getitem__", takes=is_as_in_torch),
        Api("jax.Array.__getitem__", template=f"a[{_READ}]"),
        Api("jax.Array.at", template=f"a.at[{_READ}].get()"),
        Api("numpy.ndarray.__getitem__", template=f"a[{_READ}]"),
        choices={"key": BASIC + ADVANCED},
    ),
    indexing(
        "setitem",
        overwritten,
        method(
            f"(written := a.clone(), written.__setitem__({_WRITE}, b))[0]",
            takes=is_as_in_torch,
        ),
        index_put(),
        Api("jax.Array.at", template=f"a.at[{_WRITE}].set(b)"),
        Api("numpy.ndarray.__setitem__", template=on_a_copy(f"written[{_WRITE}] = b")),
        arguments=to_write(LEADING * 2 + BASIC + ADVANCED, repeats=False),
        gather=setitem,
        choices={"key": BASIC + ADVANCED},
        **writing("b"),
    ),
    combining("add", "sum", "add", index_put("accumulate=True")),
    combining("multiply", "prod", "multiply"),
    combining("minimum", "amin", "min", dtypes=REALS),
    combining("maximum", "amax", "max", dtypes=REALS),
]
