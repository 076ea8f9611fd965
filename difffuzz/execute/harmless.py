"""Calls that no sound library has trouble with. If one of these fails, the machine is to blame."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import cycle

from difffuzz.backends.backend import Backend
from difffuzz.backends.caller import harmless
from difffuzz.generate.draw import examples
from difffuzz.generate.scope import Scope
from difffuzz.judge import traits
from difffuzz.model.case import Case, Index
from difffuzz.model.sparse import LAYOUTS
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op

ROUNDS = 12  # most APIs take a case of the first; a few take only rare ones
CASES_IN_A_ROUND = 20
_PLAIN_DTYPES = ("float32", "float64", "int64", "complex64")
_PLAIN_LAYOUTS = ("coo", "csr")
_HARMFUL = {"nan", "inf", "huge"}


def harmless_cases(backend: Backend, op: Op, api: Api) -> Iterator[Case]:
    """Small, plain calls of the API, on tame numbers where any numbers will do."""
    dtypes = [name for name in _PLAIN_DTYPES if name in op.dtypes] or op.dtypes
    if (given := backend.stand_in(api)) and given.support.dtypes:
        dtypes = [name for name in given.support.dtypes if name in op.dtypes] or dtypes
    for seed, dtype in zip(range(ROUNDS), cycle(dtypes)):
        yield from (x for x in _drawn(op, dtype, seed) if backend.takes(op, api, x))


@lru_cache(64)
def _drawn(op: Op, dtype: str, seed: int) -> list[Case]:
    scope = Scope((dtype,), _PLAIN_LAYOUTS if seed < ROUNDS // 2 else LAYOUTS, is_small=True)
    cases = (_tamed(op, x.as_plain_call) for x in examples(op.cases(scope), CASES_IN_A_ROUND, seed))
    full = [case for case in cases if all(operand.size for operand in case.operands)]
    full = [case for case in full if not traits.of_all_values(op, case) & _HARMFUL]
    cropped = [_of_single_elements(case) for case in full[:1] if op.elementwise]
    return sorted(cropped + full, key=lambda case: case.elements)


def _of_single_elements(case: Case) -> Case:
    operands = (x.with_values(x.values.ravel()[:1]) if x.shape else x for x in case.operands)
    return replace(case, operands=tuple(operands))


def _tamed(op: Op, case: Case) -> Case:
    if not op.is_refillable:
        return case
    operands = (x if isinstance(x, Index) else x.with_values(harmless(x)) for x in case.operands)
    return replace(case, operands=tuple(operands))
