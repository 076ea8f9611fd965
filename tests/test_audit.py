"""`difffuzz audit`, on the example and on small programs."""

import builtins
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from audits import audited, command
from helpers import BROADCAST_BUG, ROOT, difffuzz, environment, run_script

from difffuzz import audit

TRAINING = ROOT / "examples" / "train_transformer.py"


def places(document):
    return {(x["api"], call["place"]) for x in document["findings"] for call in x["calls"]}


@pytest.mark.slow
def test_the_examples_broadcast_mask_is_traced_to_its_line_and_shrunk(tmp_path):
    done = command("--json", TRAINING, "--mask", "--steps", 1, folder=tmp_path)
    (finding,) = [x for x in done.document["findings"] if x["severity"] == "wrong"]
    assert (done.status, finding["id"], finding["elements"]) == (1, BROADCAST_BUG, 3)
    assert "kept * weights" in TRAINING.read_text().splitlines()[finding["line"] - 1]
    assert (tmp_path / "corpus" / f"{BROADCAST_BUG}.json").exists()


@pytest.mark.slow
def test_without_the_mask_nothing_is_wrong_and_the_program_prints_the_same(tmp_path):
    arguments = [TRAINING, "--steps", "3"]
    plain = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    done = difffuzz("audit", *arguments, cwd=tmp_path)
    assert done.returncode == 0
    assert done.stdout.startswith(plain.stdout)
    assert "it has no op: " in done.stdout
    assert " 0 gradients" not in done.stdout


def test_a_program_prints_what_it_would_have_and_then_comes_the_report(tmp_path, capfd):
    program = "import numpy as np, sys\nprint(np.float32([1, 2]) / 4, sys.argv[1:], __name__)\n"
    (tmp_path / "program.py").write_text(program)
    done = command("program.py", "--json", folder=tmp_path)
    assert capfd.readouterr().out == "[0.25 0.5 ] ['--json'] __main__\n"
    assert done.status == 0
    assert done.stdout == (
        "Saw 1 call, and judged a sample of 1 and 0 gradients. That covers 1 of 1 pair of a line "
        "and a function (100%).\n"
        "Found no wrong result among those, and no NaN or inf that matters.\n"
    )


def test_functions_methods_operators_and_neighbours_are_seen(tmp_path):
    program = """\
import numpy as np
from scipy import sparse
from scipy.special import i0
import helper, pickle
i0(711.5)
helper.norm(np.array([3e170, 4e170]))
np.array([3e170, -4e170]).std()
sparse.csr_array(np.ones((1, 1))) @ sparse.coo_array(np.ones(1))
match 1 + 2j:
    case 1 + 2j:
        assert np.add.reduce([1, 2]) == 3 and isinstance(np.add, np.ufunc)
assert pickle.loads(pickle.dumps(np.add)) == np.add
"""
    helper = "import numpy as np\ndef norm(x): return np.linalg.norm(x)\n"
    document = audited(tmp_path, program, helper=helper).document
    assert document["status"] == 0
    assert places(document) >= {
        ("scipy.special.i0", "program.py:5"),
        ("numpy.linalg.norm", "helper.py:2"),
    }
    assert [(x["api"], x["place"]) for x in document["expected"]] == [("numpy.std", "program.py:7")]


def test_an_operator_of_numpy_is_judged(tmp_path):
    done = audited(
        tmp_path, "import numpy as np\nx = np.float32([1, 2])\n(x * x - x @ x).mean(0)\n"
    )
    assert (done.status, done.document["judged"], done.document["findings"]) == (0, 4, [])


@pytest.fixture(scope="module")
def torch_program(tmp_path_factory):
    """One program serves several tests, as each audit imports torch twice."""
    program = """\
import torch, torch.nn.functional as F
torch.expm1(torch.tensor([-20.0]))
torch.expm1(torch.tensor([-20.0], requires_grad=True))
table, bags = torch.arange(15.0).reshape(5, 3), torch.tensor([[0, 1], [3, 4]])
F.embedding_bag(bags, table)
F.embedding_bag(bags, table, mode="sum", per_sample_weights=table[:2, :2])
torch.tensor([1.0]).to_sparse() * torch.tensor([2.0, 3.0])
torch.div(torch.full((3,), -2**63), torch.full((3,), -1), rounding_mode="trunc")
"""
    return audited(tmp_path_factory.mktemp("torch"), program)


