"""Judging a filter, in whatever form it comes, by its transfer function at a few points.

The points are the first operand. Where they lie, right of the unit circle, no stable filter has a
pole. Two filters with the same values there have the same magnitude, phase and stability, however
their roots are ordered or their states chosen.
"""

import numpy as np

from difffuzz.catalogue.signals.declare import in_single
from difffuzz.catalogue.signals.samples import uniform
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import Array
from difffuzz.ops.gathers import need

# For each form: names for what a call gives, and the transfer function that they make.
FORMS = {
    "ba": ("num, den", "ns.polyval(num, a) / ns.polyval(den, a)"),
    "zpk": (
        "zeros, poles, gain",
        "gain * ns.prod(a[:, None] - zeros, 1) / ns.prod(a[:, None] - poles, 1)",
    ),
    "sos": ("sos", "ns.prod([ns.polyval(row[:3], a) / ns.polyval(row[3:], a) for row in sos], 0)"),
    "ss": ("A, B, C, D", "C @ ns.linalg.solve(a[:, None, None] * ns.eye(len(A)) - A, B) + D"),
}


def points(d: Drawing) -> Dense:
    return uniform(d, 1.5, 4, 4)


def check_points(at: Array) -> None:
    need(at.ndim == 1 and np.isrealobj(at) and 1.5 <= at.min() <= at.max() <= 4, "it may be a pole")


def evaluated(call: str, form: str, then: str = "") -> str:
    names, value = FORMS[form]
    return in_single(f"{names} = {call}; ({value}){then}", "complex64")


def evaluated_in_any_form(call: str) -> str:
    """The option `output` says which."""
    branches = (
        f"if output == {form!r}:\n    {evaluated('found', form).replace('; ', '; values = ')}"
        for form in ("ba", "zpk", "sos")
    )
    return "\n".join([f"found = {call}", *branches, "values"])


def zeros_poles_gain(num: str, den: str) -> str:
    """The arguments for a function that takes roots, from those of two polynomials."""
    return f"ns.roots({num}), ns.roots({den}), {num}[0] / {den}[0]"


def check_proper(num: Array, den: Array) -> None:
    need(num.ndim == den.ndim == 1 and len(num) <= len(den) <= 8, "it is not proper")
    need(len(den) > 1 and np.all([num[[0, -1]], den[[0, -1]]]), "a root is zero or infinite")


def ratio(num: Array, den: Array, at: Array) -> Array:
    return np.asarray(np.polyval(num, at) / np.polyval(den, at))


def ratio_of_delays(num: Array, den: Array, at: Array) -> Array:
    """The coefficients are those of 1, 1/z and so on."""
    return ratio(num[::-1], den[::-1], 1 / at)


def substituted(s: Array, band: str, middle: float, width: float) -> Array:
    """Where a low-pass prototype has the value that a filter for this band has at `s`."""
    inner = s / middle if band in ("lowpass", "highpass") else (s * s + middle**2) / (s * width)
    return inner if band in ("lowpass", "bandpass") else 1 / inner
