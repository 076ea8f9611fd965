"""The arguments of each kind of op. Every function here is an `Arguments`."""

from collections.abc import Callable, Mapping, Sequence

from hypothesis import strategies as st

from difffuzz.generate import shapes
from difffuzz.generate.primitives import integers
from difffuzz.generate.scope import Scope
from difffuzz.generate.shapes import DENSE_RANKS, SPARSE_RANKS, draw_broadcastable, draw_shape
from difffuzz.generate.values import draw_dense, draw_scalar, sometimes
from difffuzz.model.case import Operand
from difffuzz.model.dtypes import Shape
from difffuzz.model.options import Option

Drawn = tuple[Sequence[Operand], Mapping[str, Option | Operand]]
Arguments = Callable[[st.DrawFn, Scope], Drawn]

# Elements in the largest input. Sparse faults are about structure, which small arrays show.
MAX_SPARSE = 200
MAX_ALONG_AXIS = 65  # the conditioning of a function of n inputs takes n * n evaluations

_WITH_AXES = tuple(rank for rank in SPARSE_RANKS if rank)
_FACTORS = st.sampled_from([2, -1, 3])


def dense_along_axis(draw: st.DrawFn, scope: Scope) -> Drawn:
    shape = draw_shape(draw, DENSE_RANKS[:-1], MAX_ALONG_AXIS)
    operand = draw_dense(draw, shape, scope.draw_dtype(draw))
    return [operand], {"axis": shapes.draw_axis(draw, len(shape))}


def dense_in_halves(draw: st.DrawFn, scope: Scope) -> Drawn:
    shape = list(draw_shape(draw, DENSE_RANKS[:-1], MAX_ALONG_AXIS))
    axis = shapes.draw_axis(draw, len(shape))
    shape[axis] *= 2
    return [draw_dense(draw, tuple(shape), scope.draw_dtype(draw))], {"axis": axis}


def short_reduction(draw: st.DrawFn, scope: Scope) -> Drawn:
    shape = draw_shape(draw, DENSE_RANKS, MAX_ALONG_AXIS)
    return [draw_dense(draw, shape, scope.draw_dtype(draw))], reduction_options(draw, shape)


def one_sparse(draw: st.DrawFn, scope: Scope, ranks: Sequence[int] = SPARSE_RANKS) -> Drawn:
    return _operands(draw, scope, "s", [draw_shape(draw, ranks, MAX_SPARSE)]), {}


def sparse_or_dense(draw: st.DrawFn, scope: Scope) -> Drawn:
    kind = draw(st.sampled_from("ssd"))
    return _operands(draw, scope, kind, [draw_shape(draw, SPARSE_RANKS, MAX_SPARSE)]), {}


def to_blocks(draw: st.DrawFn, scope: Scope) -> Drawn:
    kind = draw(st.sampled_from("ssd"))
    shape = draw_shape(draw, [2, 2, 2, 3], MAX_SPARSE)
    block = tuple(shapes.draw_divisor(draw, side) for side in shape[-2:])
    return _operands(draw, scope, kind, [shape]), {"block": block}


def sparse_pair(draw: st.DrawFn, scope: Scope) -> Drawn:
    shape = draw_shape(draw, SPARSE_RANKS, MAX_SPARSE)
    kinds = draw(st.sampled_from(["sd", "ds", "ss", "sd", "ds", "ss", "ss", "sn", "ns"]))
    return _operands(draw, scope, kinds, [draw_broadcastable(draw, shape) for _ in kinds]), {}


def scaled_sparse_pair(draw: st.DrawFn, scope: Scope) -> Drawn:
    operands, _ = sparse_pair(draw, scope)
    return operands, {"alpha": draw(_FACTORS)} if sometimes(draw) else {}


def sparse_and_number(draw: st.DrawFn, scope: Scope) -> Drawn:
    shape = draw_shape(draw, SPARSE_RANKS, MAX_SPARSE)
    return _operands(draw, scope, draw(st.sampled_from(["sn", "sn", "sd"])), [shape, ()]), {}


def dense_and_mask(draw: st.DrawFn, scope: Scope) -> Drawn:
    shape = draw_shape(draw, SPARSE_RANKS, MAX_SPARSE)
    return _operands(draw, scope, draw(st.sampled_from(["ds", "ds", "ss"])), [shape, shape]), {}


def sparse_product(draw: st.DrawFn, scope: Scope) -> Drawn:
    kinds = draw(st.sampled_from(["sd", "ds", "ss"]))
    return _operands(draw, scope, kinds, shapes.draw_product_shapes(draw, MAX_SPARSE)), {}


