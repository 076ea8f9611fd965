"""A finding to and from the bytes of its entry."""

import json
import math
from collections import Counter
from dataclasses import asdict
from typing import Any

import msgspec

from difffuzz.backends.dialects import dialect_of
from difffuzz.backends.program_script import ProgramWriter
from difffuzz.corpus import schema
from difffuzz.corpus.case_codec import decode_case, encode_case
from difffuzz.corpus.schema import FORMAT, RESERVED_KEY
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.caveats import with_any_caveat
from difffuzz.judge.sparse_structure import SYMPTOMS as STRUCTURE_SYMPTOMS
from difffuzz.model import numerals
from difffuzz.model.case import Case
from difffuzz.model.dtypes import DTYPES, Shape
from difffuzz.model.errors import BadInput
from difffuzz.model.finding import Finding, Heading
from difffuzz.model.outcome import CRASHES
from difffuzz.model.program import PROGRAM, Program
from difffuzz.model.source import is_dotted_name
from difffuzz.model.sparse import LAYOUTS
from difffuzz.model.verdict import Key, Mismatch
from difffuzz.ops.selection import is_known
from difffuzz.ops.steps import shapes_by_call
from difffuzz.registry import REGISTRY

_LINE_WIDTH = 100
_IMPLIED_BY_FORMAT_1 = schema.Extension("exact")
_SHARED_FIELDS = (
    *("summary", "status", "upstream", "same_as", "truth", "answers", "needs", "dtypes"),
    *("extents", "modes", "needs_vectors", "hits", "tries", "seen", "fixed_in"),
)
_ADDED_FIELDS = ("layer", "passes_in", "newest", "decision", "source", "plugin")  # by format 2


def encode(finding: Finding) -> bytes:
    """An entry that was read in format 1 stays in it, unless it has come to need more."""
    mismatch, (case, case_extension) = finding.mismatch, encode_case(finding.case)
    added = {name: getattr(finding, name) for name in _ADDED_FIELDS}
    extension = schema.Extension(
        mismatch.oracle, mismatch.oracle_name, case=case_extension, **added
    )
    is_format_1 = finding.format == 1 and extension == _IMPLIED_BY_FORMAT_1
    entry = schema.Entry(
        format=1 if is_format_1 else FORMAT,
        id=finding.id,
        severity=mismatch.severity,
        key=msgspec.convert(
            asdict(finding.key) | {"traits": sorted(finding.key.traits)}, schema.Key
        ),
        case=case,
        fault=msgspec.convert(mismatch, schema.Fault, from_attributes=True),
        **{name: getattr(finding, name) for name in _SHARED_FIELDS},
    )
    ours = msgspec.to_builtins(extension) | dict(finding.newer_fields)
    fields = msgspec.to_builtins(entry) | ({} if is_format_1 else {RESERVED_KEY: ours})
    if fields.keys() & finding.extra.keys():
        raise BadInput(f"{finding.id} needs the key `{RESERVED_KEY}`; rename your own of that name")
    return f"{_pretty(fields | dict(finding.extra))}\n".encode()


def heading(data: bytes) -> Heading:
    """As `decode`, without the work of checking the case."""
    entry, extension, key = _entry(_parse(data))
    case = decode_case(key.op, entry.case, extension.case)
    mismatch = with_any_caveat(_mismatch(entry, extension, key), lambda: case)
    facts = entry.summary, entry.status, entry.same_as, entry.extents, extension.decision
    return Heading(mismatch, case, *facts)


def decode(data: bytes) -> Finding:
    """Raises ValueError, in one line that names the cause."""
    fields = _parse(data)
    entry, extension, key = _entry(fields)
    reserved = fields.pop(RESERVED_KEY) if entry.format > 1 else {}
    case, mismatch = (
        decode_case(key.op, entry.case, extension.case),
        _mismatch(entry, extension, key),
    )
    if key.op == PROGRAM:
        _check_program(mismatch, case.program, extension.layer)
    elif is_known(key) or not extension.plugin:
        _check_call(mismatch, case)
    else:
        _check_mismatch(mismatch, case, tuple(place + 1 for place in mismatch.at or ()))
    return Finding(
        with_any_caveat(mismatch, lambda: case),
        case,
        **{name: getattr(entry, name) for name in _SHARED_FIELDS},
        **{name: getattr(extension, name) for name in _ADDED_FIELDS},
        extra={name: x for name, x in fields.items() if name not in entry.__struct_fields__},
        format=entry.format,
        newer_fields={x: y for x, y in reserved.items() if x not in extension.__struct_fields__},
    )


def _check_call(mismatch: Mismatch, case: Case) -> None:
    key = mismatch.key
    op = REGISTRY.ops[key.op]
    api, shape = op.api(key.api), CaseJudge(op, case).shape
    if key.order != case.order or key.check == ("value" if case.order else "gradient"):
        raise ValueError("its key and its case disagree on the derivative")
    is_expressible = api.spells(case) and dialect_of(api.library, key.variant).expresses(case)
    if key.library != api.owner or not is_expressible:
        raise ValueError(f"its case is not one for {api.name}")
    _check_mismatch(mismatch, case, shape)


