"""What NumPy does on purpose that differs from the exact result."""

from collections.abc import Iterator
from dataclasses import replace

from difffuzz.model.case import Case
from difffuzz.ops.op import Accuracy
from difffuzz.oracles.referee.conventions import Stage, convention
from difffuzz.oracles.referee.expectation import Expectation


@convention(
    "sequential sum",
    "NumPy sums pairwise only along the fast axis; along others it adds one by one, in the dtype.",
    "https://numpy.org/doc/stable/reference/generated/numpy.sum.html",
    Stage.FORMULA,
    libraries=("numpy", "scipy"),
)
def _sequential_sum(expectation: Expectation) -> Iterator[Expectation]:
    is_summed = expectation.accuracy in (Accuracy.SUMMATION, Accuracy.STEPS)
    if not (is_summed and expectation.case.arrays):
        return
    if expectation.case.views or _skips_a_faster_axis(expectation.case):
        if expectation.accuracy is Accuracy.STEPS:
            yield replace(expectation, in_sequence=True)
        else:
            yield replace(expectation, accuracy=Accuracy.PRODUCTS, accumulator=expectation.dtype)


def _skips_a_faster_axis(case: Case) -> bool:
    shape, axis = case.operands[0].shape, case.options.get("axis")
    if not (shape and isinstance(axis, int | tuple)):
        return False
    summed = {each % len(shape) for each in (axis if isinstance(axis, tuple) else [axis])}
    return any(i not in summed and side > 1 for i, side in enumerate(shape) if i > min(summed))


CONVENTIONS = [_sequential_sum]
