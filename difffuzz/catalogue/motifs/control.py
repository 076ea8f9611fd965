"""Motifs of control flow, each around one op."""

from dataclasses import replace

from difffuzz.catalogue.motifs import groups
from difffuzz.catalogue.motifs.values import one_of
from difffuzz.programs.builder import Builder
from difffuzz.programs.motif import Motif

# A branch and a loop's body have to give the shape that they are given.
_BODIES = groups.ARITHMETIC * 2 + groups.ACTIVATIONS + groups.REORDERINGS + groups.SCATTERS


def branch(b: Builder) -> str:
    array = b.live()
    condition = b.fresh((), "bool") if b.flip() else b.call("gt", b.call("sum", array), b.number())
    body = b.drawn(one_of(b, (*_BODIES, "dynamic_update_slice")), array)
    return b.add(replace(body, form="cond", condition=condition))


def loop(b: Builder) -> str:
    return b.apply(one_of(b, (*_BODIES, "dynamic_update_slice")), b.live(), "loop")


def scan(b: Builder) -> str:
    rows = b.live(lambda x: bool(x.shape))
    carry = b.like(b.value(rows).shape[1:], b.value(rows).dtype)
    return b.call(one_of(b, (*groups.ARITHMETIC, "logaddexp")), carry, rows, form="scan")


MOTIFS = [
    Motif(branch, 3, "cond", themes={"loops": 6}),
    Motif(loop, 3, "loop", themes={"loops": 6}),
    Motif(scan, 3, "scan", themes={"loops": 6}),
]
