"""The cases that no seed changes, with which a search of an elementwise op starts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import itemgetter

from difffuzz.engine.plan import Plan
from difffuzz.engine.search import Search
from difffuzz.generate import derivatives
from difffuzz.generate.edge_cases import EDGE_CASE_LENGTH, edge_arguments, every_value
from difffuzz.judge.case_judge import MAX_REFEREED, CaseJudge
from difffuzz.model.case import Case, Dense
from difffuzz.model.derivative import MODES
from difffuzz.model.dtypes import float_format, numpy_dtype
from difffuzz.ops.gathers import MAX_GATHERED
from difffuzz.ops.op import Op

HALF_PORTION = 4096  # values of a half type in one case, all of which are refereed
_LAST_STAGE = 5

_Call = tuple[Case, Case]  # without its derivatives, and with them


def run_edge_cases(search: Search) -> Iterator[None]:
    task = search.task
    for judge in edge_cases(search.op, task.check, task.plan, task.edge_cases_done or 0):
        search.run(judge, search.runners)
        search.result.edge_cases_done += 1
        yield


def edge_cases(op: Op, check: str, plan: Plan, done: int) -> Iterator[CaseJudge]:
    """The plan's share of them, but for the first `done`."""
    dtypes, (index, count) = plan.dtypes_of(op, check), plan.share
    if plan.exhaustive:
        for place in range(index + done * count, portions(op, check, plan), count):
            yield _portion(op, check, dtypes, place)
        return
    judges: dict[Case, CaseJudge] = {}  # so that all derivatives of a call share the oracle's work
    for call, case in _calls(op, check, dtypes)[index::count][done:]:
        judges[call] = judges.get(call) or CaseJudge(op, call, EDGE_CASE_LENGTH)
        yield judges[call].of(case)


def portions(op: Op, check: str, plan: Plan) -> int:
    """How many cases an exhaustive run has, over all shares."""
    each = len(MODES) if check == "gradient" else 1
    return each * sum(_portions(dtype)[1] for dtype in plan.dtypes_of(op, check))


@lru_cache(4)
def _calls(op: Op, check: str, dtypes: Sequence[str]) -> list[_Call]:
    drawn = edge_arguments(op.elementwise, dtypes) if op.elementwise else ()
    cases = (Case.of(op.name, operands, options) for operands, options in drawn)
    valid = [case for case in cases if op.is_valid(case)]
    return _with_derivatives(valid) if check == "gradient" else [(case, case) for case in valid]


def _with_derivatives(calls: Sequence[Case]) -> list[_Call]:
    """A survey gets through only the first of them, so what is least like the others is first."""
    ranked: list[tuple[int, _Call]] = []
    seen: Counter[str] = Counter()
    for number, call in enumerate(calls):
        seen[call.dtype] += 1
        # Each dtype gets an early look: at its special values, and at one blend.
        is_early, is_first_dtype = seen[call.dtype] <= 2, len(seen) == 1
        taken: set[tuple[int, ...]] = set()
        for case in derivatives.in_rotation(call, number):
            operands = tuple(sorted(each.wrt for each in case.derivatives))
            stage = _stage(case.order, is_first_dtype, is_another_mode=operands in taken)
            ranked.append((stage if is_early else _LAST_STAGE, (call, case)))
            taken.add(operands)
    return [each for _, each in sorted(ranked, key=itemgetter(0))]


def _stage(order: int, is_first_dtype: bool, is_another_mode: bool) -> int:
    if is_first_dtype:
        return 0 if order == 1 else 3 if is_another_mode else 1
    return _LAST_STAGE if order > 1 else 4 if is_another_mode else 2


def _portion(op: Op, check: str, dtypes: Sequence[str], place: int) -> CaseJudge:
    number, mode = divmod(place, len(MODES) if check == "gradient" else 1)
    part = number
    for dtype in dtypes:
        length, count = _portions(dtype)
        if part < count:
            break
        part -= count
    # An odd stride visits each part once, and spreads a run that is cut short.
    values = every_value(dtype, length, part * 2531 % count)
    case = Case(op.name, (Dense(values),), op.elementwise.first_orders if op.elementwise else {})
    case = list(derivatives.first_order(case, number))[mode] if check == "gradient" else case
    return CaseJudge(op, case, length if float_format(dtype).is_half else MAX_REFEREED)


def _portions(dtype: str) -> tuple[int, int]:
    """The length of each, and their number."""
    length = HALF_PORTION if float_format(dtype).is_half else MAX_GATHERED
    return length, 256 ** numpy_dtype(dtype).itemsize // length
