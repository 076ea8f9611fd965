"""The same numbers in another class, format or dtype, or read out one by one."""

from collections.abc import Callable
from typing import Any

from difffuzz.catalogue.indexing.declare import or_else
from difffuzz.catalogue.sparse.declare import SCIPY, is_sparse
from difffuzz.catalogue.sparse.methods import (
    COPIED,
    FORMATS,
    IN_A_FORMAT,
    MOSTLY_MATRICES,
    OR_MATRIX,
    SELF,
    SPMATRIX,
    WIDENED,
    as_matrix,
    call,
    converts_soundly,
    draw_array,
    draw_sides,
    has_no_duplicates,
    is_matrix,
    one_array,
    scipy_op,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import NUMBERS, Array
from difffuzz.ops.api import Api, Form, when
from difffuzz.ops.gathers import Gathered, broadcast
from difffuzz.ops.op import ResultDtype

RANKS = {"coo_array": range(1, 5), "csr_array": (1, 2), "dok_array": (1, 2)}
DOK = "scipy.sparse.dok_array"


@drawing
def sparse_or_dense(d: Drawing) -> Drawn:
    a = draw_array(d, draw_sides(d, (2, 2, *MOSTLY_MATRICES)))
    return [Dense(a.to_dense()) if d.sometimes() else a], {}


def from_source(expression: str, source: str = "a", result: str = "made") -> str:
    """What is asked to be a copy has to outlast the wiping of its source."""
    return f"source = {source}.copy()\nmade = {expression}\nif copy:\n source *= False\n{result}"


def constructor(layout: str, family: str) -> Api:
    path = f"scipy.sparse.{layout}_{family}"
    text = f"{path}(source, shape=shapes[0] if shaped else omitted, dtype=dtype, copy=copy)"
    ranks = RANKS.get(f"{layout}_{family}", (2,))
    return call(path, from_source(text), takes=lambda case: len(case.operands[0].shape) in ranks)


def converter(name: str, given: str, takes: Callable[[Case], bool]) -> Api:
    result = "made if made.format == format else None"
    return call(name, from_source(f"source.{name}({given})", SELF, result), takes=takes)


def in_memory(a: Array, *, order: Any = "C") -> Gathered:
    return broadcast(a.ravel(order))


def densifier(name: str) -> Api:
    """Its result is read in the order in which it lies in memory."""
    return call(
        name,
        "if into:\n dense = ns.full(a.shape, 77, a.dtype, order=order)\n"
        f" {SELF}.{name}(out=dense)\n"
        f"else:\n dense = ns.asarray({SELF}.{name}(order=order))\n"
        "dense.ravel('K' if order == 'F' else omitted)",
    )


def of_dictionary(name: str, text: str, **details: Any) -> Api:
    return call(f"{DOK}.{name}", text, **details)


def looked_up(name: str, lookup: str, table: str = "a.copy()") -> Api:
    numbers = f"[table.{lookup}(key, value) for key in ns.ndindex(a.shape)]"
    return of_dictionary(name, f"table = {table}; ns.array({numbers}, a.dtype).reshape(a.shape)")


def updated(name: str, making: str, **details: Any) -> Api:
    return of_dictionary(name, f"table = {making}; table.update(a.items()); table", **details)


def is_compressed(case: Case) -> bool:
    return is_sparse(0, "csr", "csc", "bsr")(case)


COUNTED = "ns.bincount(ns.ravel_multi_index({}, a.shape), minlength=prod(shapes[0]))"
FOUND = "scipy.sparse.coo_array((found[2], found[:2]), a.shape)"

OPS = [
    scipy_op(
        "construct",
        sparse_or_dense,
        broadcast,
        *(constructor(x, family) for x in FORMATS for family in ("array", "matrix")),
        call(
            "astype",
            from_source("source.astype(dtype if dtype else a.dtype, 'same_kind', copy=copy)"),
            "shaped",
            takes=is_sparse(0),
        ),
        call("copy", from_source("source.copy()"), "shaped", takes=is_sparse(0)),
        call(
            f"{SPMATRIX}.asfptype",
            f"{as_matrix('a')}.asfptype()",
            "shaped copy",
            takes=is_matrix,
        ),
        requires=converts_soundly,
        choices={**WIDENED, **COPIED, "shaped": (True,)},
    ),
    scipy_op(
        "reformat",
        one_array((2,) * 7 + (1,)),
        lambda a, *, format: broadcast(a),
        converter("asformat", "format, copy=copy", is_sparse(0)),
        *(converter(f"to{x}", "copy=copy", when(format=x)) for x in FORMATS),
        choices={**IN_A_FORMAT, **COPIED, **OR_MATRIX},
    ),
    scipy_op(
        "to_array",
        one_array(),
        in_memory,
        *map(densifier, ("toarray", "todense")),
        choices={"order": ("C", "F"), "into": (True,), **OR_MATRIX},
    ),
    scipy_op(
        "nonzero",
        one_array(),
        broadcast,
        call("nonzero", COUNTED.format(f"{SELF}.nonzero()") + ".reshape(a.shape)"),
        call(
            "scipy.sparse.find",
            COUNTED.format(f"scipy.sparse.find({SELF})[:2]") + ".reshape(a.shape)",
            takes=is_matrix,
        ),
        formula=lambda x: int(not x.is_zero),  # how often it is listed
        result_dtype=ResultDtype.WHOLE,
        choices=OR_MATRIX,
    ),
    scipy_op(
        "lookup",
        one_array((2,), "dok"),
        broadcast,
        *(looked_up(name, name) for name in ("get", "pop", "setdefault")),
        looked_up("items", "get", "dict(a.items())"),
        *(looked_up(name, "get", "dict(zip(a.keys(), a.values()))") for name in ("keys", "values")),
        looked_up("popitem", "get", "a.copy(); table = dict(table.popitem() for _ in a.keys())"),
        updated("update", f"{DOK}(ns.full(a.shape, value, a.dtype))"),
        updated("fromkeys", f"{DOK}.fromkeys(ns.ndindex(a.shape), value).astype(a.dtype)"),
        updated("clear", f"{DOK}(ns.ones(a.shape, a.dtype)); table.clear()"),
        formula=or_else,
        dtypes=NUMBERS,
        requires=is_sparse(0, "dok"),
        choices={"value": (7, 1)},
    ),
]

APIS = {
    "sparse_coalesce": [
        *(
            Api(f"{SCIPY}.{name}", Form.IN_PLACE, takes=is_compressed)
            for name in ("prune", "check_format")
        ),
        Api(
            f"{SCIPY}.eliminate_zeros",
            Form.IN_PLACE,
            takes=is_sparse(0, "coo", "csr", "csc", "bsr"),
        ),
        Api(
            f"{SCIPY}.sort_indices",
            Form.IN_PLACE,
            takes=lambda case: is_compressed(case) and has_no_duplicates(case),
            coalesces=True,
        ),
    ],
    "sparse_to_dense": [
        call(f"{SPMATRIX}.todense", f"{as_matrix('a')}.todense()", takes=is_matrix)
    ],
    "sparse_parts": [
        call("scipy.sparse.find", f"found = scipy.sparse.find(a); {FOUND}", takes=is_matrix),
        call(
            "scipy.sparse.safely_cast_index_arrays",
            "type(a)((a.data, *scipy.sparse.safely_cast_index_arrays(a, ns.int32)), a.shape)",
            takes=is_compressed,
        ),
    ],
}

LEFT_OUT = {
    "no numerical result: it tells an array's class, or how it is printed": [
        *(f"scipy.sparse.{name}" for name in ("issparse", "isspmatrix")),
        *(f"scipy.sparse.isspmatrix_{x}" for x in FORMATS),
        *(f"{SPMATRIX}.{name}" for name in ("getformat", "getmaxprint")),
    ]
}
