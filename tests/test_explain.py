import json

import pytest
from helpers import cli

from difffuzz.diagnose.parse_case import parse_case
from difffuzz.model.errors import BadInput
from difffuzz.oracles.referee.conditioning import condition_number


def judge(line, dtype=None, options=()):
    name, *values = line.split()
    return parse_case(name, values, dtype, options)


def test_it_names_who_is_wrong_and_by_how_much():
    done = cli(
        "explain", "torch.special.ndtr", "-6", "--dtype", "float32", "--check", "value", "--json"
    )
    (element,) = json.loads(done.stdout)["elements"]
    assert float(element["truth"]) == pytest.approx(9.86587645037698e-10)
    assert element["condition"] == pytest.approx(36.95, abs=0.01)
    answers = {each["api"].partition(".")[0]: each for each in element["answers"]}
    assert [answers[name]["verdict"] for name in ("torch", "jax", "scipy")] == [
        *("wrong", "right", "right")
    ]
    assert answers["scipy"]["ulps"] <= 0.5 < 1e6 < answers["torch"]["ulps"]


def test_it_shows_crashes_conventions_and_open_questions():
    def shown(line):
        done = cli("explain", *line.split(), "--backend", "torch", "--check", "value")
        assert done.returncode == 0
        return done.stdout

    assert "crash: SIGFPE" in shown("trunc_divide -2147483648 -1 --dtype int32")
    assert "by convention: softplus threshold" in shown("softplus 21")
    assert "no right value: an integer to a negative power" in shown("pow 4 -1 --dtype int64")


@pytest.mark.parametrize(("line", "truth"), [("add 7 2", "9"), ("jax.lax.div 7 2", "3")])
def test_integers_have_a_truth_and_no_condition_number(line, truth):
    done = cli("explain", *line.split(), "--dtype", "int32", "--backend", "jax", "--json")
    (element,) = json.loads(done.stdout)["elements"]
    assert (element["truth"], element["condition"]) == (truth, None)
    assert {each["verdict"] for each in element["answers"]} == {"right"}


def test_the_arguments_choose_among_the_ops_of_a_name():
    assert judge("jax.lax.div 7 2").op.name == "div"
    assert judge("jax.lax.div 7 2", "int32").op.name == "trunc_divide"
    assert judge("scipy.signal.stft 1 2 3 4", options=["hop=1", "n_fft=2"]).op.name == "stft"


@pytest.mark.parametrize(
    ("line", "want"),
    [("exp 50", 50), ("sqrt 1e300", 0.5), ("sub 1 0.75", 7), ("floor 2.5", 0), ("log 1", None)],
)
def test_condition_numbers(line, want):
    assert condition_number(judge(line).expected.element((0,))) == pytest.approx(want)


def test_values_are_read_as_people_type_them():
    assert judge("sqrt -4-0j").case.dtype == "complex128"
    assert judge("gcd 4 6").case.dtype == "int64"
    assert judge("exp 0x1p-3").case.operands[0].values == 0.125
    assert [x.dtype for x in judge("ldexp 1 3").case.operands] == ["float64", "int32"]
    assert [x.dtype for x in judge("ldexp 1 3.5").case.operands] == ["float64", "float64"]
    assert judge("softmax 1 2 -inf").shape == (3,)
    assert judge("torch.div 1 2").op.name == "div"
    assert judge("isclose 1 2", options=["equal_nan=true"]).case.options == {"equal_nan": True}


@pytest.mark.parametrize(
    ("line", "dtype", "options", "message"),
    [
        ("ndtrr 1", None, [], "Did you mean ndtr"),
        ("sparse_mul 1 2", None, [], "is a sparse one"),
        ("log* 1", None, [], "fits"),
        ("pow 1", None, [], "pow takes 2 values, not 1"),
        ("exp one", None, [], "'one' is not a float64 value"),
        ("exp 1e39", "float32", [], "'1e39' is not a float32 value"),
        ("abs 128", "int8", [], "'128' is not a"),
        ("exp 1", "f5", [], "no dtype is called 'f5'"),
        ("relu 1j", None, [], "relu takes float32"),
        ("polygamma 1", None, [], "needs --option n=N"),
        ("elu 1", None, ["alpha"], "--option takes"),
        ("elu 1", None, ["beta=1"], "no option 'beta'"),
    ],
)
def test_bad_input_names_its_cause(line, dtype, options, message):
    with pytest.raises(BadInput, match=message):
        judge(line, dtype, options)
