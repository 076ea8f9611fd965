"""How torch stores a sparse tensor: its parts, its size, and its sparse and dense axes."""

from collections.abc import Callable

import numpy as np

from difffuzz.catalogue.sparse.declare import is_sparse
from difffuzz.catalogue.sparse.rearrangements import rearrangement, starts_dense
from difffuzz.generate import arguments
from difffuzz.generate.arguments import MAX_SPARSE, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.sparsity import draw_sparse
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.model.sparse import BY_COLUMN, COMPRESSED
from difffuzz.ops import gathers
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.gathers import NOTHING, Gathered, need
from difffuzz.ops.op import Op, ResultDtype
from difffuzz.oracles.reference import Reference

BY_ROW = tuple(x for x in COMPRESSED if x not in BY_COLUMN)


def is_coalesced(case: Case) -> bool:
    return is_sparse(0, "coo")(case) and case.sparse_operands[0].is_coalesced


def rebuilt(parts: tuple[str, str], layouts: tuple[str, ...], *, copied: bool) -> list[Api]:
    """An API for each function that gives indices of a compressed tensor."""
    paths = [f"torch.{x}_copy" if copied else f"torch.Tensor.{x}" for x in (*parts, "values")]
    given = ", ".join(f"{path}(a)" for path in paths)
    text = f"torch.sparse_compressed_tensor({given}, a.shape, layout=a.layout)"
    own = paths if copied and layouts == BY_ROW else paths[:2]
    return [api for path in own for api in spelled(text, path=path, takes=is_sparse(0, *layouts))]


def grown(a: Array, *, shape: Shape, clear: bool = False) -> Gathered:
    gathers.check_size(int(np.prod(shape)))
    result = np.full(shape, NOTHING)
    if not clear:
        need(len(shape) == a.ndim and np.greater_equal(shape, a.shape).all(), "it would shrink")
        result[tuple(map(slice, a.shape))] = a
    return gathers.broadcast(result)


def keeps_dense_axes(case: Case) -> bool:
    """What a longer dense axis would hold is not said."""
    if not is_sparse(0, "coo")(case):
        return False
    (a,), shape = case.sparse_operands, np.ravel(case.options["shape"])
    return bool(case.options.get("clear")) or tuple(shape[a.sparse_axes :]) == a.dense_shape


@drawing
def sparse_and_larger_shape(d: Drawing) -> Drawn:
    shape = d.shape([2, 2, 1, 3], MAX_SPARSE)
    a = draw_sparse(d.draw, shape, d.dtype, "coo")
    if d.pick(False, False, True):
        return [a], {"shape": d.shape([2, 1, 3], MAX_SPARSE), "clear": True}
    longer = (side + d.integer(0, 2) for side in shape[: a.sparse_axes])
    return [a], {"shape": (*longer, *a.dense_shape)}


def from_diagonals(a: Array, *, offsets: Shape, shape: Shape) -> Gathered:
    """Each number keeps its column."""
    need(a.ndim == 2 and len(set(offsets)) == len(offsets) == len(a), "each row needs an offset")
    gathers.check_size(int(np.prod(shape)))
    result, (rows, columns) = np.full(shape, NOTHING), shape
    for diagonal, offset in zip(a, offsets, strict=True):
        need(-rows < offset < columns, "a diagonal lies outside the matrix")
        places = np.arange(max(offset, 0), min(len(diagonal), columns, rows + offset))
        result[places - offset, places] = diagonal[places]
    return gathers.broadcast(result)


@drawing
def diagonals_and_offsets(d: Drawing) -> Drawn:
    rows, columns = d.side(), d.side()
    offsets = d.rng().permutation(range(1 - rows, columns))[: d.integer(1, 3)].tolist()
    a = d.array((len(offsets), d.pick(columns, columns, columns + 1, d.side())))
    return [a], {"offsets": tuple(offsets), "shape": (rows, columns)}


def axis_count(a: Array, *, dense_axes: int) -> Shape:
    need(0 <= dense_axes < a.ndim, "a tensor needs a sparse axis")
    return ()


