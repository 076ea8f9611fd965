"""The circular and hyperbolic functions of a matrix, by way of its exponential."""

from flint import acb, arb

from difffuzz.catalogue.linalg.declare import least_singular_value, of_matrices, square
from difffuzz.catalogue.linalg.problems.functions import exponents
from difffuzz.catalogue.linalg.spectra import of_exponential
from difffuzz.exact.matrices import Matrix, frobenius, solve
from difffuzz.exact.number import Unspecified
from difffuzz.ops.api import spelled, when
from difffuzz.ops.op import Scale

FUNCTIONS = ("sin", "cos", "tan", "sinh", "cosh", "tanh")


def turn(function: str) -> acb:
    return acb(1) if function.endswith("h") else acb(0, 1)


def odd_and_even(a: Matrix, function: str) -> tuple[Matrix, Matrix]:
    rising, falling = (a * turn(function)).exp(), (-a * turn(function)).exp()
    return (rising - falling) / (2 * turn(function)), (rising + falling) / 2


def trigonometric(a: Matrix, *, function: str) -> Matrix:
    odd, even = odd_and_even(a, function)
    return solve(even, odd) if "tan" in function else odd if "sin" in function else even


def of_both_exponentials(a: Matrix, *, function: str, eps: float) -> Scale:
    size = sum((of_exponential(a * turn(function) * sign).size for sign in (1, -1)), arb(0))
    if "tan" in function:
        least = least_singular_value(odd_and_even(a, function)[1], eps)
        if not least > size * eps * 256:
            raise Unspecified("a pole, or nearly one")
        size *= (1 + frobenius(trigonometric(a, function=function))) / least
    return Scale(size, arb(1))


OPS = [
    of_matrices(
        "matrix_trigonometry",
        trigonometric,
        *(
            spelled(f"scipy.linalg.{x}m(a)", implies="function", takes=when(function=x))
            for x in FUNCTIONS
        ),
        arguments=exponents(1),
        shape=lambda a, *, function: square(a),
        scale=of_both_exponentials,
        choices={"function": FUNCTIONS},
        is_scalable=False,
    )
]
