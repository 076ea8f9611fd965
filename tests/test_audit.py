"""`difffuzz audit`, on the example and on small programs."""

import json
import subprocess
import sys

import pytest
from helpers import BROADCAST_BUG, ROOT, difffuzz, run_script

TRAINING = ROOT / "examples" / "train_transformer.py"


@pytest.fixture
def audited(tmp_path):
    def audit(source, plant="", **neighbours):
        for name, text in {"program": source, **neighbours}.items():
            (tmp_path / f"{name}.py").write_text(text)
        done = difffuzz("audit", "--json", "program.py", cwd=tmp_path, plant=plant)
        return done, json.loads(done.stdout)

    return audit


def places(document):
    return {(x["api"], call["place"]) for x in document["findings"] for call in x["calls"]}


def test_a_broadcast_sparse_mask_is_traced_to_its_line_and_shrunk(tmp_path):
    done = difffuzz("audit", "--json", TRAINING, "--mask", "--steps", 2, cwd=tmp_path)
    (finding,) = [x for x in json.loads(done.stdout)["findings"] if x["severity"] == "wrong"]
    assert (done.returncode, finding["id"], finding["elements"]) == (1, BROADCAST_BUG, 3)
    assert "kept * weights" in TRAINING.read_text().splitlines()[finding["line"] - 1]
    assert (tmp_path / "corpus" / f"{BROADCAST_BUG}.json").exists()


def test_without_the_mask_nothing_is_wrong_and_the_program_prints_the_same(tmp_path):
    arguments = [TRAINING, "--steps", "3"]
    plain = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    done = difffuzz("audit", *arguments, cwd=tmp_path)
    assert done.returncode == 0
    assert done.stdout.startswith(plain.stdout)
    assert "it has no op: " in done.stdout
    assert "no rule for its dropout_p" in done.stdout
    assert " 0 gradients" not in done.stdout


def test_functions_methods_operators_and_neighbours_are_seen(audited):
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
    _, document = audited(program, helper=helper)
    assert document["status"] == 0
    assert places(document) >= {
        ("scipy.special.i0", "program.py:5"),
        ("numpy.linalg.norm", "helper.py:2"),
        ("numpy.std", "program.py:7"),
    }


def test_an_operator_of_numpy_is_judged(audited):
    done, document = audited("import numpy as np\nx = np.float32([1, 2])\nx * x - x @ x\n")
    assert (done.returncode, document["judged"], document["findings"]) == (0, 3, [])


def test_a_gradient_is_judged_only_where_an_input_requires_one(audited):
    program = """\
import torch
torch.expm1(torch.tensor([-20.0]))
torch.expm1(torch.tensor([-20.0], requires_grad=True))
"""
    done, document = audited(program)
    assert places(document) == {("torch.expm1", "program.py:3")}
    assert (done.returncode, document["findings"][0]["check"]) == (0, "gradient")


def test_eager_jax_is_judged_and_traced_calls_are_counted(audited):
    program = """\
import jax, jax.numpy as jnp, jax.scipy.special as special
special.digamma(jnp.float32([0.0]))
jax.jit(lambda x: jnp.sin(x))(1.0)
"""
    _, document = audited(program)
    assert places(document) == {("jax.scipy.special.digamma", "program.py:2")}
    traced = {"api": "jax.numpy.sin", "reason": "it is traced by jit, grad or vmap", "calls": 1}
    assert traced in document["unjudged"]


def test_an_argument_that_the_op_lacks_raises_no_false_alarm(audited, tmp_path):
    program = """\
import numpy as np
x = np.float32([1, 2, 4])
np.sum(x, initial=5)
x.sum(where=x > 1)
np.var(x)
"""
    done, document = audited(program)
    assert (done.returncode, document["findings"], document["judged"]) == (0, [], 1)
    assert {x["reason"].split()[-1] for x in document["unjudged"]} == {"initial", "where"}
    assert not (tmp_path / "corpus").exists()


def test_repeats_are_sampled_and_a_large_array_is_cropped(audited):
    program = """\
import numpy as np, scipy.special
for _ in range(5000):
    np.negative(np.float32([1]))
scipy.special.ndtr(np.linspace(1, 2, 5_000_000, dtype=np.float32))
"""
    _, document = audited(program, plant="long_arrays")
    assert document["judged"] < 30 < 5000 < document["calls"]
    assert places(document) == {("scipy.special.ndtr", "program.py:4")}


def test_a_call_that_kills_the_program_is_still_judged(audited):
    program = """\
import torch
torch.div(torch.full((3,), -2**63), torch.full((3,), -1), rounding_mode="trunc")
"""
    done, document = audited(program)
    assert "program.py ended with SIGFPE" in done.stderr
    assert places(document) == {("torch.div", "program.py:2")}


@pytest.mark.parametrize(
    ("source", "message"),
    [("raise SystemExit(7)", "ended with exit status 7"), ("pass", "made no call that could be")],
)
def test_a_program_that_fails_or_has_no_arrays_gets_a_message(audited, source, message):
    done, _ = audited(source)
    assert done.returncode == 3
    assert message in done.stderr


def test_a_missing_script_gets_a_message():
    done = difffuzz("audit", "nowhere.py")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


def test_the_context_manager_reports_and_leaves_everything_as_it_was():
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
    assert "<string>:10: torch.mul gives 0.0 for 3.0" in done.stderr
