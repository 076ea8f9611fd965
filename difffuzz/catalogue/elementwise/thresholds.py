"""Activations that do away with small numbers."""

from math import inf
from typing import Any

from difffuzz.catalogue.elementwise.activations import TORCH, activation
from difffuzz.catalogue.elementwise.declare import holds_its_options, on_plain
from difffuzz.exact.functions import Function, odd
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FLOATS, INEXACT, REALS
from difffuzz.ops.op import Accuracy, Formula, Op, ResultDtype


def hardshrink(x: Any, *, lambd: float = 0.5) -> Any:
    return 0 if abs(x) <= lambd else x


def softshrink(x: Any, *, lambd: float = 0.5) -> Any:
    return 0 if abs(x.plain) <= lambd else x - lambd if x.plain > 0 else x + lambd


def threshold(x: Any, *, threshold: float = 1, value: float = 5) -> Any:
    """torch has no defaults, so a call always names both."""
    return value if x <= threshold else x


def has_sound_width(case: Case) -> bool:
    return holds_its_options(case) and all(float(str(x)) >= 0 for x in case.options.values())


def shrink(name: str, formula: Formula, *modules: str) -> Op:
    return activation(
        name,
        formula,
        *(f"{module}.{name}(a, lambd=lambd)" for module in modules),
        options={"lambd": (2.0, 1.0, 0.25, 0.0, 3.0)},
        accuracy=Accuracy.EXACT,
        dtypes=FLOATS,
        requires=has_sound_width,
    )


OPS = [
    shrink("hardshrink", on_plain(hardshrink), TORCH, "torch"),
    shrink("softshrink", softshrink, TORCH),
    activation(
        "tanhshrink",
        Function(lambda x: x - x.tanh(), odd(inf)),
        f"{TORCH}.tanhshrink",
        dtypes=INEXACT,
    ),
    activation(
        "threshold",
        on_plain(threshold),
        *(f"{module}.threshold(a, threshold, value)" for module in (TORCH, "torch")),
        options={"threshold": (2, 0, 0.5, -1, 3, -0.25), "value": (7, 0, -2, 0.75, 20)},
        accuracy=Accuracy.EXACT,
        dtypes=REALS,
        result_dtype=ResultDtype.COMMON,
        requires=holds_its_options,
    ),
]
