"""Zeros of special functions. Real ones are found by walking along until the sign changes."""

from collections.abc import Callable
from functools import cache, partial
from itertools import count, takewhile
from math import log, pi, sqrt
from typing import Any

from flint import acb, arb, ctx

from difffuzz.catalogue.special_arrays.cylinders import KELVIN, KINDS, kelvin_part
from difffuzz.catalogue.special_arrays.declare import Routine, lists
from difffuzz.catalogue.special_arrays.numerics import root_between, root_near
from difffuzz.exact.number import Ball

COUNTS = (3, 1, 2, *range(4, 27))
ORDERS = (1, 0, 2, 3, 5, 10, 25)
BESSEL = ("j", "jp", "y", "yp")
PRECISION = 96
START, STRIDE = 0.25, 1.25  # the zeros are further from 0, and further apart


def value_of(name: str, n: int, x: Ball) -> Ball:
    """With bits to spare, as the series cancel."""
    with ctx.workprec(PRECISION + 3 * int(float(abs(x)) + 10)):
        if name in KELVIN:
            return kelvin_part(name, x)
        function = KINDS[name[0]]
        return (function(x, n - 1) - function(x, n + 1)) / 2 if name[1:] else function(x, n)


@cache
def zero(name: str, n: int, k: int) -> Ball:
    """Counting from 1."""
    function = partial(value_of, name, n)
    with ctx.workprec(PRECISION):
        low = arb(float(zero(name, n, k - 1)) + STRIDE if k > 1 else START)
        while function(low) * function(low + STRIDE) > 0:
            low += STRIDE
        return root_between(function, low, low + STRIDE).mid()


def zeros(name: str, *, nt: int, n: int = 0) -> list[Ball]:
    return [zero(name, n, k + 1) for k in range(nt)]


def all_zeros(names: tuple[str, ...], *, nt: int, n: int = 0) -> list[list[Ball]]:
    return [zeros(name, nt=nt, n=n) for name in names]


def zeros_below(end: float, name: str, n: int) -> list[Ball]:
    return list(takewhile(lambda x: x < end, (zero(name, n, k) for k in count(1))))


def merged(*, nt: int) -> list[list[Any]]:
    """The first is that of J0' at 0. Its others tie with J1's, so these labels suit both."""
    end = 4 + 2 * sqrt(nt)
    found = sorted(
        (float(x), n + is_slope, abs(n - is_slope), k)
        for is_slope, name in enumerate(BESSEL[:2])
        for n in range(int(end))
        for k, x in enumerate(zeros_below(end, name, n), 1)
    )
    return [list(column) for column in zip(*[(0, 1, 1, 0), *found][:nt], strict=True)]


def airy_zeros(find: Callable[..., Ball], place: int, *, nt: int) -> list[list[Ball]]:
    """Of the function and of its slope, and then each of the two at the zeros of the other."""
    own, of_slope = ([find(k + 1, order) for k in range(nt)] for order in (0, 1))
    return [own, of_slope, [x.airy()[place] for x in of_slope], [x.airy()[place + 1] for x in own]]


@cache
def complex_zero(name: str, k: int) -> Ball:
    """From the first terms of DLMF 7.13."""
    if name == "erf":
        size = sqrt((k - 1 / 8) * pi)
        skew = log(size * sqrt(2 * pi)) / (4 * size)
        return root_near(acb.erf, acb(size - skew, size + skew))
    size = sqrt(4 * k - (name == "fresnel_c"))
    return root_near(getattr(acb, name), acb(size, log(pi * size) / (pi * size)))


def complex_zeros(name: str, *, nt: int) -> list[Ball]:
    return [complex_zero(name, k + 1) for k in range(nt)]


@cache
def zero_above_the_cut(name: str, n: int, k: int) -> Ball:
    """These lie near the negated zeros of J, but for one more of order 1 (DLMF 10.21(ix))."""
    if n and k == 1:
        guess = acb(0.6 if name == "yp" else -0.5, 0.85)
    else:
        guess = acb(-zero(name.replace("y", "j"), n, k - n), 0.6)
    with ctx.workprec(PRECISION):
        return root_near(partial(value_of, name, n), guess)


def of_second_kind(path: str, name: str, n: int, beside: str) -> Routine:
    """It gives another function of the same order at each zero."""

    def formula(*, nt: int, item: int, complex: bool = False) -> list[Ball]:
        found = [(zero_above_the_cut if complex else zero)(name, n, k + 1) for k in range(nt)]
        return [value_of(beside, n, x) for x in found] if item else found

    return Routine(
        path,
        formula,
        call="{}(nt, complex=complex)[item]",
        results=2,
        needs={"nt": COUNTS},
        may_take={"complex": (True,)},
        axes=lambda *, nt: (nt,),
    )


def listed(name: str, formula: Any, rows: int = 0, *, call: str = "", **more: Any) -> Routine:
    own = "{}(n, nt)" if more else "{}(nt)"
    return Routine(
        name,
        formula,
        call=call or (f"ns.stack({own})" if rows else own),
        needs={"nt": COUNTS, **more},
        axes=lambda *, nt: (rows, nt) if rows else (nt,),
    )


LABELS = "z, order, serial, is_slope = {}(nt)\n"
LABELS += "ns.stack([z, order + is_slope, abs(order - is_slope), serial])"

OPS = [
    lists(
        "bessel_zeros",
        *(listed(f"{x[0]}n{x[1:]}_zeros", partial(zeros, x), n=ORDERS) for x in BESSEL),
        listed("jnyn_zeros", partial(all_zeros, BESSEL), 4, n=ORDERS),
        listed("jnjnp_zeros", merged, 4, call=LABELS),
        of_second_kind("y0_zeros", "y", 0, beside="yp"),
        of_second_kind("y1_zeros", "y", 1, beside="yp"),
        of_second_kind("y1p_zeros", "yp", 1, beside="y"),
    ),
    lists(
        "kelvin_zeros",
        *(listed(f"{name}_zeros", partial(zeros, name)) for name in KELVIN),
        listed("kelvin_zeros", partial(all_zeros, KELVIN), 8),
    ),
    lists(
        "airy_and_error_zeros",
        listed("ai_zeros", partial(airy_zeros, arb.airy_ai_zero, 0), 4),
        listed("bi_zeros", partial(airy_zeros, arb.airy_bi_zero, 2), 4),
        listed("erf_zeros", partial(complex_zeros, "erf")),
        listed("fresnelc_zeros", partial(complex_zeros, "fresnel_c")),
        listed("fresnels_zeros", partial(complex_zeros, "fresnel_s")),
        listed(
            "fresnel_zeros",
            lambda *, nt: [complex_zeros(f"fresnel_{x}", nt=nt) for x in "sc"],
            2,
        ),
    ),
]
