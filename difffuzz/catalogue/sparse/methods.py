"""What the ops that follow SciPy's sparse arrays share: their operands, and their spellings."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from difffuzz.catalogue.sparse.declare import SCIPY, is_sparse, sparse_op
from difffuzz.generate.arguments import MAX_SPARSE, Arguments
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.sparsity import draw_sparse
from difffuzz.model.case import Case
from difffuzz.model.dtypes import DTYPES, HALVES, Shape, cast, kind
from difffuzz.model.sparse import Sparse
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import Gather
from difffuzz.ops.op import Accuracy, Formula, Op, unchanged

FORMATS = ("coo", "csr", "csc", "bsr", "dia", "lil", "dok")
WITH_INDEX_ARRAYS = FORMATS[:4]
MOSTLY_MATRICES = (2, 2, 2, 2, 2, 1, 3, 4)
SPMATRIX = "scipy.sparse.spmatrix"

IN_A_FORMAT = {"format": FORMATS}
WIDENED = {"dtype": ("float64", "complex128")}
OR_MATRIX = {"matrix": (True,)}
COPIED = {"copy": (True, False)}


def as_matrix(name: str) -> str:
    """An operand in the older class of its format."""
    return f'getattr(scipy.sparse, {name}.format + "_matrix")({name})'


# The first operand, in that class if the option `matrix` says so.
SELF = f"({as_matrix('a')} if matrix and rank == 2 else a)"


def held(dtypes: Sequence[str] = DTYPES) -> tuple[str, ...]:
    return tuple(x for x in dtypes if x not in HALVES)


def call(path: str, template: str, implies: str = "", **details: Any) -> Api:
    """A bare name is that of a method which all the classes have."""
    path = path if "." in path else f"{SCIPY}.{path}"
    return Api(path, template=template, options=dict.fromkeys(implies.split()), **details)


def chosen(path: str, template: str, takes: Callable[[Case], bool] = lambda case: True) -> Api:
    """An API for the cases whose option `function` names it."""
    name = path.rpartition(".")[2].strip("_")
    return call(
        path, template, "function", takes=lambda x: x.options["function"] == name and takes(x)
    )


def in_format(expression: str, then: str = "") -> str:
    """Its result counts only if it is in the format that was asked for."""
    made = f"made{then}"
    return f"made = {expression}; ({made} if made.format == format else None) if format else {made}"


def on_a_copy(statement: str, source: str = SELF) -> str:
    return f"written = {source}.copy(); {statement}; written"


def is_matrix(case: Case) -> bool:
    return len(case.operands[0].shape) == 2 and is_sparse(0)(case)


def has_no_duplicates(case: Case) -> bool:
    return not any(x.has_duplicates for x in case.sparse_operands)


def converts_soundly(case: Case) -> bool:
    """No imaginary part is dropped, and no duplicates are rounded one by one."""
    own = {x.dtype for x in case.arrays}
    if case.options.get("dtype") == "float64" and "complex" in map(kind, own):
        return False
    is_converted = "dtype" in case.options or len(own) > 1
    return not (is_converted and own & {"int64", "uint64"}) or has_no_duplicates(case)


def draw_format(d: Drawing, formats: Sequence[str] = FORMATS) -> str:
    return d.pick(*([x for x in formats if x in d.scope.layouts] or formats))


def draw_sides(d: Drawing, ranks: Sequence[int] = (2,), most: int = MAX_SPARSE) -> Shape:
    return d.shape(ranks, most, least=d.pick(2, 1, 2, 1, 0))


def draw_array(
    d: Drawing, shape: Shape, formats: Sequence[str] = FORMATS, dtype: str = ""
) -> Sparse:
    """With no dense axes. Half hold small whole numbers, which tie, cancel and lie beside zero."""
    dtype, fitting = dtype or d.dtype, {1: FORMATS[:2], 2: FORMATS}.get(len(shape), FORMATS[:1])
    layout = draw_format(d, [x for x in formats if x in fitting] or fitting)
    a = draw_sparse(d.draw, shape, dtype, layout)
    if a.dense_shape:
        a = Sparse(layout, shape, a.element_coords, a.values.ravel())
    if dtype == "bool" or d.flip():
        return a
    real, imag = d.rng().integers(0 if dtype.startswith("u") else -4, 5, (2, *a.values.shape))
    return a.with_values(
        cast(np.where(real, real + 1j * imag, 0) if kind(dtype) == "complex" else real, dtype)
    )


def one_array(ranks: tuple[int, ...] = MOSTLY_MATRICES, *formats: str) -> Arguments:
    return drawing(lambda d: ([draw_array(d, draw_sides(d, ranks), formats or FORMATS)], {}))


def scipy_op(
    name: str,
    arguments: Arguments,
    gather: Gather,
    *apis: Api | str,
    formula: Formula = unchanged,
    dtypes: Sequence[str] = DTYPES,
    **details: Any,
) -> Op:
    """Unless it has a formula, it only moves elements."""
    details = {"accuracy": Accuracy.EXACT, "requires": is_sparse(0), **details}
    return sparse_op(
        name, arguments, gather, formula, apis, dtypes=held(dtypes), differentiable=False, **details
    )
