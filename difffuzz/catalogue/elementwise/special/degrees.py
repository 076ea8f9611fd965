"""Functions whose degree or order is an array, which broadcasts against the argument.

The op of one degree looks for faults in the numbers. These keep to plain ones, so as to find only
what it cannot.
"""

from collections.abc import Iterator

import numpy as np

from difffuzz.catalogue.elementwise.special import gamma, integrals, polynomials
from difffuzz.exact.number import Number
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, drawing
from difffuzz.model.case import Case, Index
from difffuzz.model.dtypes import FULL_FLOATS, Array
from difffuzz.ops.api import LEADING, POSITIONAL, Api
from difffuzz.ops.gathers import Gathered, Indices
from difffuzz.ops.op import Accuracy, Op

MAX_DEGREE = 8
PLAIN = (0.125, 2.5)
OF_ONE_DEGREE = ("torch.special.polygamma",)


@drawing
def points_and_degrees(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 65)
    points = d.holding(d.rng().uniform(*PLAIN, d.broadcastable(shape)))
    return [points, d.index(d.broadcastable(shape), MAX_DEGREE + 1)], {}


def with_degrees(points: Array, degrees: Indices) -> Gathered:
    points, degrees = np.broadcast_arrays(points, degrees)
    return Gathered(points.shape, [points], lambda at: (int(degrees[at]),))


def is_plain(case: Case) -> bool:
    points, degrees = case.operands
    is_within = np.all((points.values >= PLAIN[0]) & (points.values <= PLAIN[1]))
    are_degrees = isinstance(degrees, Index) and degrees.dtype != "bool"
    return bool(is_within and are_degrees and np.isin(degrees.values, range(MAX_DEGREE + 1)).all())


def spellings(op: Op) -> Iterator[Api]:
    for api in op.apis:
        if api.path not in OF_ONE_DEGREE and api.options.get("n") in (LEADING, POSITIONAL):
            operands = "b, a" if api.options["n"] == LEADING else "a, b"
            yield Api(api.path, template=f"{api.path}({operands})")


def of_degrees(op: Op) -> Op:
    def formula(n: int, x: Number) -> object:
        assert op.formula
        return op.formula(x, n=n)

    return Op(
        f"{op.name}_of_degrees",
        op.family,
        points_and_degrees,
        with_degrees,
        formula,
        accuracy=Accuracy.FUNCTION,
        spellings=list(spellings(op)),
        dtypes=FULL_FLOATS,
        requires=is_plain,
        differentiable=False,
        is_structured=True,
    )


OPS = [
    of_degrees(op)
    for module in (gamma, integrals, polynomials)
    for op in module.OPS
    if op.elementwise and list(op.elementwise.orders) == ["n"]
]
