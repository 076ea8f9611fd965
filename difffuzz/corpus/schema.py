"""An entry, field by field. docs/corpus.md describes it for people.

Format 2 is format 1 and one more top-level key, since every other such key belongs to the user.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from difffuzz.model.case import MAX_ITERATIONS
from difffuzz.model.derivative import MAX_ORDER, Mode
from difffuzz.model.finding import (
    Answer,
    Decision,
    Environment,
    FailingRange,
    NewestRelease,
    Status,
)
from difffuzz.model.program import MAX_CALLS, MAX_INPUTS, MAX_STEPS, Operator, StepForm
from difffuzz.model.source import Source
from difffuzz.model.verdict import Check, OracleKind, Severity
from difffuzz.model.views import Context, OutputMode, View
from difffuzz.ops.op import MAX_ELEMENTS

FORMAT = 2
RESERVED_KEY = "difffuzz"

Count = Annotated[int, Meta(ge=0, le=MAX_ELEMENTS)]
Small = Annotated[int, Meta(ge=-MAX_ELEMENTS, le=MAX_ELEMENTS)]
Sides = Annotated[tuple[Count, ...], Meta(max_length=16)]
Options = dict[str, bool | Small | float | str | tuple[Small, ...]]
Name = Annotated[
    str, Meta(pattern=r"\A[xy][0-9]{1,4}\Z")
]  # of a variable; scripts hold it as it is
Names = Annotated[tuple[Name, ...], Meta(max_length=MAX_STEPS)]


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
    operands: Annotated[list[Operand], Meta(max_length=MAX_INPUTS)]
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
    shared_with: Count | None = None
    result_dtype: str | None = None
    result_layout: str | None = None


class Alias(Struct, forbid_unknown_fields=True):
    operand: Count
    base: Count
    how: Literal["same", "transposed"]


class Input(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Its value in the program's first call is the case's operand in the same place."""

    name: Name
    later: Annotated[tuple[Operand, ...], Meta(max_length=MAX_CALLS - 1)] = ()
    is_constant: bool = False
    size_of: tuple[Name, Count] | None = None
    needs_gradient: bool = False
    formula: tuple[Name, Operator, int | float] | None = None
    is_updated: bool = False


class Step(Struct, omit_defaults=True, forbid_unknown_fields=True):
    result: Name
    op: str
    api: str
    arguments: Names
    options: Options = field(default_factory=dict)
    array_options: tuple[str, ...] = ()
    form: StepForm = "call"
    condition: Name | None = None
    passed_options: dict[str, Name] = field(default_factory=dict)
    by_caller: bool = False


class Program(Struct, omit_defaults=True, forbid_unknown_fields=True):
    inputs: tuple[Input, ...]
    steps: Annotated[tuple[Step, ...], Meta(min_length=1, max_length=MAX_STEPS)]
    outputs: Names
    is_dynamic: bool = False


class CaseExtension(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A field that this release does not know would change the call, so it is refused."""

    array_options: tuple[str, ...] = ()
    aliases: tuple[Alias, ...] = ()
    iterations: Annotated[int, Meta(ge=1, le=MAX_ITERATIONS)] = 1
    program: Program | None = None
    context: Context = "plain"
    cotangent_view: Literal["contiguous", "transposed", "sliced"] = "contiguous"


class Extension(Struct, omit_defaults=True):
    """What format 2 adds. A field that this release does not know is kept as it is."""

    oracle: OracleKind
    oracle_name: Annotated[str, Meta(max_length=200)] = ""
    layer: Annotated[str, Meta(max_length=40)] = ""
    case: CaseExtension | None = None
    passes_in: tuple[Environment, ...] = ()
    newest: NewestRelease | None = None
    decision: Decision | None = None
    source: Source | None = None
    plugin: Annotated[str, Meta(max_length=200)] = ""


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