def _check_program(mismatch: Mismatch, program: Program | None, layer: str) -> None:
    key = mismatch.key
    writer = ProgramWriter(dialect_of(key.library, key.variant))
    if not program or key.api != writer.compiler.api or layer not in writer.compiler.layers:
        raise ValueError(f"it holds no program for a layer of {writer.compiler.api}")
    writer.lines(program)
    subjects, shapes = dict(enumerate(program.subjects)), shapes_by_call(program)[-1]
    named = [mismatch.operand, mismatch.shared_with][: 2 if key.check == "aliasing" else 1]
    if not set(named) <= ({None} if key.check == "crash" else subjects.keys()):
        raise ValueError("its `fault` names an array that its program lacks")
    shape = () if mismatch.operand is None else shapes[subjects[mismatch.operand].name]
    _check_mismatch(mismatch, program.as_case, shape)


def _mismatch(entry: schema.Entry, extension: schema.Extension, key: Key) -> Mismatch:
    fault, name = msgspec.structs.asdict(entry.fault), extension.oracle_name
    return Mismatch(key, entry.severity, **fault, oracle=extension.oracle, oracle_name=name)


def _entry(fields: dict[str, Any]) -> tuple[schema.Entry, schema.Extension, Key]:
    entry, extension = msgspec.convert(fields, schema.Entry), _IMPLIED_BY_FORMAT_1
    if entry.format > 1:
        try:
            extension = msgspec.convert(fields.get(RESERVED_KEY), schema.Extension)
        except msgspec.ValidationError as error:
            raise ValueError(f"in its key `{RESERVED_KEY}`: {error}") from None
    key = msgspec.convert(entry.key, Key, from_attributes=True)
    if extension.source and not is_dotted_name(extension.source.name):
        raise ValueError("its `source` does not name a function")
    if extension.plugin and not (key.op.isidentifier() and key.op.isascii()):
        raise ValueError(f"{key.op[:40]!r} cannot be an op's name")
    if key.op != PROGRAM and key.op not in REGISTRY.ops and not extension.plugin:
        raise ValueError(f"this difffuzz has no op called {key.op[:40]!r}; a newer one may")
    if key.id != entry.id:
        raise ValueError(f"its id is {entry.id[:60]!r}, but its key makes the id {key.id}")
    if entry.hits > entry.tries:
        raise ValueError("`hits` is more than `tries`")
    return entry, extension, key


def _parse(data: bytes) -> dict[str, Any]:
    try:
        # Given bytes, `json` sees to a BOM and to UTF-16 itself.
        fields = json.loads(data, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON (line {error.lineno}: {error.msg})") from None
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(fields, dict) or type(fields.get("format")) is not int:
        raise ValueError("it is not a corpus entry, as it has no format number")
    if fields["format"] > FORMAT:
        raise ValueError(
            f"it is in format {fields['format']}, newer than the {FORMAT} that this difffuzz "
            "reads; upgrade difffuzz"
        )
    if fields["format"] < 1:
        raise ValueError(f"there is no format {fields['format']}")
    return fields


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"it gives {name[:40]!r} twice")
    return fields


def _check_mismatch(mismatch: Mismatch, case: Case, shape: Shape) -> None:
    """Snippets are built from these fields, so each must be a number or a name that we know."""
    symptom = mismatch.key.symptom
    is_sound = mismatch.result_layout in (None, *LAYOUTS) and math.isfinite(mismatch.allowed)
    match mismatch.key.check:
        case "value" | "gradient":
            at = mismatch.at
            is_sound &= at is not None and len(at) == len(shape) and all(map(int.__lt__, at, shape))
            is_sound &= mismatch.result_dtype in DTYPES
            if is_sound:
                numerals.read(mismatch.got, str(mismatch.result_dtype))
                numerals.read(mismatch.want, str(mismatch.result_dtype))
        case "dtype":
            is_sound &= mismatch.want in DTYPES
        case "structure":
            is_sound &= symptom in STRUCTURE_SYMPTOMS and mismatch.result_layout is not None
        case "mutation":
            is_sound &= mismatch.operand in range(len(case.operands))
        case "crash":
            is_sound &= symptom in CRASHES
    is_of_memory = bool(case.program) and mismatch.shared_with is not None
    is_sound &= (mismatch.key.check == "aliasing") == is_of_memory
    if not is_sound or (mismatch.at is not None and not mismatch.key.is_numeric):
        raise ValueError(f"its `fault` does not describe a {mismatch.key.check} fault of its case")


def _pretty(value: Any, indent: str = "", taken: int = 0) -> str:
    """JSON that keeps on one line what fits, and lists of numbers always."""
    flat = json.dumps(value)
    inner = f"{indent}  "
    if len(indent) + taken + len(flat) < _LINE_WIDTH or len(indent) > 8:
        return flat
    if isinstance(value, dict):
        labels = [f"{json.dumps(name)}: " for name in value]
        lines = [
            f"{inner}{label}{_pretty(item, inner, len(label))}"
            for label, item in zip(labels, value.values(), strict=True)
        ]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list | tuple) and len(value) <= 12:
        return "[\n" + ",\n".join(inner + _pretty(item, inner) for item in value) + f"\n{indent}]"
    return flat
