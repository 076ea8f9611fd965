"""The lines of a snippet that tell a faulty library from a sound one."""

import cmath
from math import prod

import numpy as np

from difffuzz.backends.dialect import Dialect
from difffuzz.backends.literals import nested_text, number_text
from difffuzz.backends.script import Script, render
from difffuzz.exact.number import AnyOf, Number, Pole, Undecided
from difffuzz.investigate.answers import MAX_SHOWN
from difffuzz.judge import sparse_structure, special_values
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model import numerals
from difffuzz.model.case import SCALAR_DTYPES, operand_names
from difffuzz.model.dtypes import Array, PyNumber, Shape, cast, is_inexact, kind, numpy_dtype
from difffuzz.model.finding import Finding
from difffuzz.model.sparse import BY_COLUMN, Sparse
from difffuzz.model.verdict import ZERO_SIGN, Mismatch
from difffuzz.ops.op import Accuracy
from difffuzz.registry import REGISTRY

_MESSAGE = 'f"got {got}, expected {want}"'
_IN_ORDER = "indices == sorted(indices)"
_DISTINCT = "all(indices.count(index) == 1 for index in indices)"
_ROUNDED = (Accuracy.FUNCTION, Accuracy.STEPS, Accuracy.NORMWISE)
_SMALL = range(-127, 128)  # every dtype's arithmetic is exact on these


def checked_call(finding: Finding, dialect: Dialect, script: Script) -> list[str]:
    mismatch = finding.mismatch
    judge = CaseJudge(REGISTRY.ops[mismatch.key.op], finding.case)
    called = [*script.preparation, *script.call, ""]
    match mismatch.key.check:
        case "value" | "gradient" if mismatch.oracle != "exact":
            if other := _other_way(finding, dialect, judge):
                return _same_both_ways(finding, dialect, script, other)
            oracle = judge.oracle_of(mismatch)  # its own name, since an entry's could be any text
            source = [f"# The expected value is what {oracle.name} gave."] if oracle else []
            return (
                called
                + source
                + _value(finding, dialect, CaseJudge(judge.op, judge.case, oracles=()))
            )
        case "value" | "gradient":
            return called + _value(finding, dialect, judge)
        case "shape":
            return called + _equal("tuple(result.shape)", str(judge.shape))
        case "dtype":
            return called + _equal("result.dtype", dialect.dtype(mismatch.want))
        case "structure":
            return called + _structure(finding, dialect, judge)
        case "mutation":
            return _unchanged(finding, dialect, script)
        case "crash" if mismatch.key.symptom in ("internal assertion", "compiler error"):
            return _no_internal_error(finding, dialect, script)
        case _:
            return called[:-1]


def _equal(got: str, want: str) -> list[str]:
    return [f"got = {got}", f"want = {want}", f"assert got == want, {_MESSAGE}"]


def _other_way(finding: Finding, dialect: Dialect, judge: CaseJudge) -> Script | None:
    """Of a relation. Either way may be the wrong one, so its snippet has to run both."""
    mismatch, case = finding.mismatch, finding.case.as_plain_call
    oracle = judge.oracle_of(mismatch)
    way = oracle.other_way(judge.op.api(mismatch.key.api), case) if oracle else None
    return render(dialect, way, case, spelled_out=True) if way else None


def _same_both_ways(finding: Finding, dialect: Dialect, script: Script, other: Script) -> list[str]:
    element, allowed = _element(finding.mismatch, dialect), finding.mismatch.allowed
    test = f"got == want or abs(got - want) <= {allowed!r}" if allowed else "got == want"
    if "nan" in (finding.mismatch.got, finding.mismatch.want):
        test += " or (got != got and want != want)"
    return [
        *script.setup,
        *other.definition,
        *other.call,
        f"want = {element}.item()",
        "",
        *script.definition,
        *script.call,
        f"got = {element}.item()",
        f"assert {test}, {_MESSAGE}",
    ]


def _dense_result(mismatch: Mismatch, dialect: Dialect) -> str:
    return dialect.to_dense("result") if mismatch.result_layout else "result"


def _element(mismatch: Mismatch, dialect: Dialect) -> str:
    index = f"[{', '.join(map(str, mismatch.at))}]" if mismatch.at else ""
    return _dense_result(mismatch, dialect) + index


def _value(finding: Finding, dialect: Dialect, judge: CaseJudge) -> list[str]:
    mismatch, dtype = finding.mismatch, str(finding.mismatch.result_dtype)
    if mismatch.key.symptom != ZERO_SIGN and (whole := _exact_result(judge, dtype)) is not None:
        return _equal(f"{_dense_result(mismatch, dialect)}.tolist()", nested_text(whole))

    element = _element(mismatch, dialect)
    want = numerals.read(mismatch.want, dtype)
    if isinstance(truth := _truth(judge, mismatch.at or (), want.item()), AnyOf):
        choices = f"want = {list(truth.choices)}  # any of these"
        return [f"got = {element}.item()", choices, f"assert got in want, {_MESSAGE}"]
    if mismatch.key.symptom == ZERO_SIGN:
        return _equal(f"str({element}.item())", f'"{want.item()}"')
    if not cmath.isfinite(want.item()):
        test = _special_test(want.item(), truth)
        expected = numerals.shown(want, dtype)
        return [f"got = {element}.item()", f'assert {test}, f"got {{got}}, expected {expected}"']
    if not mismatch.allowed:
        # In full: the short text of a float32 is another number as a Python float.
        wide = SCALAR_DTYPES[kind(dtype)] if is_inexact(dtype) else dtype
        return _equal(f"{element}.item()", number_text(cast(want, wide), wide))
    # Python's `abs` of a complex NaN can raise, if the call has left C's `errno` set.
    is_a_number = "got == got and " if kind(dtype) == "complex" and "nan" in mismatch.got else ""
    return [
        f"got = {element}.item()",
        f"want = {number_text(want, dtype)}",
        f"assert {is_a_number}abs(got - want) <= {mismatch.allowed!r}, {_MESSAGE}",
    ]


