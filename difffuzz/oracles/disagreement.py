"""Where nothing says what is right, the libraries should at least agree."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from difffuzz.exact.number import Number, Undecided
from difffuzz.judge import traits
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.oracle import Call, Comparison, ConventionsUsed, ExpectedResult, Oracle
from difffuzz.judge.severity import Classification, gross_error
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import PyNumber, Shape, cast, float_format, is_inexact
from difffuzz.model.verdict import OracleKind
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op

# Of an op's libraries, the others are held to the first of these that it has.
STANDARDS = {"numpy": "NumPy", "scipy": "SciPy", "torch": "torch"}
# Not that of a wrong number, so that a proven fault never hides behind one of these entries.
SYMPTOM = "differs"
# With no true value there is no telling what rounding explains, so only a gross gap counts.
GROSS = 1 / 16
PATIENCE_SECONDS = 0.25  # a peer that hangs has that found by its own calls


class Disagreement(Oracle):
    """It holds an elementwise op to one library, on the elements that are `Unsettled`.

    That library is never held to the others, so a pair that differs gets one entry.
    """

    kind: OracleKind = "peer"

    def __init__(self, library: str) -> None:
        self.library, self.name = library, STANDARDS[library]

    def applies_to(self, op: Op, case: Case) -> bool:
        if not (op.elementwise and op.formula) or case.derivatives or _has_conversions(case):
            return False
        libraries = {api.library for api in op.apis}
        return self.library == next((each for each in STANDARDS if each in libraries), None)

    def expected_result(self, judge: CaseJudge) -> ExpectedResult:
        return _PeersResult(judge, self.library)


def _has_conversions(case: Case) -> bool:
    """Each library casts in its own way, and C leaves much of integer arithmetic undefined."""
    is_alike = all(type(x) is Dense and x.dtype == case.dtype for x in case.operands)
    return not (is_alike and is_inexact(case.dtype)) or "dtype" in case.options


class _PeersResult(ExpectedResult):
    """The peer is called on the unsettled elements alone, and once for all APIs."""

    def __init__(self, judge: CaseJudge, library: str) -> None:
        super().__init__(judge)
        self._library = library
        self._answers: dict[Shape, PyNumber | None] = {}

    def compare_unsettled(self, call: Call, places: Sequence[Shape]) -> Comparison | None:
        # NumPy and SciPy are one side.
        if call.backend is None or self._library in call.backend.dialect.libraries:
            return None
        if fresh := [at for at in places if at not in self._answers]:
            self._answers |= dict.fromkeys(fresh) | self._ask(call, fresh)
        return Comparison(lambda at: _Comparator(self, at, self._answers[at], call.outcome.dtype))

    def _ask(self, call: Call, places: Sequence[Shape]) -> dict[Shape, PyNumber]:
        dtype = "float32" if self.case.dtype == "bfloat16" else self.case.dtype  # NumPy lacks it
        rows = {at: [x.value for x in self.reads(at)] for at in places}
        rows = {at: row for at, row in rows.items() if not _has_subnormals(row, self.case.dtype)}
        if not rows:
            return {}
        operands = tuple(Dense(cast(column, dtype)) for column in zip(*rows.values(), strict=True))
        options = {name: x for name, x in self.case.options.items() if name != "accuracy"}
        case = replace(self.case.as_plain_call, operands=operands, options=options)
        peer = next(
            (x for x in self.op.apis if x.library == self._library and x.spells(case)), None
        )
        result = call.run(peer, case, seconds=PATIENCE_SECONDS) if peer else None
        if peer is None or result is None or result.shape != (len(rows),):
            return {}
        answers = zip(rows.items(), result.tolist(), strict=True)
        return {at: answer for (at, row), answer in answers if _promises(peer, row)}


def _has_subnormals(inputs: Sequence[PyNumber], dtype: str) -> bool:
    """JAX flushes them."""
    sizes = np.abs([(x.real, x.imag) for x in inputs])
    return bool(((sizes > 0) & (sizes < float_format(dtype).tiny)).any())


def _promises(api: Api, inputs: Sequence[PyNumber]) -> bool:
    return api.domain is None or api.domain(*inputs)


@dataclass(frozen=True)
class _Comparator:
    expected: ExpectedResult
    at: Shape
    answer: PyNumber | None
    dtype: str

    @property
    def want(self) -> Number:
        return Number.of(self._rounded)

    def accepts(self, got: PyNumber, *, with_conditioning: bool) -> ConventionsUsed | None:
        want = self._rounded
        if cmath.isfinite(got) and cmath.isfinite(want):
            agree = _size(got - want) <= self.printed_tolerance(got)
        elif isinstance(got, complex):  # by C99 G.3 there is one complex infinity, and one NaN
            agree = all(test(got) == test(want) for test in (cmath.isinf, cmath.isfinite))
        else:
            agree = got == want or (got != got and want != want)
        return () if agree else None

    def classify(self, got: PyNumber) -> Classification:
        op, case = self.expected.op, self.expected.case
        of_inputs = traits.of_inputs(op, case, self.expected.reads(self.at))
        return replace(gross_error(got, self.want, self.dtype, of_inputs), symptom=SYMPTOM)

    def printed_tolerance(self, got: PyNumber) -> float:
        want = self._rounded
        return GROSS * max(_size(want), 1) if cmath.isfinite(want) else 0.0

    @property
    def _rounded(self) -> PyNumber:
        if self.answer is None or not is_inexact(self.dtype):
            raise Undecided("the peer gives nothing to compare with")
        rounded: PyNumber = cast(self.answer, self.dtype).item()
        if cmath.isfinite(self.answer) and not cmath.isfinite(rounded):
            raise Undecided("the peer's dtype is wider, and its answer does not fit this one")
        return rounded


def _size(number: PyNumber) -> float:
    return max(abs(number.real), abs(number.imag))


ORACLES = [Disagreement(library) for library in STANDARDS]
