"""An entry, field by field. docs/corpus.md describes it for people.

Format 2 is format 1 and one more top-level key, since every other such key belongs to the user.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from difffuzz.model.case import MAX_ITERATIONS, OPERAND_NAMES
from difffuzz.model.derivative import MAX_ORDER, Mode
from difffuzz.model.finding import Answer, Environment, FailingRange, Status
from difffuzz.model.verdict import Check, OracleKind, Severity
from difffuzz.model.views import Context, OutputMode, View
from difffuzz.ops.op import MAX_ELEMENTS

FORMAT = 2
RESERVED_KEY = "difffuzz"

Count = Annotated[int, Meta(ge=0, le=MAX_ELEMENTS)]
Small = Annotated[int, Meta(ge=-MAX_ELEMENTS, le=MAX_ELEMENTS)]
Sides = Annotated[tuple[Count, ...], Meta(max_length=16)]
Options = dict[str, bool | Small | float | str | tuple[Small, ...]]
Places = Annotated[tuple[Count, ...], Meta(max_length=64)]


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
    options: Options
    derivatives: tuple[Derivative, ...] = ()
    target: OutputMode = "new"


class Key(Struct, forbid_unknown_fields=True):
    library: str
    op: str
    api: str
    check: Check
    order: Annotated[int, Meta(ge=0, le=MAX_ORDER)]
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


class Alias(Struct, forbid_unknown_fields=True):
    operand: Count
    base: Count
    how: Literal["same", "transposed"]


class Step(Struct, omit_defaults=True, forbid_unknown_fields=True):
    op: str
    api: str
    arguments: Places
    options: Options = field(default_factory=dict)
    array_options: tuple[str, ...] = ()
    updates: Places = ()


class Program(Struct, forbid_unknown_fields=True):
    steps: tuple[Step, ...]
    outputs: Places


class CaseExtension(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A field that this release does not know would change the call, so it is refused."""

    array_options: tuple[str, ...] = ()
    aliases: tuple[Alias, ...] = ()
    iterations: Annotated[int, Meta(ge=1, le=MAX_ITERATIONS)] = 1
    program: Program | None = None
    context: Context = "plain"


class Extension(Struct, omit_defaults=True):
    """What format 2 adds. A field that this release does not know is kept as it is."""

    oracle: OracleKind
    oracle_name: Annotated[str, Meta(max_length=200)] = ""
    case: CaseExtension | None = None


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
    extents: tuple[FailingRange, ...] = ()
    modes: tuple[str, ...] = ()
    needs_vectors: bool
    hits: Annotated[int, Meta(ge=1, le=10**6)]
    tries: Annotated[int, Meta(ge=1, le=10**6)]
    seen: Annotated[tuple[Environment, ...], Meta(min_length=1)]
    fixed_in: Environment | None = None