def sparse_product_and_addend(draw: st.DrawFn, scope: Scope) -> Drawn:
    rows, inner, columns = draw_shape(draw, [3], MAX_SPARSE)
    kinds = draw(st.sampled_from(["dsd", "dsd", "dds", "dss", "ssd", "sss"]))
    sizes = [draw_broadcastable(draw, (rows, columns)), (rows, inner), (inner, columns)]
    return _operands(draw, scope, kinds, sizes), _product_factors(draw)


def sampled_product(draw: st.DrawFn, scope: Scope) -> Drawn:
    rows, inner, columns = draw_shape(draw, [3], MAX_SPARSE)
    batch = (draw(shapes.SIDES),) if sometimes(draw) else ()
    pattern = (*batch, rows, columns) if draw(st.booleans()) else (rows, columns)
    sizes = [pattern, (*batch, rows, inner), (*batch, inner, columns)]
    return _operands(draw, scope, "sdd", sizes, layout="csr"), _product_factors(draw)


def sparse_reduction(draw: st.DrawFn, scope: Scope) -> Drawn:
    operands, _ = one_sparse(draw, scope)
    return operands, reduction_options(draw, operands[0].shape)


def sparse_along_axis(draw: st.DrawFn, scope: Scope) -> Drawn:
    operands, _ = one_sparse(draw, scope, _WITH_AXES)
    return operands, {"axis": shapes.draw_axis(draw, len(operands[0].shape))}


def sparse_and_two_axes(draw: st.DrawFn, scope: Scope) -> Drawn:
    operands, _ = one_sparse(draw, scope, _WITH_AXES)
    rank = len(operands[0].shape)
    return operands, {name: shapes.draw_axis(draw, rank) for name in ("axis1", "axis2")}


def sparse_and_order(draw: st.DrawFn, scope: Scope) -> Drawn:
    operands, _ = one_sparse(draw, scope, _WITH_AXES)
    return operands, {"axes": tuple(draw(st.permutations(range(len(operands[0].shape)))))}


def sparse_and_shape(draw: st.DrawFn, scope: Scope) -> Drawn:
    operands, _ = one_sparse(draw, scope)
    return operands, {"shape": shapes.draw_reshaped(draw, operands[0].shape)}


def sparse_and_index(draw: st.DrawFn, scope: Scope) -> Drawn:
    operands, _ = one_sparse(draw, scope, _WITH_AXES)
    axis = shapes.draw_axis(draw, len(operands[0].shape))
    side = operands[0].shape[axis]
    places = integers(-side if sometimes(draw) else 0, side - 1) if side else st.nothing()
    count = draw(st.sampled_from([1, 2, 3, 4, 6, 17, 0])) if side else 0
    return operands, {"axis": axis, "index": tuple(draw(places) for _ in range(count))}


def sparse_row(draw: st.DrawFn, scope: Scope) -> Drawn:
    """Two or three arrays that join along an axis."""
    shape = draw_shape(draw, _WITH_AXES, MAX_SPARSE)
    axis = shapes.draw_axis(draw, len(shape))
    kinds = draw(st.sampled_from(["ss", "ss", "sss"]))
    sizes = []
    for _ in kinds:
        sides = list(shape)
        sides[axis] = shape[axis] if draw(st.booleans()) else draw(shapes.SIDES)
        sizes.append(tuple(sides))
    return _operands(draw, scope, kinds, sizes), {"axis": axis}


def _operands(
    draw: st.DrawFn, scope: Scope, kinds: str, sizes: Sequence[Shape], layout: str | None = None
) -> list[Operand]:
    """An operand for each letter of `kinds`: (s)parse, (d)ense, or a Python (n)umber."""
    common = scope.draw_dtype(draw)
    operands: list[Operand] = []
    for kind, shape in zip(kinds, sizes, strict=True):
        dtype = scope.draw_dtype_beside(draw, common) if operands else common
        if kind == "s":
            operands.append(sparse := scope.draw_sparse(draw, shape, dtype, beside=layout))
            layout = sparse.layout
        elif kind == "d":
            operands.append(draw_dense(draw, shape, dtype))
        else:
            operands.append(draw_scalar(draw, common))
    return operands


def reduction_options(draw: st.DrawFn, shape: Shape) -> dict[str, Option]:
    options: dict[str, Option] = {}
    if shape and not sometimes(draw):
        options["axis"] = shapes.draw_axes(draw, len(shape))
        if draw(st.integers(0, 2)) == 2:
            options["keepdims"] = True
    return options


def _product_factors(draw: st.DrawFn) -> dict[str, Option]:
    factors = {"alpha": _FACTORS, "beta": _FACTORS | st.just(0)}
    return {name: draw(values) for name, values in factors.items() if draw(st.booleans())}
