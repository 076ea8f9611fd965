"""How far off each library is, as one input of an elementwise finding varies."""

import cmath
import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from difffuzz.backends.backend import Backend
from difffuzz.backends.dialects import plain_backends
from difffuzz.backends.pool import Pool
from difffuzz.exact.number import OutOfReach, Undecided
from difffuzz.exact.rounding import round_to
from difffuzz.execute.backend_runner import PATIENCE_SECONDS
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.error import error_in_ulp
from difffuzz.judge.numbers import MAX_STALLS
from difffuzz.model.case import Case, Dense, Scalar, operand_names
from difffuzz.model.dtypes import (
    Array,
    PyNumber,
    cast,
    float_format,
    integer_range,
    is_inexact,
    kind,
)
from difffuzz.model.errors import CannotRun, InvalidCase
from difffuzz.model.finding import Finding
from difffuzz.model.outcome import Returned
from difffuzz.model.verdict import USER
from difffuzz.ops.api import Api
from difffuzz.ops.selection import is_known
from difffuzz.registry import REGISTRY

POINTS = 64
MARGIN = 32  # the sizes reach so many times beyond both 1 and the finding's own input


class Curves(NamedTuple):
    name: str  # of the input that varies
    inputs: list[float]  # all of one sign, by size
    own: float | None  # the finding's, if it is among them
    # By API, in ULP: infinite where only one side is finite, and None where there is no truth.
    errors: dict[str, list[float | None]]


def curves_of(
    findings: Iterable[Finding], on_missing: Callable[[CannotRun], None]
) -> dict[str, Curves]:
    """By id, for the wrong numbers of elementwise ops. The libraries start only if there is one."""
    found, backends = {}, None
    with ExitStack() as stack:
        for finding in (each for each in findings if _is_a_librarys_call(each)):
            op, key = REGISTRY.ops[finding.key.op], finding.key
            if op.elementwise and key.is_numeric and op.has_exact(key.order):
                if backends is None:
                    backends = stack.enter_context(Pool(plain_backends())).ready(on_missing)
                if curves := _curves(finding, backends):
                    found[finding.id] = curves
    return found


def _is_a_librarys_call(finding: Finding) -> bool:
    return not finding.case.program and finding.key.library != USER and is_known(finding.key)


def _curves(finding: Finding, backends: list[Backend]) -> Curves | None:
    op, case = REGISTRY.ops[finding.key.op], finding.case
    given = CaseJudge(op, case).expected.reads(finding.mismatch.at or ())
    numbers = [each.value for each in given]
    places = [i for i, x in enumerate(case.operands) if x in case.arrays and x.dtype != "bool"]
    if not places or len(numbers) != len(case.operands):
        return None
    place = min(places, key=lambda each: not _is_sized(numbers[each].real))
    inputs = _inputs(numbers[place].real, case.operands[place].dtype)
    try:
        judge = CaseJudge(op, _varied(case, numbers, place, inputs))
    except InvalidCase:
        return None
    errors = {}
    for backend in backends:
        apis = sorted(backend.apis(op, judge.case), key=lambda api: api.name == finding.key.api)
        for api in {api.library: api for api in apis}.values():
            with suppress(CannotRun):
                if found := _errors(judge, backend, api):
                    errors[api.name] = found
    name = operand_names(case)[place] + (".real" if isinstance(numbers[place], complex) else "")
    own = float(numbers[place].real) if _is_sized(numbers[place].real) else None
    return Curves(name, inputs.tolist(), own, errors) if errors else None


def _is_sized(number: float) -> bool:
    return math.isfinite(number) and number != 0


def _inputs(own: float, dtype: str) -> Array:
    size = abs(own) if _is_sized(own) else 1
    if is_inexact(dtype):
        least, most = float_format(dtype).smallest, float_format(dtype).largest / 1.001
    else:
        least, most = 1, integer_range(dtype)[1] / 1.001
    ends = max(min(size, 1) / MARGIN, least), min(max(size, 1) * MARGIN, most)
    sizes = np.sort([*np.geomspace(*ends, POINTS - 1), size])
    return cast(sizes if is_inexact(dtype) else sizes.round(), "float64") * (-1 if own < 0 else 1)


def _varied(case: Case, numbers: list[PyNumber], place: int, inputs: Array) -> Case:
    """The other inputs stay as they are at the wrong element."""
    columns = [np.full(POINTS, number) for number in numbers]
    columns[place] = cast(inputs, "complex128")
    columns[place].imag = numbers[place].imag
    operands = tuple(
        x if isinstance(x, Scalar) else Dense(cast(column, x.dtype))
        for x, column in zip(case.operands, columns, strict=True)
    )
    derivatives = tuple(replace(x, direction=x.direction[:1]) for x in case.derivatives)
    return replace(case, operands=operands, derivatives=derivatives).as_plain_call


def _errors(judge: CaseJudge, backend: Backend, api: Api) -> list[float | None] | None:
    outcome = backend.run(api, judge.case, seconds=PATIENCE_SECONDS)
    result = judge.dense(outcome.result) if isinstance(outcome, Returned) else None
    if not isinstance(outcome, Returned) or result is None or result.shape != (POINTS,):
        return None
    errors: list[float | None] = [None] * POINTS
    stalls = 0
    for place, got in enumerate(result.tolist()):
        try:
            errors[place] = _error(judge, place, got, outcome.dtype)
        except Undecided as undecided:
            if (stalls := stalls + isinstance(undecided, OutOfReach)) > MAX_STALLS:
                break
    return errors


def _error(judge: CaseJudge, place: int, got: PyNumber, dtype: str) -> float:
    truth = judge.expected.truth((place,))
    want = round_to(truth, dtype)
    if kind(dtype) in ("integer", "bool"):
        return abs(got - want)
    if (ulps := error_in_ulp(got, truth, dtype)) is not None:
        return min(ulps, 1e300)
    return 0 if got == want or (cmath.isnan(got) and cmath.isnan(want)) else math.inf
