"""Arrays that hold one number, or only zeros and ones."""

from typing import Any

from difffuzz.catalogue.creation.declare import SIDES, creation, indexed, made
from difffuzz.catalogue.indexing.declare import method, rarely
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import DTYPES, Array, Shape, is_inexact
from difffuzz.ops.gathers import Gathered, broadcast
from difffuzz.ops.op import Accuracy, Op

SHAPES = ((3,), (), (0,), (2, 17), (2, 1, 3))
VALUES = {"value": (100, 0, 0.1, -2.5, 2**53 + 1)}
IN_FORTRAN_ORDER = 'order="F" if fortran else "C"'
WITH_LAYOUT = drawing(lambda d: ([], {"dtype": d.dtype, **rarely(d, fortran=True)}))


def holds_its_value(case: Case) -> bool:
    value, dtype = case.options.get("value", 0), str(case.options.get("dtype", case.dtype))
    if isinstance(value, float):
        return is_inexact(dtype)
    return value != 2**53 + 1 or dtype in ("int64", "uint64", "float64")


def of_shape(*, shape: Shape, dtype: str, fortran: bool = False) -> Gathered:
    return indexed(*shape)


@drawing
def a_model(d: Drawing) -> Drawn:
    return [d.array(d.shape())], rarely(d, shape=d.shape(most=65), fortran=True)


def like(a: Array, *, shape: Shape | None = None, fortran: bool = False) -> Gathered:
    return broadcast(a) if shape is None else indexed(*shape)


def constant(name: str, formula: Any, fill: str = "", *also: Any, **choices: Any) -> list[Op]:
    likeness = f"{name}_like(a, {fill} dtype=dtype"
    return [
        made(
            name,
            formula,
            *(f"{x}.{name}(shape, {fill} dtype=dtype)" for x in ("torch", "jax.numpy")),
            f"numpy.{name}(shape, {fill} dtype=dtype, {IN_FORTRAN_ORDER})",
            arguments=WITH_LAYOUT,
            gather=of_shape,
            dtypes=DTYPES,
            choices={"shape": SHAPES, **choices},
            open_choices=("shape", *choices.keys() & {"value"}),
            requires=holds_its_value,
        ),
        creation(
            f"{name}_like",
            formula,
            f"torch.{likeness})",
            f"jax.numpy.{likeness}, shape=shape)",
            f'numpy.{likeness}, shape=shape, order="F" if fortran else "K")',
            method(f"a.new_{name}(shapes[0] if shape is None else shape, {fill} dtype=dtype)"),
            *also,
            arguments=a_model,
            gather=like,
            accuracy=Accuracy.EXACT,
            choices={"dtype": DTYPES, **choices},
            requires=holds_its_value,
            differentiable=False,
        ),
    ]


def of_matrix(*, rows: int, columns: int, dtype: str, fortran: bool = False) -> Gathered:
    return indexed(rows, columns)


OPS = [
    made(
        "eye",
        lambda i, j, *, k=0: int(j - i == k),
        "torch.eye(rows, columns, dtype=dtype)",
        "jax.numpy.eye(rows, columns, k=k, dtype=dtype)",
        f"numpy.eye(rows, columns, k=k, dtype=dtype, {IN_FORTRAN_ORDER})",
        arguments=WITH_LAYOUT,
        gather=of_matrix,
        dtypes=DTYPES,
        choices=SIDES,
    ),
    made(
        "identity_matrix",
        lambda i, j: int(i == j),
        "torch.eye(n, dtype=dtype)",
        "xp.identity(n, dtype=dtype)",
        gather=lambda *, n, dtype: indexed(n, n),
        dtypes=DTYPES,
        choices={"n": (3, 1, 0, 2, *range(4, 18))},
    ),
    made(
        "tri",
        lambda i, j, *, k=0: int(j - i <= k),
        "xp.tri(rows, M=columns, k=k, dtype=dtype)",
        gather=lambda *, rows, dtype, columns=None: indexed(
            rows, rows if columns is None else columns
        ),
        dtypes=DTYPES,
        choices=SIDES,
    ),
    *constant("zeros", lambda *_: 0, "", "torch.zero_(a.clone())", method("a.clone().zero_()")),
    *constant("ones", lambda *_: 1),
    *constant("full", lambda *_, value=7: value, "value,", **VALUES),
]
