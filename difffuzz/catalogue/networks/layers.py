"""Linear layers, their grouped and scaled kin, and `prelu`."""

from typing import Any

import numpy as np

from difffuzz.catalogue.linalg.products import contracted, sum_of_products
from difffuzz.catalogue.networks.convolutions import affine
from difffuzz.catalogue.networks.declare import check, draw_normal, draw_weights, or_nothing
from difffuzz.catalogue.networks.windows import layer
from difffuzz.exact import terms
from difffuzz.exact.number import Number
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case, Index
from difffuzz.model.dtypes import INEXACT, Array, Shape, cast
from difffuzz.ops import gathers
from difffuzz.ops.gathers import ArrayOption, Gathered, Indices, need


@drawing
def with_matrix(d: Drawing) -> Drawn:
    shape, outputs = d.shape([2, 2, 1, 3]), d.side(0)
    bias = [d.array((outputs,))] if d.flip() else []
    return [d.array(shape), d.array((outputs, shape[-1])), *bias], {}


def linear(a: Array, b: Array, c: Array | None = None) -> Gathered:
    need(b.ndim == 2 and (c is None or c.shape == b.shape[:1]), "the weights do not fit")
    shape, pieces, _ = gathers.row_and_column(a, b.T)
    return Gathered(shape, [*pieces, *([] if c is None else [np.broadcast_to(c, shape)])])


@drawing
def with_form(d: Drawing) -> Drawn:
    batch, outputs, left, right = d.shape([4], most=0)
    shapes = [(batch, left), (batch, right), (outputs, left, right)] + [(outputs,)] * d.flip()
    return [d.array(shape) for shape in shapes], {}


def bilinear_form(a: Array, b: Array, c: Array, d: Array | None = None) -> Gathered:
    shape, pieces, _ = contracted("bi,bj,oij->bo", a, b, c)
    need(d is None or d.shape == shape[1:], "the bias does not fit")
    return Gathered(shape, [*pieces, *([] if d is None else [np.broadcast_to(d, shape)])])


def bilinear(left: Array, right: Array, weights: Array, bias: Any = None) -> Any:
    products = sum_of_products(left, right, weights)
    return products if bias is None else products + bias


@drawing
def with_slopes(d: Drawing) -> Drawn:
    shape = d.shape()
    slopes = shape[1:2] if len(shape) > 1 and not d.sometimes() else d.pick((1,), ())
    return [d.array(shape), d.array(slopes)], {}


def with_its_slope(a: Array, b: Array) -> Gathered:
    need(b.ndim < 2 and (b.size == 1 or b.shape == a.shape[1:2]), "not one for each channel")
    slopes = b.reshape(() if b.size == 1 else (len(b), *(1,) * (a.ndim - 2)))
    return gathers.broadcast(a, slopes)


def prelu(x: Number, slope: Number) -> Any:
    check(slope.is_finite, "its docs multiply the slope by zero, and its kernels do not")
    return x if x.plain > 0 else x * slope


@drawing
def in_groups(d: Drawing) -> Drawn:
    """The kernel wants each row to be a multiple of 16 bytes long."""
    unit = 4 if d.dtype == "float32" else 8
    groups, rows, inner, columns = *d.integers(2, 1, 4), *(unit * d.integer(1, 2) for _ in "kn")
    left, right = d.pick((0, 1), (1, 1), (0, 0), (1, 0))  # whether each has an axis of groups
    shapes = (groups,) * left + (rows, inner), (groups,) * right + (inner, columns)
    operands = [d.array(shape) for shape in shapes]
    if left and right:
        return operands, {}
    length = rows if right else columns if left else inner
    ends = [*np.sort(d.rng().integers(0, length + 1, groups - 1)), length]
    return [*operands, Index(np.array(ends, np.int32))], {}


