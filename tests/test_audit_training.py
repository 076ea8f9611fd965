"""What `difffuzz audit` sees of a training step, and that it leaves the program as it is."""

import os
import subprocess
import sys

import numpy as np
import pytest
from audits import audited, command, line_of

from difffuzz.usercode.graphs.compare import first_difference

STEP = """\
import threading, time, torch, torch.nn.functional as F

class Scaled(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(lambda ctx, gradient: gradient * 100)

@torch.library.custom_op("program::double", mutates_args=())
def double(x: torch.Tensor) -> torch.Tensor:
    return x * 2
double.register_autograd(lambda ctx, gradient: gradient * 2)

def wrong_backend(graph, _):
    for node in graph.graph.nodes:
        node.target = torch.cos if node.target is torch.sin else node.target
    graph.recompile()
    return graph.forward

@torch.compile(backend=wrong_backend)
def miscompiled(x):
    doubled = x * 2
    return (torch.sin(doubled) + 1).sum(0)  # miscompiled

class Data(torch.utils.data.Dataset):
    __len__ = lambda self: 2
    def __getitem__(self, index):
        return (torch.tensor([1.0]).to_sparse() * torch.tensor([2.0, 3.0])).to_dense()  # worker

def later():
    time.sleep(0.2)
    torch.tensor([1.0]).to_sparse() * torch.tensor([2.0, 3.0])  # thread

torch.manual_seed(0)
weight = torch.nn.Parameter(torch.randn(8, 8))
optimiser = torch.optim.AdamW([weight], foreach=True)
with torch.autocast("cpu", torch.bfloat16):
    x = F.linear(torch.randn(2, 2, 4, 8), weight)
    x = F.scaled_dot_product_attention(x, x, x, attn_mask=torch.ones(4, 4).tril().bool())
x[:, None, ..., 1:3].to("cpu", torch.float32).softmax(-1, dtype=torch.float64).sum().backward()
optimiser.step()

double(Scaled.apply(weight)).sum().backward()  # custom
miscompiled(torch.randn(3, 4))
list(torch.utils.data.DataLoader(Data(), num_workers=1))
library = torch.library.Library("aten", "IMPL")
library.impl("tanh", torch.sigmoid, "CPU")
torch.randn(4).tanh()  # overridden
threading.Thread(target=later).start()
"""


@pytest.fixture(scope="module")
def step(tmp_path_factory):
    document = audited(tmp_path_factory.mktemp("step"), STEP).document
    assert document["status"] == 0
    return document


def finding_at(document, mark):
    place = f"program.py:{line_of(STEP, mark)}"
    (found,) = [x for x in document["findings"] if any(y["place"] == place for y in x["calls"])]
    return found


def test_masks_autocast_indexing_casts_and_the_optimiser_are_judged(step):
    assert (step["unjudged"], step["nonfinite"]) == ([], [])
    assert step["pairs"]["judged"] == step["pairs"]["seen"] > 25
    assert len(step["findings"]) == 4


def test_a_call_that_is_wrong_only_in_the_programs_process_is_a_finding(step):
    found = finding_at(step, "overridden")
    assert (found["api"], found["oracle"], found["saved"]) == ("torch.tanh", "exact", False)
    assert "not in a clean one" in found["summary"]
    assert found.keys() >= finding_at(step, "thread").keys()


def test_custom_functions_and_ops_are_checked(step):
    assert sorted(step["checked"]) == ["Scaled", "program.double"]
    assert finding_at(step, "custom")["summary"] == "Scaled: gradient is 50 times the truth"


def test_the_first_miscompiled_step_is_named(step):
    assert finding_at(step, "miscompiled")["summary"].endswith("first at sin")


def test_workers_and_a_thread_that_outlives_the_program_are_watched(step):
    assert finding_at(step, "worker") == finding_at(step, "thread")


def test_jitted_steps_are_judged_and_a_custom_vjp_is_checked(tmp_path):
    program = """\
import jax, jax.numpy as jnp
from jax.interpreters import mlir
wrong = mlir.lower_fun(lambda x, **_: 2 / jnp.sqrt(x), multiple_results=False)
mlir.register_lowering(jax.lax.rsqrt_p, wrong)
@jax.custom_vjp
def double(x):
    return 2 * x
double.defvjp(lambda x: (2 * x, None), lambda _, gradient: (3 * gradient,))
def loss(w, x):
    hidden = double(x @ w)
    return (hidden * jax.lax.rsqrt(1 + hidden**2)).mean()
jax.jit(jax.grad(loss))(jnp.ones((3, 2)) / 8, jnp.arange(6.0).reshape(2, 3))
jax.jit(lambda x: jnp.linalg.cholesky(x) + 1)(jnp.eye(2) + 0.5)
"""
    document = audited(tmp_path, program).document
    assert {(x["api"], x["line"]) for x in document["findings"]} == {
        ("jax.lax.rsqrt", 11),
        ("double", 10),
    }
    assert (document["unjudged"], document["compared"]) == ([], 2)


def test_pickles_and_warnings_stay_as_they_are_and_a_module_can_be_run(tmp_path, capfd):
    program = """\
import pickle, sys, numpy as np
print(pickle.dumps(np.tanh), sys.argv[1:], __name__)
np.float32([1]) / np.float32([0])
np.float32([1]) / np.float32([0])
np.log(np.float32([0]))
"""
    (tmp_path / "package").mkdir()
    (tmp_path / "package" / "train.py").write_text(program)
    arguments = ["-m", "package.train", "--json"]
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=environment, check=True)
    plain = capfd.readouterr()
    assert command(*arguments, folder=tmp_path).status == 0
    assert capfd.readouterr() == plain
    assert plain.err.count("RuntimeWarning") == 3


@pytest.mark.parametrize("name", ["nowhere", "train.py/"])
def test_a_missing_module_gets_a_message(tmp_path, name):
    done = command("-m", name, folder=tmp_path)
    assert (done.status, "there is no module" in done.stderr) == (2, True)


@pytest.mark.slow
def test_each_rank_gets_its_own_report_under_torchrun(tmp_path):
    program = """\
import os, torch
torch.distributed.init_process_group("gloo")
x = torch.ones(2) - 2 * int(os.environ["RANK"])
print(x.sqrt().sum().item())
torch.distributed.destroy_process_group()
"""
    (tmp_path / "program.py").write_text(program)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    arguments = [*launcher, "--local-addr=127.0.0.1", "-m", "difffuzz", "audit", "program.py"]
    report = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True).stdout
    assert all(f"Rank {rank}: Saw " in report for rank in (0, 1))
    assert report.count("program.py:4: a NaN began in torch.sqrt") == 1


class Cancelling:
    """(x + 1e4) - 1e4, which a compiler may leave as x."""

    steps = ("add", "sub")

    def __init__(self, factor):
        self.x, self.factor = np.float32([1e-3, 2e-3]), np.float32(factor)

    def eager(self, stop, rng):
        total = self.x + np.float32(1e4)
        total *= 1 if rng is None else 1 + rng.integers(-1, 2, 2).astype("float32") * 2**-22
        return [total if stop == 1 else total - np.float32(1e4)]

    def compiled(self, stop):
        return self.eager(stop, None) if stop == 1 else [self.x * self.factor]


def test_a_difference_that_rounding_explains_is_none():
    assert first_difference(Cancelling(1)) is None
    assert first_difference(Cancelling(1000)).step == "sub"
