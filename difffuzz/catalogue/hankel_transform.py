"""The fast Hankel transform of a logarithmically spaced sequence: Hamilton's FFTLog."""

import numpy as np
from flint import acb, arb, ctx

from difffuzz.catalogue.fourier import fourier
from difffuzz.catalogue.linalg.problems import drawings
from difffuzz.catalogue.linalg.problems.declare import (
    choosing,
    norm,
    problem,
    provided,
    regular,
    sizeable,
)
from difffuzz.exact.number import Ball, Unspecified
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered
from difffuzz.ops.op import ResultDtype, Scale

LEAST_SPACING = 0.2  # with less, the phases are so large that their rounding shows
SPACINGS = (0.5, 0.2, 1.0, 0.3)
ORDERS = (0.0, 0.5, 1.0, 2.0, -0.5, 3.7, -1.3)
OFFSETS = (0.3, -0.7, 1.0)
BIASES = (0.25, -0.4, 0.6)


def log_response(mu: float, bias: float, offset: float, frequency: Ball) -> Ball:
    """The logarithm of what the transform multiplies the power r^(bias + i frequency) by."""
    x, order = acb(bias, frequency), arb(mu) + 1
    gammas = ((order + x) / 2).lgamma() - ((order - x) / 2).lgamma()
    return x * arb.const_log2() + gammas - acb(0, frequency * offset)


def transform(
    a: Array, *, inverse: bool, dln: float, mu: float, offset: float = 0, bias: float = 0
) -> Array:
    count = len(a)
    with ctx.workprec(80):
        step = 2 * arb.pi() / (arb(dln) * count)
        logs = [log_response(mu, bias, offset, step * m) for m in range(count // 2 + 1)]
        responses = np.array([complex(x.exp()) for x in logs])
    provided(dln >= LEAST_SPACING and np.isfinite(responses).all())
    # The highest mode of an even length keeps only its real part, as `irfft` sees to.
    periodic = np.fft.irfft(np.fft.rfft(np.eye(count)) * responses, count).T[::-1]
    tilt = np.exp(-bias * dln * (np.arange(count) - (count - 1) / 2))
    matrix = tilt[:, None] * periodic * tilt * np.exp(-bias * offset)
    size = abs(responses).max() * tilt.max() ** 2 * np.exp(-bias * offset)
    if inverse:
        return np.linalg.solve(regular(matrix, 50, beside=size), a)
    return sizeable(matrix @ a, 4 * size * norm(a) / count**0.5)


def same_shape(a: Shape, *, inverse: bool, dln: float, mu: float) -> Shape:
    return a


@drawing
def sequences(d: Drawing) -> Drawn:
    return drawings.held(d, drawings.normal(d, *drawings.batch(d), d.pick(4, 5, 2, 3, 8, 7, 16, 1)))


def half_turns(dln: float, mu: float, initial: float, bias: float) -> Ball:
    """The phase of the highest mode. The transform rings least where that mode is real."""
    return log_response(mu, bias, initial, arb.pi() / dln).imag / arb.pi()


def low_ringing(*, dln: float, mu: float, initial: float = 0, bias: float = 0) -> Ball:
    phase = half_turns(dln, mu, initial, bias)
    excess = phase - round(float(phase))
    if not abs(excess) < 0.499:
        raise Unspecified("two offsets are as near")
    return initial + excess * dln


def of_phase(*, dln: float, mu: float, initial: float = 0, bias: float = 0) -> Scale:
    return Scale(1 + abs(initial) + abs(half_turns(dln, mu, 0, bias)) * dln, arb(0))


OPS = [
    problem(
        "fht",
        transform,
        *(
            spelled(
                f"scipy.fft.{name}(a, dln, mu, offset=offset, bias=bias)",
                **choosing("inverse", name == "ifht"),
            )
            for name in ("fht", "ifht")
        ),
        family="fft",
        arguments=sequences,
        shape=same_shape,
        cores=(1,),
        dtypes=FULL_FLOATS,
        choices={
            "inverse": (False, True),
            "dln": SPACINGS,
            "mu": ORDERS,
            "offset": OFFSETS,
            "bias": BIASES,
        },
    ),
    fourier(
        "fhtoffset",
        low_ringing,
        "ns.asarray(scipy.fft.fhtoffset(dln, mu, initial=initial, bias=bias))",
        arguments=drawing(lambda d: ([], {})),
        gather=lambda: Gathered((), []),
        scale=of_phase,
        dtypes=("int64",),  # that of a case with no operand
        result_dtype=ResultDtype.UNRULED,
        differentiable=False,
        choices={"dln": (*SPACINGS, 0.01), "mu": ORDERS, "initial": OFFSETS, "bias": BIASES},
    ),
]
