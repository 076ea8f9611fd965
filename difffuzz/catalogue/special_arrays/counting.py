"""Factorials and other counts, and the numbers of Bernoulli and Euler."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from math import comb, perm, prod
from typing import Any

from flint import arb, fmpz

from difffuzz.catalogue.special_arrays.declare import Routine, each_of, lists, routines
from difffuzz.catalogue.special_arrays.spans import Span, counts, or_complex
from difffuzz.exact.number import Ball

# An exact count may not fit any dtype. Its remainder does, and needs every digit.
MODULUS = 1_000_003
WHOLE = ("int64", "int32")
NUMBER, FEW = counts(-2, 120), counts(-1, 50)  # past 50, the docs of `stirling2` promise less
STRIDES = {"k": (3, 1, 2, 4, 7)}


def multifactorial(n: int, *, k: int) -> int:
    return prod(range(n, 0, -k)) if n >= 0 else 0


def extended(z: Ball, *, k: int) -> Ball:
    """It is the multifactorial where z leaves 1 over k."""
    if (end := z / k + 1).real <= 0 and end.imag == 0 and end.real.is_integer():
        return None
    return arb(k) ** ((z - 1) / k) * end.gamma() * (arb(1) / k + 1).rgamma()


def permutations(n: int, k: int) -> int:
    return perm(n, k) if min(n, k) >= 0 else 0


def combinations(n: int, k: int, *, repetition: bool = False) -> int | None:
    if repetition and min(n, k) < 1:
        return None
    return comb(n + k - 1 if repetition else n, k) if min(n, k) >= 0 else 0


def stirling2(n: int, k: int) -> int:
    return int(fmpz.stirling_s2(n, k)) if min(n, k) >= 0 else 0


def factorials(formula: Callable[..., Any], span: Span, keywords: str) -> list[Routine]:
    return [
        Routine("factorial", lambda n: formula(n, k=1), [span], call=f"{{}}(a, {keywords})"),
        Routine("factorial2", lambda n: formula(n, k=2), [span], call=f"{{}}(a, {keywords})"),
        Routine("factorialk", formula, [span], call=f"{{}}(a, k, {keywords})", needs=STRIDES),
    ]


def remainder(formula: Callable[..., Any], *numbers: int, **options: Any) -> int | None:
    whole: int | None = formula(*numbers, **options)
    return whole and whole % MODULUS


def exactly(routine: Routine) -> Routine:
    formula = wraps(routine.formula)(partial(remainder, routine.formula))
    if routine.is_scalar:
        return replace(
            routine, formula=formula, call=each_of(f"{routine.call} % {MODULUS}", "a, b")
        )
    call = f"ns.asarray(ns.asarray({routine.call}, object) % {MODULUS}, 'int64')"
    return replace(routine, formula=formula, call=call)


def numbers(name: str, number: Callable[[int], Any], *modules: str) -> Routine:
    return Routine(
        name,
        lambda *, n: [number(k) for k in range(n + 1)],
        call="{}(n)",
        needs={"n": (4, *range(31))},
        axes=lambda *, n: (n + 1,),
        modules=("scipy.special", *modules),
    )


OPS = [
    routines(
        "counting",
        *factorials(multifactorial, NUMBER, "")[1:],
        Routine("perm", permutations, [NUMBER, FEW]),
        Routine("stirling2", stirling2, [FEW, FEW]),
        dtypes=WHOLE,
    ),
    routines(
        "exact_counting",
        *map(exactly, factorials(multifactorial, NUMBER, "exact=True")),
        exactly(Routine("stirling2", stirling2, [NUMBER, FEW], call="{}(a, b, exact=True)")),
        exactly(
            Routine(
                "perm", permutations, [NUMBER, FEW], call="{}(x, y, exact=True)", is_scalar=True
            )
        ),
        exactly(
            Routine(
                "comb",
                combinations,
                [NUMBER, FEW],
                call="{}(x, y, exact=True, repetition=repetition)",
                may_take={"repetition": (True,)},
                is_scalar=True,
            )
        ),
        dtypes=WHOLE,
    ),
    routines(
        "extended_factorial",
        *(
            replace(each, in_float64=True)
            for each in factorials(extended, or_complex(Span(-20, 100)), "extend='complex'")
        ),
    ),
    lists(
        "bernoulli_and_euler",
        numbers("bernoulli", arb.bernoulli, "jax.scipy.special"),
        numbers("euler", fmpz.euler_number),
    ),
]
