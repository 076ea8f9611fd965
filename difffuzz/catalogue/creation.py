"""Ops with no operand: ranges, grids, constants and windows."""

from collections.abc import Callable
from fractions import Fraction
from functools import wraps
from math import ceil
from typing import Any

import numpy as np
from flint import arb

from difffuzz.exact.number import Ball
from difffuzz.generate.drawing import arrays, drawing
from difffuzz.model.dtypes import DTYPES, FLOATS, FULL_FLOATS, kind
from difffuzz.ops.api import spelled, when
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Accuracy, Op, ResultDtype, Scale, family, unchanged

LENGTHS = (5, 4, 2, 1, 0, 3, 8, 17, 64, 101, 1000, 4097)
SIDES = {"rows": (3, 1, 0, 2, 5, 17), "columns": (3, 1, 0, 2, 5, 17), "k": (1, -1, 3, -4, 20)}
IN_FLOAT64: dict[str, Any] = {"implies": "dtype", "takes": when(dtype="float64")}

creation = family("creation", arguments=drawing(lambda d: ([], {"dtype": d.dtype})))


def made(name: str, formula: Any, *apis: Any, dtypes: Any, choices: Any, **details: Any) -> Op:
    """Its formula is told an element's index. With a `size`, it is judged against that."""
    if size := details.pop("size", None):
        details["scale"] = wraps(size)(
            lambda *at, **options: Scale(abs(arb(size(*at, **options))), arb(0))
        )
    return creation(
        name,
        formula,
        *apis,
        accuracy=Accuracy.NORMWISE if size else Accuracy.EXACT,
        dtypes=dtypes,
        choices={**choices, "dtype": dtypes},
        differentiable=False,
        **{"gather": of_length, **details},
    )


def indexed(*shape: int) -> Gathered:
    return Gathered(shape, [], lambda at: at)


def of_length(*, n: int, dtype: str) -> Gathered:
    return indexed(n)


def stepping(*, start: float, stop: float, step: float, dtype: str) -> Gathered:
    """All three are short binary fractions, so that the length is beyond doubt."""
    need((stop - start) * step > 0, "the range is empty")
    need(kind(dtype) == "float" or not (start % 1 or stop % 1 or step % 1), "a fraction")
    return indexed(ceil((stop - start) / step))


def evenly(i: int, *, start: float, stop: float, n: int) -> Ball:
    return start + (arb(stop) - start) * i / max(n - 1, 1)


def logspace(i: int, *, start: float, stop: float, n: int, base: float = 10.0) -> Ball:
    return arb(base) ** evenly(i, start=start, stop=stop, n=n)


def of_logspace(i: int, *, start: float, stop: float, n: int, base: float = 10.0) -> Ball:
    reach = max(abs(start), abs(stop)) * abs(arb(base).log())
    return logspace(i, start=start, stop=stop, n=n, base=base) * (1 + reach)


