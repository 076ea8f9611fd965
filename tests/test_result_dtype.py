"""The dtype that is expected of a result follows each library's own rules of promotion."""

from itertools import product

import pytest
from helpers import dense, judge_of, scalar

from difffuzz.model.outcome import Returned

# torch ranks arrays over 0-d ones, and those over Python numbers.
BOUNDS = [dense(2, "float64"), dense([2], "float16"), dense(2, "int64"), scalar(2.0)]


@pytest.mark.parametrize(
    "first", [dense([1], "float32"), dense(1, "float64"), dense([1], "int8"), dense(1, "float16")]
)
def test_torch_is_not_blamed_for_promoting_three_operands_by_their_ranks(pool, first):
    torch, answered = pool.get("torch"), 0
    for bounds in product([*BOUNDS, dense([2], "float32")], repeat=2):
        judge = judge_of("clamp", first, *bounds)
        outcome = torch.run(api := judge.op.api("torch.clamp"), judge.case)
        answered += isinstance(outcome, Returned)
        assert not judge.verdict(api, outcome).mismatches, bounds
    assert answered > 15


def test_two_float64_numbers_leave_a_float32_array_as_it_is(pool):
    judge = judge_of("clamp", dense(1, "float64"), dense(0, "float64"), dense([2], "float32"))
    outcome = pool.get("torch").run(judge.op.api("torch.clamp"), judge.case)
    assert outcome.promoted == outcome.dtype == "float32"
