"""A finding to and from the bytes of its entry."""

import json
import math
from collections import Counter
from dataclasses import asdict
from typing import Any

import msgspec

from difffuzz.backends.dialects import dialect_of
from difffuzz.corpus import operands, schema
from difffuzz.corpus.schema import FORMAT
from difffuzz.judge.structure import SYMPTOMS as STRUCTURE_SYMPTOMS
from difffuzz.judge.trial import Trial
from difffuzz.model import numerals
from difffuzz.model.case import Case
from difffuzz.model.dtypes import DTYPES, Shape
from difffuzz.model.finding import Finding, Heading
from difffuzz.model.outcome import CRASHES
from difffuzz.model.sparse import LAYOUTS
from difffuzz.model.verdict import Fault, Key
from difffuzz.ops import CATALOGUE

_LINE_WIDTH = 100
_SHARED_FIELDS = (
    *("summary", "status", "upstream", "same_as", "truth", "answers", "needs", "dtypes"),
    *("extents", "modes", "needs_vectors", "hits", "tries", "seen", "fixed_in"),
)


def encode(finding: Finding) -> bytes:
    fault, case = finding.fault, finding.case
    entry = schema.Entry(
        format=FORMAT,
        id=finding.id,
        severity=fault.severity,
        key=msgspec.convert(asdict(fault.key) | {"traits": sorted(fault.key.traits)}, schema.Key),
        case=schema.Case(
            [operands.encode(each) for each in case.operands],
            dict(case.options),
            tuple(map(operands.encode_derivative, case.derivatives)),
            case.target,
        ),
        fault=schema.Fault(*(getattr(fault, name) for name in schema.Fault.__struct_fields__)),
        **{name: getattr(finding, name) for name in _SHARED_FIELDS},
    )
    return f"{_pretty(msgspec.to_builtins(entry) | dict(finding.extra))}\n".encode()


def heading(data: bytes) -> Heading:
    """As `decode`, without the work of building the case and checking it."""
    entry, key = _entry(_parse(data))
    said = entry.summary, entry.fault.got, entry.same_as
    return Heading(entry.id, key, entry.severity, entry.status, *said)


def decode(data: bytes) -> Finding:
    """Raises ValueError, in one line that names the cause."""
    fields = _parse(data)
    entry, key = _entry(fields)
    op = CATALOGUE[key.op]
    api = op.api(key.api)
    case = Case(
        op.name,
        tuple(map(operands.decode, entry.case.operands)),
        entry.case.options,
        tuple(map(operands.decode_derivative, entry.case.derivatives)),
        entry.case.target,
    )
    shape = Trial(op, case).shape
    if key.order != case.order or key.check == ("value" if case.order else "gradient"):
        raise ValueError("its key and its case disagree on the derivative")
    is_expressible = api.spells(case) and dialect_of(api.library, key.variant).expresses(case)
    if key.library != api.library or not is_expressible:
        raise ValueError(f"its case is not one for {api.name}")
    fault = Fault(key, entry.severity, **msgspec.structs.asdict(entry.fault))
    _check_fault(fault, case, shape)
    return Finding(
        fault,
        case,
        **{name: getattr(entry, name) for name in _SHARED_FIELDS},
        extra={name: x for name, x in fields.items() if name not in entry.__struct_fields__},
    )


def _entry(fields: dict[str, Any]) -> tuple[schema.Entry, Key]:
    entry = msgspec.convert(fields, schema.Entry)
    key = msgspec.convert(entry.key, Key, from_attributes=True)
    if key.op not in CATALOGUE:
        raise ValueError(f"this difffuzz has no op called {key.op[:40]!r}; a newer one may")
    if key.id != entry.id:
        raise ValueError(f"its id is {entry.id[:60]!r}, but its key makes the id {key.id}")
    if entry.hits > entry.tries:
        raise ValueError("`hits` is more than `tries`")
    return entry, key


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
    if fields["format"] != FORMAT:
        raise ValueError(f"there is no format {fields['format']}")
    return fields


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"it gives {name[:40]!r} twice")
    return fields


def _check_fault(fault: Fault, case: Case, shape: Shape) -> None:
    """Snippets are built from these fields, so each must be a number or a name that we know."""
    symptom = fault.key.symptom
    is_sound = fault.result_layout in (None, *LAYOUTS) and math.isfinite(fault.allowed)
    match fault.key.check:
        case "value" | "gradient":
            at = fault.at
            is_sound &= at is not None and len(at) == len(shape) and all(map(int.__lt__, at, shape))
            is_sound &= fault.result_dtype in DTYPES
            if is_sound:
                numerals.read(fault.got, str(fault.result_dtype))
                numerals.read(fault.want, str(fault.result_dtype))
        case "dtype":
            is_sound &= fault.want in DTYPES
        case "structure":
            is_sound &= symptom in STRUCTURE_SYMPTOMS and fault.result_layout is not None
        case "mutation":
            is_sound &= fault.operand in range(len(case.operands))
        case "crash":
            is_sound &= symptom in CRASHES
    if not is_sound or (fault.at is not None and not fault.key.is_numeric):
        raise ValueError(f"its `fault` does not describe a {fault.key.check} fault of its case")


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
