"""XLA's products, which contract and batch any axes: plain, ragged, and scaled by blocks."""

from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np

from difffuzz.catalogue.lax_arguments import ACCUMULATING, PREFERRED, check_axes, shuffled
from difffuzz.catalogue.linalg.products import contracted, products, sum_of_products
from difffuzz.exact.terms import dot
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing, with_side
from difffuzz.model.case import Case, Index
from difffuzz.model.dtypes import NUMBERS, Array, Shape
from difffuzz.ops.api import spelled
from difffuzz.ops.forwarding import forwarding
from difffuzz.ops.gathers import NOTHING, ArrayOption, Gathered, Indices, check_size, need
from difffuzz.ops.op import Accuracy

DIMENSIONS = "((lhs_contract, rhs_contract), (lhs_batch, rhs_batch))"


def letters(
    a: Array,
    b: Array,
    *,
    lhs_contract: Shape,
    rhs_contract: Shape,
    lhs_batch: Shape,
    rhs_batch: Shape,
) -> tuple[str, str, str]:
    """The words of the same product as an einsum: for each factor, and for the result."""
    check_axes(lhs_contract + lhs_batch, a.ndim)
    check_axes(rhs_contract + rhs_batch, b.ndim)
    need(len(lhs_batch) == len(rhs_batch), "the batches differ")
    partners = dict(zip(rhs_contract + rhs_batch, lhs_contract + lhs_batch, strict=True))
    left = ascii_lowercase[: a.ndim]
    right = "".join(
        left[partners[i]] if i in partners else ascii_uppercase[i] for i in range(b.ndim)
    )
    free = (x for x in left + right if (x in left) != (x in right))
    return left, right, "".join([*(left[i] for i in lhs_batch), *free])


def draw_factors(
    d: Drawing, batch: Shape, inner: Shape, rows: Shape, columns: Shape
) -> tuple[Shape, Shape, dict[str, Any]]:
    """The shapes of two factors that have these sides in any order, and their dimension numbers."""
    shapes, numbers = [], {}
    for name, free in (("lhs", rows), ("rhs", columns)):
        sides = batch + inner + free
        places = shuffled(d, range(len(sides)))
        shapes.append(tuple(sides[places.index(axis)] for axis in range(len(sides))))
        numbers[f"{name}_batch"] = places[: len(batch)]
        numbers[f"{name}_contract"] = places[len(batch) : len(batch + inner)]
    return shapes[0], shapes[1], numbers


@drawing
def in_any_order(d: Drawing) -> Drawn:
    batch, rows, columns = (d.shape((1, 0, 1, 0, 2), most=0) for _ in range(3))
    left, right, numbers = draw_factors(d, batch, d.shape((1, 1, 2, 0), 65), rows, columns)
    return [d.array(left), d.array(right)], numbers


@forwarding(letters)
def dot_general(a: Array, b: Array, **numbers: Any) -> Gathered:
    return contracted("{},{}->{}".format(*letters(a, b, **numbers)), a, b)


def gives_the_same_dtype(case: Case) -> bool:
    """`scaled_dot_general` gives float32 unless it is asked for another."""
    return "dtype" in case.options or case.dtype == "float32"


def draw_group_sizes(d: Drawing, outer: Shape, groups: int, total: int) -> Index:
    return Index(d.rng().multinomial(total, [1 / groups] * groups, outer).astype("int32"))


def outer_axes(ragged: int, contract: Shape, batch: Shape) -> Shape:
    """The axes of the left factor along which the sizes of the groups may vary."""
    if ragged in batch:
        return batch[: batch.index(ragged)]
    if ragged in contract:
        return batch + contract[: contract.index(ragged)]
    return batch + tuple(axis for axis in range(ragged) if axis not in batch + contract)


