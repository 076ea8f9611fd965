"""`difffuzz check`, on the examples and on functions with and without faults."""

import json
import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from correct_functions import FUNCTIONS
from helpers import ROOT, difffuzz, fails_by_assertion, run_script
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from difffuzz import BadInput, CannotRun, assert_correct, check

RAGGED, BACKWARD, PORT = (
    runpy.run_path(ROOT / "examples" / f"{name}.py")
    for name in ("ragged_log_softmax", "custom_backward", "jax_port")
)
VECTOR = ["float32[n]"]


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    torch.set_num_threads(1)


def checked(function, cases=20, **options):
    return check(function, cases=cases, seconds=1e6, **options)


def only_finding(function, **options):
    """Its snippet fails, once it has been told the functions that it has no way to import."""
    (finding,) = checked(function, **options).findings
    given = {"f": getattr(function, "apply", function) if isinstance(function, type) else function}
    lines = [x for x in finding.snippet.splitlines() if not x.startswith(("f = ", "g = "))]
    with pytest.raises(AssertionError):
        exec("\n".join(lines), given | {"g": options.get("against")})
    return finding


def with_backward(forward, backward):
    class Custom(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return forward(x)

        @staticmethod
        def backward(context, incoming):
            return backward(*context.saved_tensors, incoming)

    return Custom


def test_a_subtraction_in_place_is_reported_with_its_line():
    finding = only_finding(RAGGED["in_place"], example=RAGGED["scores"]())
    cause, _, line = finding.summary.rpartition(":")
    assert "changes argument 0[0] in place at " in cause
    source = (ROOT / "examples" / "ragged_log_softmax.py").read_text().splitlines()
    assert source[int(line) - 1].strip() == "x -= top"


def test_a_correct_ragged_log_softmax_passes():
    options = {"against": RAGGED["reference"], "example": RAGGED["scores"](), "cases": 200}
    assert not checked(RAGGED["correct"], **options).findings


def test_a_shift_by_an_excluded_element_is_caught_where_it_overflows():
    options = {"against": RAGGED["but_the_first"], "example": RAGGED["scores"](), "cases": 200}
    finding = only_finding(RAGGED["but_the_first_shifted_by_it"], **options)
    assert (finding.inputs, finding.severity, finding.got) == ("extreme", "range", np.inf)
    assert finding.elements == 2


def test_a_lost_chain_rule_is_explained_in_under_15_lines_and_its_snippet_runs():
    reference = f"{ROOT}/examples/custom_backward.py:StepByGradient"
    flags = [reference, "--arg", "float32[n]", "--cases", 20, "--seed", 1]
    done = difffuzz("check", *flags)
    assert done.returncode == 1
    assert "backward is not linear in the incoming gradient" in done.stdout
    assert len(done.stdout.splitlines()) < 15
    (finding,) = json.loads(difffuzz("check", *flags, "--json").stdout)["findings"]
    assert (finding["library"], finding["check"], finding["elements"]) == ("user", "gradient", 1)
    assert fails_by_assertion(run_script(finding["snippet"]))


def test_a_doubled_gradient_that_gradcheck_passes_is_caught():
    x = torch.tensor([0.5, -1.0], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(BACKWARD["SmallLoss"].apply, x)
    finding = only_finding(BACKWARD["SmallLoss"], args=VECTOR)
    assert finding.summary == "SmallLoss: gradient is 2 times the truth"


def test_a_factor_is_traced_to_the_batch_size():
    finding = only_finding(BACKWARD["MeanSquare"], example=BACKWARD["batch"]())
    assert finding.summary.endswith("gradient is 64 times the truth, the batch size")


@pytest.mark.parametrize(
    ("forward", "backward", "cause"),
    [
        (torch.sin, lambda x, v: x.cos(), "backward ignores the incoming gradient"),
        (torch.sin, lambda x, v: v.clamp(-99, 99) * x.cos(), "not linear in the incoming"),
        (torch.sin, lambda x, v: -v * x.cos(), "has the wrong sign"),
        (torch.sin, lambda x, v: v * x.cos() * 1.0005, "is 1.0005 times the truth"),
        (torch.sin, lambda x, v: v.flip(0) * x.cos(), "is the same everywhere"),
        (torch.sin, lambda x, v: v.mul_(x.cos()), "changes the incoming gradient in place"),
        (torch.sin, lambda x, v: None, "no gradient reaches argument 0"),
        (torch.sin, lambda x, v: 1 / 0, "backward raises ZeroDivisionError at "),
        (torch.relu, lambda x, v: v, "gradient by argument 0 is wrong"),
        (lambda x: x.clamp(max=50), lambda x, v: v, "gradient by argument 0 is wrong"),
        (
            torch.sin,
            lambda x, v: v * ((x + 1e-7).sin() - x.sin()) / 1e-7,
            "though right in float64",
        ),
    ],
)
def test_a_wrong_backward_gets_its_cause(forward, backward, cause):
    assert cause in only_finding(with_backward(forward, backward), args=VECTOR, cases=100).summary


def test_a_nan_from_the_branch_not_taken_is_caught():
    finding = only_finding(lambda x: torch.where(x > 0, x.sqrt(), 0), args=VECTOR)
    assert "is nan where the function is smooth" in finding.summary


def test_a_wrong_gradient_of_a_parameter_is_named():
    class Scaled(torch.nn.Linear):
        def forward(self, x):
            return x @ self.weight.T + with_backward(torch.clone, lambda x, v: v / 2).apply(
                self.bias
            )

    finding = only_finding(Scaled(3, 2), args=["float32[n,3]"])
    assert finding.summary == "Scaled: gradient by parameter bias is 0.5 times the truth"


def test_a_wrong_custom_vjp_is_caught():
    cube = jax.custom_vjp(lambda x: x**3)
    cube.defvjp(lambda x: (x**3, x), lambda x, v: (v * 2 * x**2,))
    assert "0.6667 times the truth" in only_finding(cube, args=["float32[2]"]).summary


def test_a_function_that_jit_changes_is_caught():
    def doubled_eagerly(x):
        return x if isinstance(x, jax.core.Tracer) else 2 * x

    finding = only_finding(doubled_eagerly, example=(jnp.ones(2) * 3,), checks=["value"])
    assert finding.summary.endswith("gives another result under jax.jit")


@pytest.mark.parametrize("name", ["port", "with_default_gelu", "with_default_ddof"])
def test_a_port_that_trusts_a_default_is_caught(name):
    options = {"against": PORT["original"], "args": ["float32[2,3]", "float32[3,8]"]}
    if name == "port":
        assert not checked(PORT[name], **options).findings
    else:
        assert "differs from original" in only_finding(PORT[name], **options).summary


def test_numpy_functions_are_judged_by_shape_by_float64_and_by_their_inputs():
    by_rows = only_finding(
        lambda x: np.sum(x, 0), against=lambda x: np.sum(x, 1), args=["float32[n,k]"]
    )
    assert by_rows.check == "shape"
    far_off = (np.float32([1e4, 1e4 + 1, 1e4 + 3]),)
    variance = only_finding(lambda x: np.mean(x * x) - np.mean(x) ** 2, example=far_off)
    assert (variance.severity, variance.inputs) == ("wrong", "example")
    assert only_finding(lambda x: np.negative(x, out=x), args=VECTOR).check == "mutation"


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_correct_function_passes(name):
    function, specs = FUNCTIONS[name]
    result = checked(function, args=specs, cases=12 if "jax" in name else 40)
    assert not result.findings, str(result)
    assert ("gradients" in result.checked) == (result.library != "numpy")
    assert result.cases["extreme"]


def test_a_random_function_is_not_blamed_but_its_gradient_is_checked():
    state = torch.get_rng_state()
    result = checked(torch.nn.Dropout(), against=torch.nn.Identity(), args=["float32[n,9]"])
    assert not result.findings
    assert "is random" in result.notes[0]
    assert torch.equal(state, torch.get_rng_state())
    wrong = with_backward(torch.sin, lambda x, v: 2 * v * x.cos())
    assert not checked(lambda x: wrong.apply(x) * torch.rand_like(x), args=VECTOR).ok
    key = jax.random.key(0)
    assert not checked(lambda x: x + jax.random.normal(key, x.shape), args=["float32[3]"]).findings


def test_an_example_keeps_its_constants_its_structure_and_its_domain():
    seen = []

    def record(batch, mode):
        seen.append((batch["p"].copy(), batch["rest"][0].copy(), batch["rest"][1], mode))
        return np.log(batch["p"])

    example = {"p": np.float32([0.2, 0.3, 0.5]), "rest": (np.float32([1, 0, 1]), 7)}
    assert checked(record, example=(example, "mean"), cases=50).ok
    assert len({p.tobytes() for p, *_ in seen}) > 20
    for p, mask, number, mode in seen:
        assert (p >= 0).all()
        assert p.sum() == pytest.approx(1, abs=1e-5)
        assert (mask.round(3).tolist(), number, mode) == ([1, 0, 1], 7, "mean")


def test_specs_share_dimensions_and_keep_their_ranges():
    seen = []

    def record(x, labels, scale):
        seen.append(x.shape)
        assert (x.shape[0],) == labels.shape
        assert 0 <= labels.min() <= labels.max() < x.shape[1]
        assert 2 - 1e-5 <= x.min() <= x.max() <= 3 + 1e-5
        return x * scale

    result = checked(record, args=["float32[n,k]:2..3", "int64[n]:0..<k", "0.5"], cases=80)
    assert "raised" not in result.cases
    assert len(set(seen)) > 3


def test_a_strategy_is_drawn_from_and_shrunk_within():
    strategy = arrays("float32", st.integers(3, 9), elements=st.floats(-9, 9, width=32))
    finding = only_finding(np.abs, against=np.positive, args=[strategy])
    assert finding.inputs == "drawn"
    assert 3 <= finding.elements <= 4


def test_the_assertion_form():
    assert_correct(torch.sin, args=VECTOR, cases=5)
    with pytest.raises(AssertionError, match="gradient is 2 times the truth"):
        assert_correct(BACKWARD["SmallLoss"], args=VECTOR, cases=5)
    with pytest.raises(BadInput, match="either an example or specs"):
        assert_correct(torch.sin)
    with pytest.raises(CannotRun, match="raises ZeroDivisionError"):
        assert_correct(lambda x: 1 / 0, args=VECTOR)


TROUBLE = """\
import os, signal, time
import numpy as np
def fine(x): print("noise"); return x + 1
def raises(x): raise ValueError("\\x1b[31mno")
def crashes(x): os.kill(os.getpid(), signal.SIGSEGV)
def crashes_far_out(x): return crashes(x) if abs(x).max() > 30 else x
def hangs(x): time.sleep(3600)
def returns_nothing(x): pass
def example(): return (np.float32([1, 2, 3]),)
number = 3
"""


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("nowhere.py:f --arg float32[n]", 2, "there is no file nowhere.py"),
        ("user.py --arg float32[n]", 2, "is not of the form FILE:FUNC"),
        ("user.py:fin --arg float32[n]", 2, "user.py has no fin. Did you mean fine?"),
        ("user.py:number --arg float32[n]", 2, "number is not a function"),
        ("broken.py:f --arg float32[n]", 2, "loading broken.py raises SyntaxError"),
        ("user.py:fine", 2, "give either --example"),
        ("user.py:fine --arg float33[n]", 2, "No dtype is called 'float33'"),
        ("user.py:fine --arg float32[n", 2, "is not a spec"),
        ("user.py:fine --arg float32[n]:2..1", 2, "must go upward"),
        ("user.py:fine --arg int8[n]:0..<k", 2, "no spec has an axis of that name"),
        ("user.py:fine --arg float32[99999,99999]", 2, "4,194,304 elements"),
        ("user.py:fine --example user.py:fine", 2, "the example fine() raises TypeError"),
        ("user.py:raises --example user.py:example", 3, "ValueError at user.py:4: \\x1b[31mno"),
        ("user.py:returns_nothing --arg float32[n]", 3, "returns no array"),
        ("user.py:crashes --arg float32[n]", 3, "kills the process (SIGSEGV) at user.py:5"),
        ("user.py:hangs --arg float32[n]", 3, "hangs at user.py:7"),
    ],
)
def test_trouble_gets_one_clear_message(arguments, status, message, tmp_path):
    (tmp_path / "user.py").write_text(TROUBLE)
    (tmp_path / "broken.py").write_text("def (")
    done = difffuzz("check", *arguments.split(), cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert message in line
    assert done.returncode == status


def test_a_crash_on_varied_inputs_is_a_finding_and_prints_stay_out_of_json(tmp_path):
    (tmp_path / "user.py").write_text(TROUBLE)
    flags = ["--example", "user.py:example", "--seed", 1, "--json"]
    done = difffuzz("check", "user.py:crashes_far_out", *flags, cwd=tmp_path)
    (finding,) = json.loads(done.stdout)["findings"]
    assert (done.returncode, finding["severity"], finding["inputs"]) == (1, "crash", "extreme")
    done = difffuzz("check", "user.py:fine", *flags, "--cases", 3, cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)["findings"]) == (0, [])
