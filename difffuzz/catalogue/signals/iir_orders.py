"""The lowest order of a recursive filter that meets a specification."""

from math import ceil
from typing import Any

import numpy as np

from difffuzz.catalogue.signals.declare import defined, in_single, passing, where
from difffuzz.catalogue.signals.iir_design import (
    BANDS,
    log_nome,
    ripple_factor,
    rising_edges,
    warped,
)
from difffuzz.catalogue.signals.samples import real
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array
from difffuzz.ops.gathers import need

ORDERS = {"butter": "buttord", "cheby1": "cheb1ord", "cheby2": "cheb2ord", "ellip": "ellipord"}
LOSSES = {"gpass": (1.0, 3.0, 0.25), "gstop": (20.0, 30.0, 45.0)}


def real_order(ftype: str, selectivity: float, gpass: float, gstop: float) -> float:
    """`selectivity` is where the stopband of the low-pass prototype starts."""
    need(selectivity > 1.01 and 0.01 <= gpass < 10 < gstop <= 100, "no filter can do that")
    contrast = ripple_factor(gstop) / ripple_factor(gpass)
    if ftype == "ellip":
        return log_nome(1 / contrast) / log_nome(1 / selectivity)
    growth = np.log if ftype == "butter" else np.arccosh
    return float(growth(contrast) / growth(selectivity))


def widths(inner: Array, outer: Array) -> Array:
    """How far out each of the outer edges lies, in the prototype of the inner band."""
    return np.asarray(np.abs(outer**2 - inner.prod()) / (outer * (inner[1] - inner[0])))


def lowest_order(
    passed: Array,
    stopped: Array,
    *,
    ftype: str,
    gpass: float,
    gstop: float,
    analog: bool = False,
    fs: float | None = None,
) -> list[int]:
    """With it come two promises: that the filter passes enough, and that it stops enough."""
    need(passed.shape == stopped.shape and passed.shape in ((), (2,)), "the edges do not fit")
    inner, outer = sorted((warped(x, analog, fs) for x in (passed, stopped)), key=lambda x: -x[0])
    if passed.ndim:
        need(outer[0] < inner[0] < inner[1] < outer[1], "the bands overlap")
    selectivity = widths(inner, outer).min() if passed.ndim else inner[0] / outer[0]
    order = real_order(ftype, selectivity, gpass, gstop)
    need(order < 10 and abs(order - round(order)) > 0.01, "it is too high, or a close call")
    return [ceil(order), True, True]


def specification(d: Drawing) -> Drawn:
    edges, options = rising_edges(d, 4)
    places: Any = dict(
        zip(BANDS, [(0, 2), (3, 1), ([1, 2], [0, 3]), ([0, 3], [1, 2])], strict=True)
    )
    return [real(d, edges[x]) for x in places[d.pick(*BANDS)]], options


def band_stop_order(
    moved: Array, passed: Array, stopped: Array, *, end: int, kind: str, gpass: float, gstop: float
) -> float:
    need(moved.ndim == 0 and passed.shape == stopped.shape == (2,), "the edges do not fit")
    passed[end] = moved
    need(0 < passed[0] < stopped[0] < stopped[1] < passed[1], "the bands overlap")
    return real_order(kind, 1 / widths(passed, stopped).max(), gpass, gstop)


def edges_and_a_move(d: Drawing) -> Drawn:
    edges, end = np.cumsum(d.rng().uniform(0.5, 2, 6)), d.integer(0, 1)
    return [real(d, x) for x in (edges[1 + 3 * end], edges[[0, 5]], edges[2:4])], {"end": end}


def promises(design: str) -> str:
    """Of the filter that `design` leaves in `zpk`."""
    response = (
        "scipy.signal.freqs_zpk(*zpk, edges) if analog else "
        "scipy.signal.freqz_zpk(*zpk, edges, fs=fs or 2)"
    )
    return (
        f"{design}; edges = ns.append(a, b); "
        f"loss = -20 * ns.log10(abs(({response})[1])).reshape(2, -1); "
        "ns.array([order, loss[0].max() < gpass + 0.01, loss[1].min() > gstop - 0.01])"
    )


_SPECIFIED = f"a, b, gpass, gstop, {passing('analog fs')}"
_BAND = (
    "('bandstop' if a[0] < b[0] else 'bandpass') if rank else 'lowpass' if a < b else 'highpass'"
)

OPS = [
    defined(
        "lowest_order",
        lowest_order,
        specification,
        *(
            where(
                promises(
                    f"order, natural = scipy.signal.{name}({_SPECIFIED}); "
                    f"zpk = scipy.signal.iirfilter(order, natural, gpass, gstop, {_BAND}, "
                    f"{passing('analog fs ftype')}, output='zpk')"
                ),
                ftype=ftype,
            )
            for ftype, name in ORDERS.items()
        ),
        promises(
            f"zpk = scipy.signal.iirdesign({_SPECIFIED}, output='zpk', "
            "ftype=omitted if ftype == 'ellip' else ftype); order = len(zpk[1]) // a.size"
        ),
        choices={"ftype": tuple(ORDERS), **LOSSES},
    ),
    defined(
        "band_stop_order",
        band_stop_order,
        edges_and_a_move,
        in_single("scipy.signal.band_stop_obj(a, end, b, c, gpass, gstop, kind)"),
        choices={"end": (0, 1), "kind": ("butter", "cheby", "ellip"), **LOSSES},
    ),
]