@drawing
def with_ragged_axis(d: Drawing) -> Drawn:
    batch, inner, rows, columns = (
        d.integers(d.pick(*counts), 2, 4) for counts in ((0, 1), (1, 1, 2), (1, 1, 2), (1, 0))
    )
    left, right, numbers = draw_factors(d, batch, inner, rows, columns)
    pairs = sorted(zip(numbers["lhs_contract"], numbers["rhs_contract"], strict=True))
    numbers["lhs_contract"], numbers["rhs_contract"] = zip(*pairs, strict=True)
    ragged, groups = d.integer(0, len(left) - 1), d.pick(2, 3, 1)
    outer = outer_axes(ragged, numbers["lhs_contract"], numbers["lhs_batch"])
    sides = tuple(left[axis] for axis in outer) if d.flip() else ()
    if ragged not in numbers["lhs_contract"] + numbers["lhs_batch"]:
        place = d.integer(0, len(right))
        right, numbers["rhs_group"] = (*right[:place], groups, *right[place:]), (place,)
        for name in ("rhs_contract", "rhs_batch"):
            numbers[name] = tuple(axis + (axis >= place) for axis in numbers[name])
    sizes = draw_group_sizes(d, sides, groups, left[ragged])
    return [d.array(left), d.array(right), sizes], {"ragged": ragged, **numbers}


def by_group(a: Array, sizes: Array, ragged: int, outer: Shape) -> Array:
    """A copy for each group, along a new first axis, that holds only the group's elements."""
    need(sizes.shape[:-1] in ((), tuple(a.shape[axis] for axis in outer)), "the sizes do not fit")
    is_split = sizes.dtype != bool and (sizes >= 0).all()
    need(is_split and (sizes.sum(-1) == a.shape[ragged]).all(), "the groups do not cover the axis")
    check_size(a.size * sizes.shape[-1])
    grid = np.indices(a.shape)
    ends = sizes.cumsum(-1)[tuple(grid[axis] for axis in outer[: sizes.ndim - 1])]
    group = (grid[ragged][..., None] >= ends).sum(-1)
    return np.stack([np.where(group == each, a, NOTHING) for each in range(sizes.shape[-1])])


@forwarding(letters)
def ragged_general(
    a: Array, b: Array, c: Indices, *, ragged: int, rhs_group: Shape = (), **numbers: Any
) -> Gathered:
    """The groups are of rows, each with its own right factor; of terms; or of the batch."""
    left, right, result = letters(a, b, **numbers)
    contract, batch = numbers["lhs_contract"], numbers["lhs_batch"]
    check_axes((ragged,), a.ndim)
    check_axes(rhs_group + numbers["rhs_contract"] + numbers["rhs_batch"], b.ndim)
    need(len(rhs_group) == (ragged not in contract + batch), "only rows have a factor each")
    need(all(list(x) == sorted(x) for x in (contract, batch)), "it is unclear which axes are outer")
    grouped = by_group(a, c, ragged, outer_axes(ragged, contract, batch))
    if ragged in batch:
        return contracted(f"{left},{right}->{result}", a, b)
    if ragged in contract:
        return contracted(f"z{left},{right}->z{result}", grouped, b)
    group = right[rhs_group[0]]
    return contracted(f"{group}{left},{right}->{result.replace(group, '')}", grouped, b)


@drawing
def with_groups_of_rows(d: Drawing) -> Drawn:
    rows, inner, columns, groups = d.integer(1, 9), d.side(), d.side(), d.pick(2, 3, 1, 5)
    factors = [d.array((rows, inner)), d.array((groups, inner, columns))]
    return [*factors, draw_group_sizes(d, (), groups, rows)], {}


def ragged_rows(a: Array, b: Array, c: Indices) -> Gathered:
    return contracted("gmk,gkn->mn", by_group(a, c, 0, ()), b)


