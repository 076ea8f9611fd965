"""`difffuzz check`, on the examples and on functions with and without faults."""

import json
import pickle
import re
import runpy
import sys
from collections import OrderedDict, defaultdict, namedtuple
from dataclasses import replace
from types import MappingProxyType

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from correct_functions import FUNCTIONS
from helpers import ROOT, difffuzz, run_script
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from difffuzz import BadInput, CannotRun, CheckFinding, assert_correct, check
from difffuzz.usercode.check.inputs import trees

RAGGED, BACKWARD, PORT = (
    runpy.run_path(ROOT / "examples" / f"{name}.py")
    for name in ("ragged_log_softmax", "custom_backward", "jax_port")
)
VECTOR = ["float32[n]"]
SLOW_TO_COMPILE = ("jax layer norm", "jax mlp")


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    torch.set_num_threads(1)


def checked(function, cases=6, **options):
    return check(function, cases=cases, seconds=1e6, **options)


def only_finding(function, **options):
    """Its snippet fails, once it has been told the functions that it has no way to import."""
    (finding,) = checked(function, **options).findings
    given = {"f": getattr(function, "apply", function) if isinstance(function, type) else function}
    lines = [x for x in finding.snippet.splitlines() if not re.match(r"[fg] = (?!jax.jit)", x)]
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
    assert finding.oracle is None


@pytest.mark.parametrize("cases", [20, pytest.param(200, marks=pytest.mark.slow)])
def test_a_correct_ragged_log_softmax_passes(cases):
    options = {"against": RAGGED["reference"], "example": RAGGED["scores"](), "cases": cases}
    assert not checked(RAGGED["correct"], **options).findings


def test_a_shift_by_an_excluded_element_is_caught_where_it_overflows():
    options = {"against": RAGGED["but_the_first"], "example": RAGGED["scores"](), "cases": 30}
    finding = only_finding(RAGGED["but_the_first_shifted_by_it"], **options)
    assert (finding.inputs, finding.severity, finding.got) == ("extreme", "range", np.inf)
    assert (finding.elements, finding.oracle) == (2, "peer")


def test_a_doubled_gradient_that_gradcheck_passes_is_caught():
    x = torch.tensor([0.5, -1.0], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(BACKWARD["SmallLoss"].apply, x)
    finding = only_finding(BACKWARD["SmallLoss"], args=VECTOR)
    assert finding.summary == "SmallLoss: gradient is 2 times the truth"
    assert finding.oracle == "relation"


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
        (
            torch.sin,
            lambda x, v: v * ((x + 1e-7).sin() - x.sin()) / 1e-7,
            "though right in float64",
        ),
    ],
)
def test_a_wrong_backward_gets_its_cause(forward, backward, cause):
    assert cause in only_finding(with_backward(forward, backward), args=VECTOR).summary


def test_a_backward_that_is_wrong_only_on_extreme_inputs_is_caught():
    clamped = with_backward(lambda x: x.clamp(max=50), lambda x, v: v)
    finding = only_finding(clamped, args=VECTOR, cases=100)
    assert "gradient by argument 0 is wrong" in finding.summary
    assert finding.inputs == "extreme"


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
    assert finding.oracle == "relation"


@pytest.mark.parametrize("name", ["port", "with_default_gelu", "with_default_ddof"])
@pytest.mark.parametrize(
    "effort", [{"checks": ["value"]}, pytest.param({"cases": 20}, marks=pytest.mark.slow)]
)
def test_a_port_that_trusts_a_default_is_caught(name, effort):
    options = {"against": PORT["original"], "args": ["float32[2,3]", "float32[3,8]"], **effort}
    if name == "port":
        assert not checked(PORT[name], **options).findings
    else:
        assert "differs from original" in only_finding(PORT[name], **options).summary