def test_a_gradient_is_judged_only_where_an_input_requires_one(torch_program):
    (finding,) = [x for x in torch_program.document["findings"] if x["api"] == "torch.expm1"]
    assert [call["place"] for call in finding["calls"]] == ["program.py:3"]
    assert (finding["check"], finding["severity"]) == ("gradient", "precision")
    assert torch_program.document["gradients"] == 1


def test_a_call_that_kills_the_program_is_still_judged(torch_program):
    assert "program.py ended with SIGFPE" in torch_program.stderr
    assert places(torch_program.document) == {
        ("torch.expm1", "program.py:3"),
        ("torch.mul", "program.py:7"),
        ("torch.div", "program.py:8"),
    }


def test_an_op_that_has_only_relations_is_judged(torch_program):
    unjudged = {each["api"] for each in torch_program.document["unjudged"]}
    assert "torch.nn.functional.embedding_bag" not in unjudged
    assert torch_program.document["pairs"]["judged"] == torch_program.document["pairs"]["seen"]


def test_a_wrong_call_is_traced_to_its_line_shrunk_and_saved(torch_program):
    (finding,) = [x for x in torch_program.document["findings"] if x["severity"] == "wrong"]
    assert (torch_program.status, finding["id"], finding["elements"]) == (1, BROADCAST_BUG, 3)
    assert (finding["line"], finding["oracle"]) == (7, "exact")
    assert (torch_program.folder / "corpus" / f"{BROADCAST_BUG}.json").exists()


def test_a_loss_of_precision_alone_does_not_fail_the_audit(tmp_path):
    plant = (
        "from scipy import special\nreal = special.erf\nspecial.erf = lambda x: real(x) * 1.0001\n"
    )
    program = "import numpy as np, scipy.special\nscipy.special.erf(np.float32([0.5]))\n"
    done = audited(tmp_path, program, {"PYTHONPATH": str(tmp_path)}, sitecustomize=plant)
    assert [each["severity"] for each in done.document["findings"]] == ["precision"]
    assert done.status == 0


@pytest.fixture(scope="module")
def jax_program(tmp_path_factory):
    program = """\
import jax, jax.numpy as jnp, jax.scipy.special as special
special.digamma(jnp.float32([0.0]))
jax.jit(lambda x: jnp.sin(x))(1.0)
jnp.unwrap(jnp.float32([0, 1, 7, 14]))
"""
    return audited(tmp_path_factory.mktemp("jax"), program).document


def test_eager_jax_is_judged(jax_program):
    assert places(jax_program) == {("jax.scipy.special.digamma", "program.py:2")}


def test_a_jitted_call_and_an_op_that_has_only_a_peer_are_judged(jax_program):
    assert (jax_program["pairs"]["judged"], jax_program["unjudged"]) == (3, [])


def test_a_fault_in_an_op_with_no_formula_is_found_and_names_its_oracle(tmp_path):
    plant = """\
import functools, numpy
@functools.wraps(real := numpy.interp)
def interp(*args, right=None, **options):
    return real(*args, **options)
numpy.interp = interp
"""
    program = """\
import numpy as np
knots, heights = np.array([0.0, 1, 4]), np.array([1.0, 3, 8])
np.interp(np.array([0.5, 5]), knots, heights)
np.interp(np.array([0.5, 5]), knots, heights, right=2.0)
np.unwrap(heights)
"""
    variables = {"PYTHONPATH": str(tmp_path)}
    document = audited(tmp_path, program, variables, sitecustomize=plant).document
    (finding,) = document["findings"]
    assert (finding["api"], finding["line"], finding["oracle"]) == ("numpy.interp", 4, "reference")
    reason = "it has no formula, and no other oracle can say"  # NumPy's unwrap is the peer
    assert {"api": "numpy.unwrap", "reason": reason, "calls": 1} in document["unjudged"]
    report = command("program.py", folder=tmp_path, variables=variables).stdout
    assert report.startswith("program.py:4: numpy.interp gives 8.0 where ")


