"""A wrong number of an op that has no mpmath reference, worked out again without the referee.

Every API is asked, in double precision and in the plainest call form. For a derivative, so are
central differences of each API's values.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from borrowed import differenced, lifted

from difffuzz.backends.backend import Backend
from difffuzz.model import numerals
from difffuzz.model.case import Case, Dense, Index
from difffuzz.model.dtypes import cast, kind
from difffuzz.model.finding import Finding
from difffuzz.model.outcome import Returned
from difffuzz.ops.api import Api
from difffuzz.registry import REGISTRY

WIDEST = {"float": "float64", "complex": "complex128", "integer": "int64", "bool": "bool"}
STEPS = (1e-3, 1e-5)  # times the largest input


def second_opinion(finding: Finding, backends: list[Backend]) -> str:
    mismatch = finding.mismatch
    got, want = (
        numerals.read(x, mismatch.result_dtype).item() for x in (mismatch.got, mismatch.want)
    )
    error = np.nan_to_num(abs(got - want), nan=np.inf)
    near = min(max(mismatch.allowed, 1e-3 * abs(want)), error / 4)
    for source, value in opinions(finding, backends):
        if abs(value - want) <= near or str(complex(value)) == str(complex(want)):
            return f"agrees: {source}"
    return "no reference"


def opinions(finding: Finding, backends: list[Backend]) -> Iterator[tuple[str, complex]]:
    case, at = widened(finding.case), finding.mismatch.at
    op, call = REGISTRY.ops[case.op], case.undifferentiated
    calls = [(backend, api) for backend in backends for api in backend.apis(op, call)]
    for backend, api in calls:
        with suppress(LookupError):
            if api in backend.apis(op, case):
                yield api.name, result(backend, api, case)[at].item()
    size = max((np.abs(x.values).max(initial=0) for x in case.arrays), default=0) or 1
    for backend, api in calls if case.derivatives else ():
        for step in STEPS:
            with suppress(LookupError):
                slopes = differenced(partial(values, backend, api, call), case, step * size)
                yield f"differences of {api.name}", complex(slopes[at])


def widened(case: Case) -> Case:
    operands = (
        x if isinstance(x, Index) else Dense(cast(x.to_dense(), WIDEST[kind(x.dtype)]))
        for x in case.operands
    )
    options = {name: WIDEST[kind(x)] if name == "dtype" else x for name, x in case.options.items()}
    return replace(case, operands=tuple(operands), options=options).as_plain_call


def values(backend: Backend, api: Api, case: Case, arrays: list[np.ndarray]) -> np.ndarray:
    pairs = zip(case.operands, arrays, strict=True)
    operands = (old.with_values(cast(np.array(new, complex), old.dtype)) for old, new in pairs)
    return lifted(result(backend, api, replace(case, operands=tuple(operands))))


def result(backend: Backend, api: Api, case: Case) -> np.ndarray:
    outcome = backend.run(api, case)
    if not isinstance(outcome, Returned):
        raise LookupError(outcome.message)
    return outcome.result