@drawing
def with_block_scales(d: Drawing) -> Drawn:
    batch, blocks = d.integers(d.pick(0, 1), 1, 3), d.pick(2, 1, 3)
    inner, rows, columns = blocks * d.pick(4, 2, 8), d.side(), d.side()
    left, right, numbers = draw_factors(d, batch, (inner,), (rows,), (columns,))
    if d.sometimes():
        left, right = (*batch, rows, inner), (*batch, inner, columns)
        numbers = matmul_numbers(len(left))
    for name, shape in (("lhs", left), ("rhs", right)):
        if not d.sometimes():
            sides = with_side(shape, numbers[f"{name}_contract"][0], d.pick(blocks, inner // 2))
            numbers[f"{name}_scale"] = d.holding(2.0 ** d.rng().integers(-3, 4, sides))
    return [d.array(left), d.array(right)], numbers


def matmul_numbers(rank: int) -> dict[str, Any]:
    contract = {"lhs_contract": (rank - 1,), "rhs_contract": (rank - 2,)}
    return contract | dict.fromkeys(("lhs_batch", "rhs_batch"), tuple(range(rank - 2)))


def for_each_element(scale: Array, shape: Shape, axis: int) -> Array:
    block = shape[axis] // scale.shape[axis]
    need(block > 1 and np.repeat(scale, block, axis).shape == shape, "a scale does not fit")
    return np.repeat(scale, block, axis)


@forwarding(letters)
def scaled_dot(
    a: Array,
    b: Array,
    *,
    dtype: str,
    lhs_scale: ArrayOption = None,
    rhs_scale: ArrayOption = None,
    **numbers: Any,
) -> Gathered:
    left, right, result = letters(a, b, **numbers)
    factors = [(left, a), (right, b)]
    for (word, x), scale, name in zip(
        factors[:], (lhs_scale, rhs_scale), ("lhs", "rhs"), strict=True
    ):
        (axis,) = numbers[f"{name}_contract"]
        if scale is not None:
            factors.append((word, for_each_element(scale, x.shape, axis)))
    words, arrays = zip(*factors, strict=True)
    return contracted(f"{','.join(words)}->{result}", *arrays)


_OF_MATMUL = "(((rank - 1,), (rank - 2,)), (tuple(range(rank - 2)),) * 2)"
# Its dense form multiplies the other groups' numbers by zero.
RAGGED: dict[str, Any] = {"dtypes": NUMBERS, "finite_only": True, **ACCUMULATING}

OPS = [
    products(
        "dot_general",
        dot,
        f"jax.lax.dot_general(a, b, {DIMENSIONS}, {PREFERRED})",
        f"jax.lax.dot(a, b, dimension_numbers={DIMENSIONS}, {PREFERRED})",
        spelled(
            f"jax.nn.scaled_dot_general(a, b, {DIMENSIONS}, preferred_element_type=dtype)",
            takes=gives_the_same_dtype,
        ),
        arguments=in_any_order,
        gather=dot_general,
        dtypes=NUMBERS,
        **ACCUMULATING,
    ),
    products(
        "ragged_dot",
        dot,
        f"jax.lax.ragged_dot(a, b, c, {PREFERRED})",
        arguments=with_groups_of_rows,
        gather=ragged_rows,
        **RAGGED,
    ),
    products(
        "ragged_dot_general",
        dot,
        "jax.lax.ragged_dot_general(a, b, c, "
        f"jax.lax.RaggedDotDimensionNumbers({DIMENSIONS}, [ragged], rhs_group), {PREFERRED})",
        arguments=with_ragged_axis,
        gather=ragged_general,
        **RAGGED,
    ),
    products(
        "scaled_dot",
        sum_of_products,
        "jax.lax.scaled_dot(a, b, lhs_scale=lhs_scale, rhs_scale=rhs_scale, "
        f"dimension_numbers=None if {DIMENSIONS} == {_OF_MATMUL} else {DIMENSIONS}, "
        'preferred_element_type=None if dtype == "bfloat16" else dtype)',
        arguments=with_block_scales,
        gather=scaled_dot,
        accuracy=Accuracy.STEPS,
        dtypes=("float32", "bfloat16"),
        choices={"dtype": ("float32", "bfloat16")},
        finite_only=True,
        differentiable=False,  # its docs say so
    ),
]
LEFT_OUT = {"it has kernels only for CUDA and ROCm, and raises on a CPU": ["jax.nn.scaled_matmul"]}
