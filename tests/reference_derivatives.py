"""Derivatives of the mpmath references, one differentiation at a time, as a library nests them.

Only the gather and the directions come from difffuzz.
"""

import mpmath as mp
import numpy as np
from references import reference

from difffuzz.model.case import Case
from difffuzz.ops.directions import directions
from difffuzz.registry import REGISTRY


def lifted(array) -> np.ndarray:
    numbers = [mp.mpmathify(x) for x in np.asarray(array).ravel().tolist()]
    return np.array(numbers, object).reshape(np.shape(array))


def derivative(case: Case) -> np.ndarray:
    """At mpmath's current precision, of which the step takes a third."""
    op = REGISTRY.ops[case.op]
    shape, pieces, _ = op.gathered(case)

    def function(operands):
        flat = np.concatenate([x.ravel() for x in operands])
        inputs = ([flat[piece[at]] for piece in pieces] for at in np.ndindex(*shape))
        listed = ([list(x) if isinstance(x, np.ndarray) else x for x in row] for row in inputs)
        name = case.op.removeprefix("sparse_")
        values = [mp.mpmathify(reference(name, row, case.options)) for row in listed]
        return np.array(values, object).reshape(shape)

    return differenced(function, case, mp.mpf(2) ** -(mp.mp.prec // 3))


def differenced(function, case: Case, step) -> np.ndarray:
    """The case's derivative of a function of its operands."""
    op = REGISTRY.ops[case.op]
    shape = op.gathered(case).shape
    for each, direction in zip(case.derivatives, directions(op, case, shape), strict=True):
        product = jvp if each.mode == "forward" else vjp
        function = product(function, each.wrt, lifted(direction.to_dense()), step)
    return function([lifted(operand.to_dense()) for operand in case.operands])


def jvp(function, place, tangent, step):
    def along(operands):
        def at(sign):
            moved = np.asarray(operands[place] + sign * step * tangent, object)
            return function([*operands[:place], moved, *operands[place + 1 :]])

        return np.asarray((at(1) - at(-1)) / (2 * step), object)

    return along


def vjp(function, place, cotangent, step):
    """In torch's convention for complex numbers."""

    def pulled_back(operands):
        variable = operands[place]
        gradient = np.zeros(variable.shape, object)
        for at in np.ndindex(*variable.shape):
            for unit in (1, 1j) if isinstance(variable[at], mp.mpc) else (1,):
                basis = np.zeros(variable.shape, object)
                basis[at] = unit
                derivatives = jvp(function, place, basis, step)(operands)
                pairs = zip(cotangent.ravel(), derivatives.ravel(), strict=True)
                gradient[at] += unit * mp.fsum(mp.re(mp.conj(v) * d) for v, d in pairs)
        return gradient

    return pulled_back