def frequencies(name: str, *, is_half: bool) -> Op:
    def frequency(i: int, *, n: int, spacing: float = 1.0) -> Ball:
        return arb(i if is_half or 2 * i < n else i - n) / n / spacing

    return made(
        name,
        frequency,
        *(f"{x}.fft.{name}(n, d=spacing, dtype=dtype)" for x in ("torch", "jax.numpy")),
        *(spelled(f"{x}.fft.{name}(n, d=spacing)", **IN_FLOAT64) for x in ("numpy", "scipy")),
        gather=lambda *, n, dtype: indexed(n // 2 + 1 if is_half else n),
        size=frequency,
        dtypes=FULL_FLOATS,
        choices={"n": tuple(n for n in LENGTHS if n), "spacing": (0.5, 0.1, 3.0)},
    )


def triangle(name: str) -> Op:
    def gather(*, rows: int, columns: int, k: int = 0) -> Gathered:
        places = np.array(getattr(np, name)(rows, k, columns))
        return Gathered(places.shape, [], lambda at: (int(places[at]),))

    return creation(
        name,
        unchanged,
        f"torch.{name}(rows, columns, k)",
        f"ns.stack(xp.{name}(rows, k, columns))",
        arguments=drawing(lambda d: ([], {})),
        gather=gather,
        accuracy=Accuracy.EXACT,
        dtypes=("int64",),
        result_dtype=ResultDtype.WHOLE,
        choices=SIDES,
    )


def constant(name: str, value: int, fill: str = "") -> list[Op]:
    return [
        made(
            name,
            lambda *at: value,
            *(f"{module}.{name}(shape, {fill} dtype=dtype)" for module in ("torch", "xp")),
            gather=lambda *, shape, dtype: indexed(*shape),
            dtypes=DTYPES,
            choices={"shape": ((3,), (), (0,), (2, 17), (2, 1, 3))},
        ),
        creation(
            f"{name}_like",
            lambda x: value,
            *(f"{module}.{name}_like(a, {fill})" for module in ("torch", "xp")),
            arguments=arrays(),
            gather=lambda a: Gathered(a.shape, [a]),
            accuracy=Accuracy.EXACT,
            differentiable=False,
        ),
    ]


def window(
    name: str, shape: Callable[..., Ball], torch: str = "", scipy: str = "", **choices: Any
) -> Op:
    """`shape` is of the offset from the middle, and of the width from end to end."""

    @wraps(shape)
    def formula(i: int, width: int, **options: Any) -> Any:
        return shape(arb(i) - arb(width) / 2, width, **options) if width else 1

    def gather(*, n: int, dtype: str, sym: bool = True) -> Gathered:
        need(n != 1 or sym, "the libraries disagree on a periodic window of one point")
        return Gathered((n,), [], lambda at: (*at, n - sym))

    return made(
        f"{name}_window",
        formula,
        f"torch.signal.windows.{name}(n, {torch} sym=sym, dtype=dtype)",
        spelled(f"scipy.signal.windows.{name}(n, {scipy} sym=sym)", **IN_FLOAT64),
        gather=gather,
        size=lambda *at: 4,
        dtypes=FULL_FLOATS,
        choices={"n": LENGTHS, "sym": (False,), **choices},
    )


def cosines(x: Ball, width: int, *weights: Any) -> Ball:
    return sum(arb(weight) * (2 * k * x / width).cos_pi() for k, weight in enumerate(weights))


def kaiser(x: Ball, width: int, *, beta: float) -> Ball:
    inner = (1 - (2 * x / width) ** 2).nonnegative_part().sqrt()
    return (beta * inner).bessel_i(0) / arb(beta).bessel_i(0)


NUTTALL = ("0.3635819", "0.4891775", "0.1365995", "0.0106411")
ENDS = {"start": (0.0, 1.0, -3.0, 0.1, 7.5), "stop": (1.0, 5.0, 0.0, -2.5, 0.3), "n": LENGTHS}

OPS = [
    made(
        "arange",
        lambda i, *, start, step: start + i * Fraction(step),
        *(f"{module}.arange(start, stop, step, dtype=dtype)" for module in ("torch", "xp")),
        gather=stepping,
        size=lambda i, *, start, stop: max(abs(start), abs(stop)) / 4,
        dtypes=(*FLOATS, "int64", "int32", "int16"),
        choices={
            "start": (0, 1, -7, 100, 0.5),
            "stop": (5, 17, 0, -20, 1000, 8.25),
            "step": (1, 2, 3, -1, -7, 0.25, 1.5),
        },
    ),
    made(
        "linspace",
        evenly,
        *(f"{module}.linspace(start, stop, n, dtype=dtype)" for module in ("torch", "xp")),
        size=lambda i, *, start, stop: max(abs(start), abs(stop)),
        dtypes=FLOATS,
        choices=ENDS,
    ),
    made(
        "logspace",
        logspace,
        *(f"{x}.logspace(start, stop, n, base=base, dtype=dtype)" for x in ("torch", "xp")),
        size=of_logspace,
        dtypes=FULL_FLOATS,
        choices={**ENDS, "base": (2.0, 0.5, 3.7)},
    ),
    made(
        "eye",
        lambda i, j, *, k=0: int(j - i == k),
        "torch.eye(rows, columns, dtype=dtype)",
        "xp.eye(rows, columns, k=k, dtype=dtype)",
        gather=lambda *, rows, columns, dtype: indexed(rows, columns),
        dtypes=DTYPES,
        choices=SIDES,
    ),
    triangle("tril_indices"),
    triangle("triu_indices"),
    *constant("zeros", 0),
    *constant("ones", 1),
    *constant("full", 7, "7,"),
    frequencies("fftfreq", is_half=False),
    frequencies("rfftfreq", is_half=True),
    window("bartlett", lambda x, width: 1 - abs(2 * x / width)),
    window("blackman", lambda x, width: cosines(x, width, "0.42", "0.5", "0.08")),
    window("cosine", lambda x, width: (x / (width + 1)).cos_pi()),
    window("hamming", lambda x, width: cosines(x, width, "0.54", "0.46")),
    window("hann", lambda x, width: cosines(x, width, "0.5", "0.5")),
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
        weights=((5, 3), (3, 4, 1), (2, 3, 2, 1)),
    ),
    window(
        "exponential",
        lambda x, width, *, tau: (-abs(x) / tau).exp(),
        "tau=tau,",
        "tau=tau,",
        tau=(1.0, 3.0, 50.0),
    ),
    window(
        "gaussian",
        lambda x, width, *, std: (-x * x / (2 * arb(std) ** 2)).exp(),
        "std=std,",
        "std,",
        std=(1.0, 7.0, 100.0),
    ),
    window("kaiser", kaiser, "beta=beta,", "beta,", beta=(12.0, 0.5, 5.0)),
]
