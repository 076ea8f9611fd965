"""Format 1 of an entry, field by field. docs/corpus.md describes it for people."""

from typing import Annotated

from msgspec import Meta, Struct

from difffuzz.model.case import OPERAND_NAMES
from difffuzz.model.derivative import MOST_ORDER, Mode
from difffuzz.model.finding import Answer, Environment, Extent, Status
from difffuzz.model.verdict import Check, Severity
from difffuzz.model.views import Target, View
from difffuzz.ops.op import MOST_ELEMENTS

FORMAT = 1

Count = Annotated[int, Meta(ge=0, le=MOST_ELEMENTS)]
Small = Annotated[int, Meta(ge=-MOST_ELEMENTS, le=MOST_ELEMENTS)]
Sides = Annotated[tuple[Count, ...], Meta(max_length=16)]


class Operand(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    layout: str  # "dense", "scalar", "index", or a sparse layout
    dtype: str
    shape: Sides
    view: View = "contiguous"
    block: Sides = ()
    sparse_axes: Annotated[int, Meta(ge=0, le=16)] | None = None
    coords: list[Sides] | None = None
    uncoalesced: bool = False
    values: list[str]  # text, so that no tool that rewrites JSON can round them
    repeat: bool = False  # the values repeat until the array is full


class Derivative(Struct, forbid_unknown_fields=True):
    mode: Mode
    wrt: Count
    direction: Annotated[list[str], Meta(min_length=1, max_length=4096)]


class Case(Struct, omit_defaults=True, forbid_unknown_fields=True):
    operands: Annotated[list[Operand], Meta(max_length=len(OPERAND_NAMES))]
    options: dict[str, bool | Small | float | str | tuple[Small, ...]]
    derivatives: tuple[Derivative, ...] = ()
    target: Target = "new"


class Key(Struct, forbid_unknown_fields=True):
    library: str
    op: str
    api: str
    check: Check
    order: Annotated[int, Meta(ge=0, le=MOST_ORDER)]
    symptom: str
    traits: list[str]


class Fault(Struct, omit_defaults=True, forbid_unknown_fields=True):
    got: str
    want: str
    at: Sides | None = None
    allowed: Annotated[float, Meta(ge=0)] = 0.0
    operand: Count | None = None
    result_dtype: str | None = None
    result_layout: str | None = None


class Entry(Struct, kw_only=True):
    format: int
    id: str
    summary: str
    status: Status
    severity: Severity
    upstream: str | None = None
    same_as: str | None = None
    key: Key
    case: Case
    fault: Fault
    truth: str
    answers: Annotated[tuple[Answer, ...], Meta(min_length=1)]
    needs: tuple[str, ...]
    dtypes: tuple[str, ...]
    extents: tuple[Extent, ...] = ()
    modes: tuple[str, ...] = ()
    needs_vectors: bool
    hits: Annotated[int, Meta(ge=1, le=10**6)]
    tries: Annotated[int, Meta(ge=1, le=10**6)]
    seen: Annotated[tuple[Environment, ...], Meta(min_length=1)]
    fixed_in: Environment | None = None