@drawing
def dense_and_split(d: Drawing) -> Drawn:
    shape = d.shape([3, 4, 2, 3, 5], MAX_SPARSE, least=1)
    return [d.array(shape)], {"dense_axes": d.pick(len(shape) - 2, d.integer(0, len(shape) - 1))}


def leaves_a_matrix(case: Case) -> bool:
    return case.options["dense_axes"] == len(case.operands[0].shape) - 2


def dense_dim_of(method: str, given: str, takes: Callable[[Case], bool]) -> list[Api]:
    text = f"torch.tensor(a.{method}({given}).dense_dim())"
    return spelled(text, path=f"torch.Tensor.{method}", takes=takes)


REBUILT_COO = "torch.sparse_coo_tensor(a.indices(), a.values(), a.shape)"
HYBRID = "a.to_sparse(rank - dense_axes)"
SAME_AXES = "a.sparse_dim(), a.dense_dim()"
OF_THAT_SHAPE = "torch.zeros(shape, dtype=a.dtype).to_sparse(a.sparse_dim())"
LAYOUT = 'torch.sparse_csr if layout == "csr" else torch.sparse_csc if layout else torch.sparse_coo'

OPS = [
    rearrangement(
        "parts",
        arguments.one_sparse,
        gathers.broadcast,
        [
            *spelled(REBUILT_COO, path="torch.Tensor.indices", takes=is_coalesced),
            *spelled(REBUILT_COO, path="torch.Tensor.values", takes=is_coalesced),
            *(
                api
                for copied in (False, True)
                for api in (
                    *rebuilt(("crow_indices", "col_indices"), BY_ROW, copied=copied),
                    *rebuilt(("ccol_indices", "row_indices"), BY_COLUMN, copied=copied),
                )
            ),
        ],
    ),
    rearrangement(
        "resize",
        sparse_and_larger_shape,
        grown,
        [
            *spelled(
                f"a.clone().sparse_resize_(shape, {SAME_AXES})", path="torch.Tensor.sparse_resize_"
            ),
            *spelled(f"torch.resize_as_sparse_(a.clone(), {OF_THAT_SHAPE})"),
            *spelled(
                f"a.clone().resize_as_sparse_({OF_THAT_SHAPE})",
                path="torch.Tensor.resize_as_sparse_",
            ),
            *spelled(
                "a.clone().sparse_resize_and_clear_(shape, len(shape), 0)",
                path="torch.Tensor.sparse_resize_and_clear_",
                implies="clear",
                takes=lambda case: bool(case.options.get("clear")),
            ),
        ],
        requires=keeps_dense_axes,
        differentiable=False,
    ),
    rearrangement(
        "from_diagonals",
        diagonals_and_offsets,
        from_diagonals,
        [f"torch.sparse.spdiags(a, torch.tensor(offsets), shape, layout={LAYOUT})"],
        requires=starts_dense,
        choices={"layout": ("csr", "csc")},
        differentiable=False,
    ),
    Op(
        "sparse_dense_axes",
        "sparse",
        arguments=dense_and_split,
        gather=gathers.reading_everything(axis_count),
        spellings=[
            spelled(f"torch.tensor({HYBRID}.dense_dim())", path="torch.Tensor.dense_dim"),
            spelled(f"torch.tensor(rank - {HYBRID}.sparse_dim())", path="torch.Tensor.sparse_dim"),
            dense_dim_of("to_sparse", "rank - dense_axes", lambda case: True),
            dense_dim_of("to_sparse_csr", "dense_axes", leaves_a_matrix),
            dense_dim_of("to_sparse_csc", "dense_axes", leaves_a_matrix),
            dense_dim_of("to_sparse_bsr", "(1, 1), dense_axes", leaves_a_matrix),
            dense_dim_of("to_sparse_bsc", "(1, 1), dense_axes", leaves_a_matrix),
        ],
        oracles=[Reference(lambda a, *, dense_axes: np.array(dense_axes))],
        result_dtype=ResultDtype.WHOLE,
        requires=starts_dense,
    ),
]

LEFT_OUT = {"it has no kernel for the CPU, and needs cuDSS on CUDA": ["torch.sparse.spsolve"]}