def by_group(a: Array, b: Array, c: Indices | None = None) -> Gathered:
    """`c` says where each group ends, along the rows, the columns or the inner axis."""
    need({a.ndim, b.ndim} <= {2, 3} and a.size and b.size, "these are not matrices")
    need((c is None) == (a.ndim == b.ndim == 3), "a matrix takes offsets, and a batch none")
    groups = len(a if c is None else c)
    need(all(len(x) == groups for x in (a, b) if x.ndim == 3), "the groups differ")
    shape, pieces, _ = gathers.row_and_column(a, b)
    if c is None:
        return Gathered(shape, pieces)
    length = a.shape[-2] if b.ndim == 3 else b.shape[-1] if a.ndim == 3 else len(b)
    need(c.ndim == 1 and c[-1] == length, "the groups do not span the axis")
    group, places = np.repeat(np.arange(groups), np.diff(c, prepend=0)), np.arange(length)
    if b.ndim == 3:
        pieces = [x[group, places] for x in pieces]
    elif a.ndim == 3:
        pieces = [x[group, :, places].swapaxes(0, 1) for x in pieces]
    else:
        is_member = group == np.arange(groups).reshape(-1, 1, 1, 1)
        pieces = [np.where(is_member, x, gathers.NOTHING) for x in pieces]
    return Gathered(pieces[0].shape[:-1], pieces)


@drawing
def with_scales(d: Drawing) -> Drawn:
    rows, inner, columns = d.shape([3], 129, least=1)
    scales: list[Shape] = [(rows, 1), (1, columns)] if d.flip() else [(1,), (1,)]
    rng = d.rng()
    factors = [rng.integers(-8, 9, shape) for shape in ((rows, inner), (inner, columns))]
    operands = [*map(d.holding, factors), *(draw_weights(d, shape) for shape in scales)]
    return operands, {"bias": draw_normal(d, (columns,))} if d.flip() else {}


def scaled_factors(a: Array, b: Array, c: Array, d: Array, *, bias: ArrayOption = None) -> Gathered:
    need(a.ndim == b.ndim == 2 and a.size and b.size, "these are not matrices")
    shape, pieces, _ = gathers.row_and_column(a, b)
    by_row = (shape[0], 1), (1, shape[1])
    need((c.shape, d.shape) in (((1,), (1,)), by_row), "the scales do not fit")
    need(bias is None or bias.shape == shape[1:], "the bias does not fit")
    return Gathered(shape, [*pieces, *(or_nothing(x, shape) for x in (c, d, bias))])


def scaled_product(row: Array, column: Array, left: Number, right: Number, bias: Number) -> Any:
    return affine(row * left, column * right, bias)


def fits_float8(case: Case) -> bool:
    factors = (cast(x.values, "float64") for x in case.operands[:2])
    return all(np.isin(x, np.arange(-16, 17)).all() for x in factors)


_FLOAT8 = "a.to(torch.float8_e4m3fn), b.to(torch.float8_e4m3fn)"
_RECIPE = "F.ScalingType.RowWise if len(shapes[2]) == 2 else F.ScalingType.TensorWise"
_NO_SWIZZLE = "F.SwizzleType.NO_SWIZZLE"
_NARROW = ("float32", "float16", "bfloat16")


OPS = [
    layer(
        "linear",
        affine,
        "F.linear(a, b, bias=c)",
        arguments=with_matrix,
        gather=linear,
        dtypes=INEXACT,
    ),
    layer(
        "bilinear",
        bilinear,
        "F.bilinear",
        arguments=with_form,
        gather=bilinear_form,
    ),
    layer(
        "prelu",
        prelu,
        "F.prelu",
        "torch.prelu",
        arguments=with_slopes,
        gather=with_its_slope,
        finite_only=False,
    ),
    layer(
        "grouped_mm",
        terms.dot,
        "F.grouped_mm(a, b, offs=c, out_dtype=a.dtype)",
        arguments=in_groups,
        gather=by_group,
        dtypes=_NARROW,
    ),
    layer(
        "scaled_mm",
        scaled_product,
        f"F.scaled_mm({_FLOAT8}, c.float(), {_RECIPE}, d.float(), {_RECIPE}, {_NO_SWIZZLE}, "
        f"{_NO_SWIZZLE}, bias, a.dtype, contraction_dim=contraction_dim, use_fast_accum=fast)",
        arguments=with_scales,
        gather=scaled_factors,
        dtypes=_NARROW,
        requires=fits_float8,
        choices={"contraction_dim": ((1, 0),), "fast": (True,)},
        differentiable=False,
        is_structured=True,
    ),
]
