"""The lines of a snippet that tell a faulty library from a sound one."""

import cmath
from math import prod

import numpy as np

from difffuzz.backends.dialects.base import Dialect
from difffuzz.backends.literals import nested_text, number_text
from difffuzz.backends.program import Program
from difffuzz.campaign.describe import MOST_SHOWN
from difffuzz.exact.number import AnyOf, Number, Pole, Undecided
from difffuzz.judge import special_values, structure
from difffuzz.judge.trial import Trial
from difffuzz.model import numerals
from difffuzz.model.case import OPERAND_NAMES, SCALAR_DTYPES
from difffuzz.model.dtypes import Array, PyNumber, Shape, cast, is_inexact, kind, numpy_dtype
from difffuzz.model.finding import Finding
from difffuzz.model.sparse import BY_COLUMN, Sparse
from difffuzz.model.verdict import ZERO_SIGN
from difffuzz.ops import CATALOGUE
from difffuzz.ops.op import Accuracy

_MESSAGE = 'f"got {got}, expected {want}"'
_IN_ORDER = "indices == sorted(indices)"
_DISTINCT = "all(indices.count(index) == 1 for index in indices)"
_ROUNDED = (Accuracy.FUNCTION, Accuracy.STEPS, Accuracy.NORMWISE)
_SMALL = range(-127, 128)  # every dtype's arithmetic is exact on these


def checked_call(finding: Finding, dialect: Dialect, program: Program) -> list[str]:
    fault = finding.fault
    trial = Trial(CATALOGUE[fault.key.op], finding.case)
    called = [*program.preparation, *program.call, ""]
    match fault.key.check:
        case "value" | "gradient":
            return called + _value(finding, dialect, trial)
        case "shape":
            return called + _equal("tuple(result.shape)", str(trial.shape))
        case "dtype":
            return called + _equal("result.dtype", dialect.dtype(fault.want))
        case "structure":
            return called + _structure(finding, dialect, trial)
        case "mutation":
            return _unchanged(finding, dialect, program)
        case "crash" if fault.key.symptom in ("internal assertion", "compiler error"):
            return _no_internal_error(finding, dialect, program)
        case "crash":
            return called[:-1]


def _equal(got: str, want: str) -> list[str]:
    return [f"got = {got}", f"want = {want}", f"assert got == want, {_MESSAGE}"]


def _value(finding: Finding, dialect: Dialect, trial: Trial) -> list[str]:
    fault, dtype = finding.fault, str(finding.fault.result_dtype)
    dense = dialect.to_dense("result") if fault.result_layout else "result"
    if fault.key.symptom != ZERO_SIGN and (whole := _exact_result(trial, dtype)) is not None:
        return _equal(f"{dense}.tolist()", nested_text(whole))

    element = f"{dense}[{', '.join(map(str, fault.at))}]" if fault.at else dense
    want = numerals.read(fault.want, dtype)
    if isinstance(truth := _truth(trial, fault.at or (), want.item()), AnyOf):
        choices = f"want = {list(truth.choices)}  # any of these"
        return [f"got = {element}.item()", choices, f"assert got in want, {_MESSAGE}"]
    if fault.key.symptom == ZERO_SIGN:
        return _equal(f"str({element}.item())", f'"{want.item()}"')
    if not cmath.isfinite(want.item()):
        test = _special_test(want.item(), truth)
        expected = numerals.shown(want, dtype)
        return [f"got = {element}.item()", f'assert {test}, f"got {{got}}, expected {expected}"']
    if not fault.allowed:
        # In full: the short text of a float32 is another number as a Python float.
        wide = SCALAR_DTYPES[kind(dtype)] if is_inexact(dtype) else dtype
        return _equal(f"{element}.item()", number_text(cast(want, wide), wide))
    # Python's `abs` of a complex NaN can raise, if the call has left C's `errno` set.
    is_a_number = "got == got and " if kind(dtype) == "complex" and "nan" in fault.got else ""
    return [
        f"got = {element}.item()",
        f"want = {number_text(want, dtype)}",
        f"assert {is_a_number}abs(got - want) <= {fault.allowed!r}, {_MESSAGE}",
    ]


def _truth(trial: Trial, at: Shape, recorded: PyNumber) -> Number:
    try:
        return trial.element(at).truth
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


def _exact_result(trial: Trial, dtype: str) -> Array | None:
    """The whole result, if it is small and no sound library would have to round on the way."""
    is_rounded = trial.accuracy in _ROUNDED or trial.case.derivatives
    if prod(trial.shape) > MOST_SHOWN or is_rounded:
        return None
    if any(isinstance(_truth(trial, at, 0), AnyOf) for at in np.ndindex(*trial.shape)):
        return None
    numbers = [trial.truth(at, "complex128") for at in np.ndindex(*trial.shape)]
    numbers += [x for operand in trial.case.operands for x in operand.motif.tolist()]
    if not all(x is not None and x.real in _SMALL and x.imag in _SMALL for x in numbers):
        return None
    rounded = [trial.truth(at, dtype) for at in np.ndindex(*trial.shape)]
    return np.array(rounded, numpy_dtype(dtype)).reshape(trial.shape)


def _no_internal_error(finding: Finding, dialect: Dialect, program: Program) -> list[str]:
    fault, markers = finding.fault, dialect.internal_markers
    if fault.key.symptom == "compiler error":
        test = f"type(error).__name__ not in {dialect.compiler_errors}"
    elif markers and not fault.got.startswith("AssertionError"):
        marker = next((each for each in markers if each in fault.got), markers[0])
        test = f'"{marker}" not in str(error)'
    else:
        test = "not isinstance(error, AssertionError)"
    return [
        *program.preparation,
        "try:",
        *(f"    {line}" for line in program.call),
        "except Exception as error:  # a clear refusal would be fine",
        f"    assert {test}, repr(error)",
    ]


def _unchanged(finding: Finding, dialect: Dialect, program: Program) -> list[str]:
    place = finding.fault.operand or 0
    name = OPERAND_NAMES[place]
    dense = dialect.to_dense(name) if isinstance(finding.case.operands[place], Sparse) else name
    return [
        *program.preparation,
        f"before = str({dense}.tolist())",
        *program.call,
        "",
        f"after = str({dense}.tolist())",
        f'assert after == before, f"{name} changed from {{before}} to {{after}}"',
    ]


def _structure(finding: Finding, dialect: Dialect, trial: Trial) -> list[str]:
    key, layout = finding.fault.key, str(finding.fault.result_layout)
    parts = dialect.parts(layout)
    if key.symptom in (structure.INCONSISTENT, structure.OUT_OF_RANGE):
        return [
            "try:",
            f"    {dialect.validation(layout)}",
            "except Exception as error:",
            '    raise AssertionError(f"the result is malformed: {error}") from None',
        ]
    is_order = key.symptom == structure.UNSORTED
    claim = parts.claims_sorted if is_order else parts.claims_unique
    test = _IN_ORDER if is_order else _DISTINCT
    if claim and not trial.op.api(key.api).coalesces:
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
    if len(trial.shape) <= 2:
        return [f"starts, stored = {parts.starts}.tolist(), {parts.indices}.tolist()", *loop]
    return [
        f"batches = {parts.starts}.reshape(-1, {parts.starts}.shape[-1]).tolist()",
        f"for starts, stored in zip(batches, {parts.indices}.reshape(len(batches), -1).tolist()):",
        *(f"    {each}" for each in loop),
    ]
