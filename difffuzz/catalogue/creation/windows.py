"""The windows of signal processing."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np
from flint import arb

from difffuzz.catalogue.creation.declare import IN_FLOAT64, LENGTHS, made
from difffuzz.exact.number import Ball
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_FLOATS
from difffuzz.ops.api import spelled, when
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Op, Spelling

WIDTHS = tuple(dict.fromkeys((*LENGTHS, *range(6, 66))))


def window(
    name: str,
    shape: Callable[..., Ball],
    torch: str | None = "",
    scipy: str = "",
    also: Sequence[Spelling] = (),
    **choices: Any,
) -> Op:
    """`shape` is of the offset from the middle, and of the width from end to end.

    `torch` and `scipy` are what each passes after the length, or None where torch lacks it.
    """

    @wraps(shape)
    def formula(i: int, width: int, **options: Any) -> Any:
        return shape(arb(i) - arb(width) / 2, width, **options) if width else 1

    def gather(*, n: int, dtype: str, sym: bool = True) -> Gathered:
        need(n != 1 or sym, "the libraries disagree on a periodic window of one point")
        return Gathered((n,), [], lambda at: (*at, n - sym))

    torch_call = f"torch.signal.windows.{name}(n, {torch} sym=sym, dtype=dtype)"
    return made(
        f"{name}_window",
        formula,
        [] if torch is None else torch_call,
        spelled(f"scipy.signal.windows.{name}(n, {scipy} sym=sym)", **IN_FLOAT64),
        *also,
        gather=gather,
        requires=is_centred_if_symmetric,
        size=lambda *at: 4,
        dtypes=("float64",) if torch is None else FULL_FLOATS,
        choices={"n": WIDTHS, "sym": (False,), **choices},
    )


def is_centred_if_symmetric(case: Case) -> bool:
    return "center" not in case.options or "sym" in case.options


def in_torch(name: str, keywords: str = "", **details: Any) -> Spelling:
    """Its older function, from before `torch.signal`."""
    return spelled(f"torch.{name}_window(n, not sym, {keywords} dtype=dtype)", **details)


def classic(name: str, in_numpy: str = "", more: str = "") -> list[Spelling]:
    takes = when(dtype="float64", sym=True)
    call = f"xp.{in_numpy or name}(n, {more})"
    return [in_torch(name, more), spelled(call, implies="dtype sym", takes=takes)]


def by_name(window: str, module: str = "scipy.signal") -> Spelling:
    call = f"{module}.get_window({window}, n, fftbins=False if sym else omitted)"
    return spelled(call, implies="dtype", takes=has_points_in_float64)


def has_points_in_float64(case: Case) -> bool:
    return case.dtype == "float64" and case.options["n"] != 0


def exponential(x: Ball, width: int, *, tau: float, center: float | None = None) -> Ball:
    return (-abs(x if center is None else x + arb(width) / 2 - center) / tau).exp()


def cosines(x: Ball, width: int, *weights: Any) -> Ball:
    return sum(arb(weight) * (2 * k * x / width).cos_pi() for k, weight in enumerate(weights))


def kaiser(x: Ball, width: int, *, beta: float) -> Ball:
    inner = (1 - (2 * x / width) ** 2).nonnegative_part().sqrt()
    return (beta * inner).bessel_i(0) / arb(beta).bessel_i(0)


def bohman(x: Ball, width: int) -> Ball:
    out = abs(2 * x / width)
    return (1 - out) * out.cos_pi() + out.sin_pi() / arb.pi()


def parzen(x: Ball, width: int) -> Ball:
    out = abs(2 * x / (width + 1))
    return 1 - 6 * out * out * (1 - out) if 4 * abs(x) <= width else 2 * (1 - out) ** 3


def tukey(x: Ball, width: int, *, alpha: float = 0.5) -> Ball:
    """A cosine takes this share of it, and the rest is flat."""
    if not alpha:
        return arb(1)
    rise = (1 - abs(2 * x / width)) / min(alpha, 1)
    return (1 - rise.min(arb(1)).cos_pi()) / 2


def general_gaussian(x: Ball, width: int, *, power: float, std: float) -> Ball:
    return arb(1) if x.is_zero() else (-(abs(x / std) ** (2 * power)) / 2).exp()


BLACKMAN_HARRIS = ("0.35875", "0.48829", "0.14128", "0.01168")
FLAT_TOP = ("0.21557895", "0.41663158", "0.277263158", "0.083578947", "0.006947368")
NUTTALL = ("0.3635819", "0.4891775", "0.1365995", "0.0106411")

OPS = [
    window("bartlett", lambda x, width: 1 - abs(2 * x / width), also=classic("bartlett")),
    window(
        "blackman",
        lambda x, width: cosines(x, width, "0.42", "0.5", "0.08"),
        also=classic("blackman"),
    ),
    window("cosine", lambda x, width: (x / (width + 1)).cos_pi()),
    window("hamming", lambda x, width: cosines(x, width, "0.54", "0.46"), also=classic("hamming")),
    window(
        "hann", lambda x, width: cosines(x, width, "0.5", "0.5"), also=classic("hann", "hanning")
    ),
    window("nuttall", lambda x, width: cosines(x, width, *NUTTALL)),
    window(
        "general_hamming",
        lambda x, width, *, alpha: cosines(x, width, alpha, 1 - arb(alpha)),
        "alpha=alpha,",
        "alpha,",
        alpha=(0.75, 0.6),
    ),
    window(
        "general_cosine",
        lambda x, width, *, weights: cosines(x, width, *(arb(each) / 8 for each in weights)),
        "a=[x / 8 for x in weights],",
        "[x / 8 for x in weights],",
        [
            in_torch(
                "hamming",
                "weights[0] / 8, weights[1] / 8,",
                takes=lambda case: np.size(case.options["weights"]) == 2,
            )
        ],
        weights=((5, 3), (3, 4, 1), (2, 3, 2, 1), (7, 2)),
    ),
    window(
        "exponential",
        exponential,
        "center=center, tau=tau,",
        "center=center, tau=tau,",
        center=(0.0, 2.0, 7.5),
        tau=(1.0, 3.0, 50.0),
    ),
    window(
        "gaussian",
        lambda x, width, *, std: (-x * x / (2 * arb(std) ** 2)).exp(),
        "std=std,",
        "std,",
        std=(1.0, 7.0, 100.0),
    ),
    window(
        "kaiser",
        kaiser,
        "beta=beta,",
        "beta,",
        [*classic("kaiser", more="beta,"), by_name("beta")],
        beta=(12.0, 0.5, 5.0),
    ),
    window(
        "barthann",
        lambda x, width: cosines(x, width, "0.62", "0.38") - arb("0.48") * abs(x / width),
        None,
        also=[by_name("'barthann'", "scipy.signal.windows")],
    ),
    window("blackmanharris", lambda x, width: cosines(x, width, *BLACKMAN_HARRIS), None),
    window("bohman", bohman, None),
    window("boxcar", lambda x, width: arb(1), None),
    window("flattop", lambda x, width: cosines(x, width, *FLAT_TOP), None),
    window(
        "general_gaussian",
        general_gaussian,
        None,
        "power, std,",
        [by_name("('general_gaussian', power, std)")],
        power=(1.5, 0.5, 1.0, 3.0),
        std=(7.0, 2.0, 30.0),
    ),
    window("lanczos", lambda x, width: (2 * x / width).sinc_pi(), None),
    window("parzen", parzen, None),
    window("triang", lambda x, width: 1 - abs(2 * x / (width + 2 - width % 2)), None),
    window("tukey", tukey, None, "alpha=alpha,", alpha=(0.25, 0.75, 0.0, 1.0, 0.3, 1.5)),
]