def test_numpy_functions_are_judged_by_shape_by_float64_and_by_their_inputs():
    by_rows = only_finding(
        lambda x: np.sum(x, 0), against=lambda x: np.sum(x, 1), args=["float32[n,k]"]
    )
    assert (by_rows.check, by_rows.oracle) == ("shape", "peer")
    far_off = (np.float32([1e4, 1e4 + 1, 1e4 + 3]),)
    variance = only_finding(lambda x: np.mean(x * x) - np.mean(x) ** 2, example=far_off)
    assert (variance.severity, variance.inputs, variance.oracle) == ("wrong", "example", "wider")
    assert only_finding(lambda x: np.negative(x, out=x), args=VECTOR).check == "mutation"


@pytest.mark.parametrize(
    ("name", "cases"),
    [(name, 5) for name in FUNCTIONS if name not in SLOW_TO_COMPILE]
    + [pytest.param(name, 40, marks=pytest.mark.slow) for name in FUNCTIONS],
)
def test_a_correct_function_passes(name, cases):
    function, specs = FUNCTIONS[name]
    result = checked(function, args=specs, cases=min(cases, 12) if "jax" in name else cases)
    assert not result.findings, str(result)
    has_slopes = result.library != "numpy" and name != "zero"  # of that, no difference converges
    assert ("gradients" in result.checked) == has_slopes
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
    assert checked(record, example=(example, "mean"), cases=30).ok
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

    result = checked(record, args=["float32[n,k]:2..3", "int64[n]:0..<k", "0.5"], cases=50)
    assert "raised" not in result.cases
    assert len(set(seen)) > 3


def test_a_strategy_is_drawn_from_and_shrunk_within():
    strategy = arrays("float32", st.integers(3, 9), elements=st.floats(-9, 9, width=32))
    finding = only_finding(np.abs, against=np.positive, args=[strategy])
    assert finding.inputs == "drawn"
    assert 3 <= finding.elements <= 4


def test_a_nudge_past_the_edge_of_a_domain_does_not_shrink_the_tolerance():
    def by_factors(x):
        return np.sqrt((1 - x) * (1 + x))

    near_one = (np.float32([1 - 2.0**-24, 0.5]),)
    assert checked(
        lambda x: np.sqrt(1 - x * x) + 1e-3, against=by_factors, example=near_one, cases=1
    ).ok


Pair = namedtuple("Pair", "left right")


class Output(OrderedDict):
    pass


def test_leaves_go_by_the_text_of_their_keys_through_any_container():
    top = torch.ones(1).max(0)
    tree = [
        {2: None, 10: "a"},
        Output(y=Pair(1, 2), x=MappingProxyType({"k": torch.Size([3])})),
        top,
    ]
    assert list(trees.leaves(tree)) == [
        ((0, 10), "a"),
        ((0, 2), None),
        ((1, "x", "k", 0), 3),
        ((1, "y", 0), 1),
        ((1, "y", 1), 2),
        ((2, 0), top.values),
        ((2, 1), top.indices),
    ]


def test_mapping_keeps_the_users_order_and_gives_containers_that_a_snippet_can_write():
    visited = []

    def number(path, _):
        visited.append(path)
        return len(visited)

    tree = {"b": Pair(None, [0]), "a": defaultdict(list, z=torch.Size([3]), y=Output(k=()))}
    assert repr(trees.map_with_path(number, tree)) == (
        "{'b': Pair(left=1, right=[2]), 'a': {'z': 3, 'y': {'k': ()}}}"
    )
    assert visited == [("b", 0), ("b", 1, 0), ("a", "z")]


def test_a_finding_without_an_oracle_is_built_compared_and_unpickled_as_in_0_1():
    old = CheckFinding("id", "", "value", "wrong", "near", 1.0, 2.0, "float32", 1, "")
    new = replace(old, oracle="wider")
    assert (old, hash(old)) == (new, hash(new))
    assert pickle.loads(pickle.dumps(new)).oracle == "wider"
    del vars(old)["oracle"]
    assert pickle.loads(pickle.dumps(old)).oracle is None