def _truth(judge: CaseJudge, at: Shape, recorded: PyNumber) -> Number:
    try:
        return judge.expected.truth(at)
    except Undecided:
        return Number.of(recorded)


def _special_test(want: PyNumber, truth: Number) -> str:
    """As judge/special_values.py has it."""
    if isinstance(truth, Pole):
        return "not abs(got) < inf"
    if special_values.has_free_parts(want, truth) and cmath.isinf(want):
        return "inf in (abs(got.real), abs(got.imag))"
    if cmath.isnan(want):
        return "got != got"
    if not isinstance(want, complex):
        return f"got == {want}"
    within = special_values.FINITE_PART_TOLERANCE
    return " and ".join(
        f"got.{name} == {part}"
        if part == 0 or cmath.isinf(part)
        else f"abs(got.{name} / {part} - 1) <= {within}"
        for name, part in (("real", want.real), ("imag", want.imag))
    )


def _exact_result(judge: CaseJudge, dtype: str) -> Array | None:
    """The whole result, if it is small and no sound library would have to round on the way."""
    is_rounded = judge.accuracy in _ROUNDED or judge.case.derivatives
    if prod(judge.shape) > MAX_SHOWN or is_rounded:
        return None
    if any(isinstance(_truth(judge, at, 0), AnyOf) for at in np.ndindex(*judge.shape)):
        return None
    numbers = [judge.truth(at, "complex128") for at in np.ndindex(*judge.shape)]
    numbers += [x for operand in judge.case.operands for x in operand.repeating_unit.tolist()]
    if not all(x is not None and x.real in _SMALL and x.imag in _SMALL for x in numbers):
        return None
    rounded = [judge.truth(at, dtype) for at in np.ndindex(*judge.shape)]
    return np.array(rounded, numpy_dtype(dtype)).reshape(judge.shape)


def _no_internal_error(finding: Finding, dialect: Dialect, script: Script) -> list[str]:
    mismatch, markers = finding.mismatch, dialect.internal_markers
    if mismatch.key.symptom == "compiler error":
        test = f"type(error).__name__ not in {dialect.compiler_errors}"
    elif markers and not mismatch.got.startswith("AssertionError"):
        marker = next((each for each in markers if each in mismatch.got), markers[0])
        test = f'"{marker}" not in str(error)'
    else:
        test = "not isinstance(error, AssertionError)"
    return [
        *script.preparation,
        "try:",
        *(f"    {line}" for line in script.call),
        "except Exception as error:  # a clear refusal would be fine",
        f"    assert {test}, repr(error)",
    ]


def _unchanged(finding: Finding, dialect: Dialect, script: Script) -> list[str]:
    place = finding.mismatch.operand or 0
    name = operand_names(finding.case)[place]
    dense = dialect.to_dense(name) if isinstance(finding.case.operands[place], Sparse) else name
    return [
        *script.preparation,
        f"before = str({dense}.tolist())",
        *script.call,
        "",
        f"after = str({dense}.tolist())",
        f'assert after == before, f"{name} changed from {{before}} to {{after}}"',
    ]


def _structure(finding: Finding, dialect: Dialect, judge: CaseJudge) -> list[str]:
    key, layout = finding.mismatch.key, str(finding.mismatch.result_layout)
    parts = dialect.parts(layout)
    if key.symptom in (sparse_structure.INCONSISTENT, sparse_structure.OUT_OF_RANGE):
        return [
            "try:",
            f"    {dialect.validation(layout)}",
            "except Exception as error:",
            '    raise AssertionError(f"the result is malformed: {error}") from None',
        ]
    is_order = key.symptom == sparse_structure.UNSORTED
    claim = parts.claims_sorted if is_order else parts.claims_unique
    test = _IN_ORDER if is_order else _DISTINCT
    if claim and not judge.op.api(key.api).coalesces:
        test = f"not {claim} or {test}"
    assertion = f'assert {test}, f"{key.symptom}: {{indices}}"'
    if layout == "coo":
        return [f"indices = {parts.indices}.tolist()", assertion]
    line = "column" if layout in BY_COLUMN else "row"
    loop = [
        "for start, end in zip(starts, starts[1:]):",
        f"    indices = stored[start:end]  # of one {line}",
        f"    {assertion}",
    ]
    if len(judge.shape) <= 2:
        return [f"starts, stored = {parts.starts}.tolist(), {parts.indices}.tolist()", *loop]
    return [
        f"batches = {parts.starts}.reshape(-1, {parts.starts}.shape[-1]).tolist()",
        f"for starts, stored in zip(batches, {parts.indices}.reshape(len(batches), -1).tolist()):",
        *(f"    {each}" for each in loop),
    ]