def test_an_argument_that_the_op_lacks_raises_no_false_alarm(tmp_path):
    program = """\
import numpy as np
x = np.float32([1, 2, 4])
np.equal(x, np.float32([1.0001, 2, 4]), signature="ee->?")
np.sum(x, initial=5)
x.sum(where=x > 1)
np.var(x)
"""
    done = audited(tmp_path, program)
    assert (done.status, done.document["findings"], done.document["judged"]) == (0, [], 3)
    assert {x["reason"].split()[-1] for x in done.document["unjudged"]} == {"signature"}
    assert not (tmp_path / "corpus").exists()


def test_a_call_that_was_misread_is_not_blamed_on_the_programs_process(tmp_path):
    program = """\
import numpy as np
x = np.arange(12.0).reshape(2, 3, 2)
np.concatenate((x, x), axis=None)
x.swapaxes(1, 2).ravel(order="K")
x.sum()
"""
    assert audited(tmp_path, program).document["findings"] == []


def test_repeats_are_sampled_and_a_large_array_is_cropped(tmp_path):
    program = """\
import numpy as np, scipy.special
for _ in range(5000):
    np.negative(np.float32([1]))
scipy.special.ndtr(np.linspace(1, 2, 5_000_000, dtype=np.float32))
"""
    document = audited(tmp_path, program, environment("long_arrays")).document
    assert document["judged"] < 30 < 5000 < document["calls"]
    assert places(document) == {("scipy.special.ndtr", "program.py:4")}


@pytest.mark.parametrize(
    ("source", "message"),
    [("raise SystemExit(7)", "ended with exit status 7"), ("pass", "made no call that could be")],
)
def test_a_program_that_fails_or_has_no_arrays_gets_a_message(tmp_path, source, message):
    done = audited(tmp_path, source)
    assert done.status == 3
    assert message in done.stderr


def test_a_missing_script_gets_a_message(tmp_path):
    done = command("nowhere.py", folder=tmp_path)
    assert (done.status, done.stderr.count("\n")) == (2, 1)


def test_the_context_manager_reports_and_removes_its_hooks(capsys):
    def hooks():
        in_torch = torch.overrides.has_torch_function, torch.overrides.has_torch_function((1,))
        return type(np), builtins.__import__, in_torch

    before = hooks()
    with audit() as result, np.errstate(over="ignore"):
        assert hooks() != before
        np.linalg.norm(np.array([3e170, 4e170]))
    assert hooks() == before
    (finding,) = result.findings
    assert (result.ok, finding["api"], finding["oracle"]) == (False, "numpy.linalg.norm", "exact")
    assert "np.linalg.norm(" in Path(__file__).read_text().splitlines()[finding["line"] - 1]
    assert capsys.readouterr().err == f"{result}\n"
    assert pickle.loads(pickle.dumps(result)) == result


@pytest.mark.slow
def test_the_context_manager_sees_torch_and_names_imported_before_it_and_changes_no_state():
    done = run_script(
        """\
import builtins, random, types
import numpy as np, torch, difffuzz
from scipy.special import i0
def state():
    modes = torch.overrides.has_torch_function, torch.overrides.has_torch_function((1,))
    draws = random.getstate(), np.random.get_state()[1].tobytes(), torch.get_rng_state().tolist()
    return type(np), id(i0), builtins.__import__, modes, draws
before = state()
with difffuzz.audit() as result:
    torch.tensor([1.0]).to_sparse() * torch.tensor([2.0, 3.0])
    i0(711.5)
    np.sin(1.0)
assert state() == before
print(result.ok, [each["line"] for each in result.findings])
"""
    )
    assert done.stdout == "False [10, 11]\n", done.stderr
    assert "<string>:10: torch.mul gives 0.0 where 3.0 is right" in done.stderr