def test_the_assertion_form():
    assert_correct(torch.sin, args=VECTOR, cases=5)
    with pytest.raises(AssertionError, match="gradient is 2 times the truth"):
        assert_correct(BACKWARD["SmallLoss"], args=VECTOR, cases=5)
    with pytest.raises(BadInput, match="either an example or specs"):
        assert_correct(torch.sin)
    with pytest.raises(CannotRun, match="raises ZeroDivisionError"):
        assert_correct(lambda x: 1 / 0, args=VECTOR)


USER_FILE = """\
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
def in_place(x): x += 1
"""


BAD_COMMANDS = [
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
    ("user.py:hangs --arg float32[n] --seconds 0.1", 3, "hangs at user.py:7"),
]
CRASH = "user.py:crashes_far_out --example user.py:example --seed 1 --json"
NOISY = "user.py:fine --example user.py:example --seed 1 --json --cases 3"
AS_TEXT = "user.py:in_place --arg float32[n] --cases 1"

# The command forks, which a process that has used JAX must not. So these share a fresh one.
RUN_COMMANDS = """\
import json, os, sys
from pathlib import Path
from difffuzz.cli import main
from difffuzz.usercode.check import supervisor
supervisor.HANG_SECONDS = 0.1
os.chdir(folder)
outcomes = {}
for command in commands:
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), descriptor)
    sys.argv = ["difffuzz", "check", *command.split()]
    try:
        main()
    except SystemExit as exit:
        outcomes[command] = exit.code, Path("stdout").read_text(), Path("stderr").read_text()
Path("outcomes.json").write_text(json.dumps(outcomes))
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """The exit status, stdout and stderr of each `difffuzz check`."""
    folder = tmp_path_factory.mktemp("check")
    (folder / "user.py").write_text(USER_FILE)
    (folder / "broken.py").write_text("def (")
    commands = [*(command for command, *_ in BAD_COMMANDS), CRASH, NOISY, AS_TEXT]
    done = run_script(f"folder, commands = {str(folder)!r}, {commands!r}\n{RUN_COMMANDS}")
    assert done.returncode == 0, done.stderr or (folder / "stderr").read_text()
    return json.loads((folder / "outcomes.json").read_text())


@pytest.mark.parametrize(("command", "status", "message"), BAD_COMMANDS)
def test_a_bad_command_or_function_gets_one_clear_message(outcomes, command, status, message):
    got_status, _, stderr = outcomes[command]
    (line,) = stderr.splitlines()
    assert message in line
    assert got_status == status


def test_a_crash_on_varied_inputs_is_a_finding(outcomes):
    status, stdout, _ = outcomes[CRASH]
    (finding,) = json.loads(stdout)["findings"]
    assert (status, finding["severity"], finding["inputs"]) == (1, "crash", "extreme")
    assert finding["oracle"] is None


def test_the_command_prints_the_report(outcomes):
    status, stdout, _ = outcomes[AS_TEXT]
    assert status == 1
    assert stdout.startswith("wrong  in_place: changes argument 0 in place at user.py:11")


def test_what_the_function_prints_stays_out_of_the_json(outcomes):
    status, stdout, stderr = outcomes[NOISY]
    assert (status, json.loads(stdout)["findings"]) == (0, [])
    assert "noise" in stderr


def test_a_lost_chain_rule_is_explained_in_under_15_lines():
    result = checked(BACKWARD["StepByGradient"], args=VECTOR, seed=1)
    assert "backward is not linear in the incoming gradient" in str(result)
    assert len(str(result).splitlines()) < 15


def test_the_command_reports_a_lost_chain_rule_with_a_snippet_that_runs(monkeypatch):
    function = f"{ROOT}/examples/custom_backward.py:StepByGradient"
    done = difffuzz("check", function, "--arg", *VECTOR, "--cases", 2, "--seed", 1, "--json")
    (finding,) = json.loads(done.stdout)["findings"]
    assert (done.returncode, finding["library"], finding["check"]) == (1, "user", "gradient")
    assert (finding["elements"], finding["oracle"]) == (1, "relation")
    monkeypatch.setattr(sys, "path", [*sys.path])  # the snippet adds to it
    with pytest.raises(AssertionError, match="expected"):
        exec(finding["snippet"], {})
