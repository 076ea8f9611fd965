"""What a written-out call comes to for a case."""

import pytest
from helpers import dense

from difffuzz.backends.dialects import dialect_of
from difffuzz.backends.templates import fill
from difffuzz.model.case import Case

WITHOUT_BIAS = Case("linear", (dense([[1, 2]]), dense([[3, 4]])))


@pytest.mark.parametrize(
    ("template", "lines"),
    [
        ("call(a, bias=omitted if c is None else -c)", ["call(a)"]),
        ("call(a, omitted if b is None else -b)", ["call(a, -b)"]),
        ("call({'weight': b, 'bias': c})", ['call({"weight": b})']),
        ("if c is not None:\n    x = c\nelse:\n    x = b\nx", ["x = b", "x"]),
        ("for x in a:\n    call(x, rank)\na", ["for x in a:", "    call(x, 2)", "a"]),
    ],
)
def test_what_the_case_settles_is_worked_out(template, lines):
    assert fill(template, dialect_of("torch"), WITHOUT_BIAS, "ab") == lines
