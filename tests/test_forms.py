"""Contexts, operands that overlap, and third derivatives: forms of a call that every op gets."""

import pytest
from helpers import (
    assert_only_the_plant_fails,
    dense,
    derivative_of,
    findings_of,
    judge_of,
    scalar,
    slow,
)

from difffuzz.backends.script import render
from difffuzz.generate.derivatives import differentiated
from difffuzz.generate.draw import examples
from difffuzz.generate.scope import Scope
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Alias, Case
from difffuzz.model.views import CONTEXTS, OUTPUT_MODES
from difffuzz.registry import REGISTRY

NUMBERS = dense([[0.5, 1, 1.5], [0.25, 0.75, 1.25]])
SQUARE = dense([[1, 2], [3, 4]])


def ruling(backend, case):
    op = REGISTRY.ops[case.op]
    api = backend.apis(op, case)[0]
    return CaseJudge(op, case).verdict(api, backend.run(api, case), backend).ruling


@pytest.mark.parametrize("backend", ["torch", "jax", "numpy"], indirect=True)
@pytest.mark.parametrize("context", CONTEXTS)
def test_a_sound_call_is_right_in_every_context(backend, context):
    assert ruling(backend, Case("atan2", (NUMBERS, dense([1, 2, 3])), context=context)) == "right"


@pytest.mark.parametrize(
    ("op", "guilty"),
    [
        ("tan", ["method"]),
        ("atan", ["requires-grad"]),
        ("sinh", ["no-grad"]),
        ("cosh", ["inference-mode"]),
        ("tanh", ["dispatch-mode"]),
        ("asinh", ["vmap", "vmap-first"]),
    ],
)
def test_a_fault_in_one_context_shows_in_that_one_alone(planted_pool, op, guilty):
    torch = planted_pool("in_each_context").get("torch")
    rulings = {x: ruling(torch, Case(op, (NUMBERS,), context=x)) for x in CONTEXTS}
    assert rulings == {x: "wrong" if x in guilty else "right" for x in CONTEXTS}


@pytest.mark.parametrize(
    ("plant", "op", "needs"),
    [
        ("where_ignored", "tan", ["`where` is given"]),
        slow("overlap_ignored", "hypot", ["`out` is one of the inputs", "operands share memory"]),
    ],
)
def test_a_run_finds_such_a_fault_and_says_what_it_needs(tmp_path, plant, op, needs):
    flags = f"--op {op} --backend numpy --dtype float64 --check value --cases 250 --seed 1"
    findings = findings_of(tmp_path, flags, plant)
    for need in needs:
        (first, *_) = (each for each in findings if each["summary"].endswith(f"when {need}"))
        assert_only_the_plant_fails(tmp_path, first["id"], plant)


def test_a_third_derivative_is_held_to_differences_of_the_second(planted_pool):
    torch = planted_pool("third_derivative_halved").get("torch")
    cases = (derivative_of(judge_of("exp", dense([0.5], "float64")), n).case for n in (1, 2, 3))
    assert [ruling(torch, case) for case in cases] == ["right", "right", "differs"]


@pytest.mark.parametrize(
    ("backend", "op"), [("torch", "sort"), ("numpy", "frexp")], indirect=["backend"]
)
@pytest.mark.parametrize("target", ["out", "strided-out"])
def test_a_call_with_several_results_gets_a_buffer_for_each(backend, op, target):
    case = Case(op, (NUMBERS,), {"axis": 0} if op == "sort" else {}, target=target)
    script = render(backend.dialect, backend.apis(REGISTRY.ops[op], case)[0], case)
    assert script.call[1].endswith(", out=out)")
    assert ruling(backend, case) == "right"


def test_every_form_is_drawn():
    calls = REGISTRY.ops["clamp"].cases(Scope(("float32",), (), is_small=True))
    cases = examples(calls, 1000, 0)
    assert {case.context for case in cases} == set(CONTEXTS)
    assert {case.target for case in cases} == set(OUTPUT_MODES)
    assert {alias.how for case in cases for alias in case.aliases} == {"same", "transposed"}
    derivatives = examples(calls.filter(lambda x: x.variables).flatmap(differentiated), 100, 0)
    assert {(case.order, case.context) for case in derivatives} == {(n, "plain") for n in (1, 2, 3)}


@pytest.mark.parametrize(
    "case",
    [
        Case("lt", (SQUARE, SQUARE), target="out-is-b"),
        Case("add", (SQUARE, dense([1, 2])), target="out-is-b"),
        Case("add", (SQUARE, SQUARE), target="out", context="vmap"),
        Case("add", (scalar(1.0), SQUARE), context="method"),
        Case("add", (SQUARE, dense(1, "float64")), context="vmap"),
        Case("matmul", (SQUARE, SQUARE), context="where-mask"),
    ],
    ids=["another dtype", "another shape", "both", "a number's method", "mixed", "no ufunc"],
)
def test_a_form_that_would_change_the_result_is_no_case(case):
    op = REGISTRY.ops[case.op]
    assert op.result_shape(case.as_plain_call) == (2, 2)
    assert op.result_shape(case) is None


def test_an_operand_that_shares_memory_follows_an_edit_of_its_base():
    case = Case("matmul", (SQUARE, SQUARE), aliases=(Alias(1, 0, "transposed"),))
    assert case.with_operand(0, NUMBERS).operands[1].values.tolist() == NUMBERS.values.T.tolist()


def test_differences_do_not_rule_beside_a_pole(pool):
    """This matrix is so nearly singular that every step but the finest jumps over the pole."""
    matrix = [
        [0.04425842 + 0.036966294j, -0.15413764 - 0.18010412j, -0.46981716 - 0.26645836j],
        [0.0590696 + 0.031740136j, -0.21774542 - 0.16904071j, -0.5975333 - 0.1934669j],
        [-0.012509267 + 0.038585562j, 0.07708638 - 0.14785832j, 0.05059557 - 0.37653807j],
    ]
    third = derivative_of(judge_of("logdet", dense(matrix, "complex64")), 3).case
    assert (
        ruling(pool.get("torch"), third.in_modes(["reverse", "reverse", "forward"])) == "undecided"
    )
