"""How workers treat a GPU, tried on a stand-in that fails as CUDA does."""

import os

import pytest
from helpers import cli, committed, dense, derivative_of, judge_of, planted

from difffuzz.backends import installer
from difffuzz.backends.dialects import dialects
from difffuzz.backends.pool import Pool
from difffuzz.backends.releases import Release
from difffuzz.engine.executors import local
from difffuzz.engine.plan import make_plan
from difffuzz.execute.implementation import Implementation
from difffuzz.model.outcome import Crashed, Obstructed, Refused, Returned
from difffuzz.ops.api import Api
from difffuzz.registry import REGISTRY
from difffuzz.report.snippet import python_snippet

LONG = dense([1, 2, 3])


@pytest.fixture(scope="module")
def gpu_host():
    with pytest.MonkeyPatch.context() as patch, Pool([]) as pool:
        patch.setenv("CUDA_VISIBLE_DEVICES", "0")
        for name, plant in (("torch:cuda", "pretend_gpu"), ("jax:cuda", "pretend_jax_gpu")):
            with planted(plant):
                pool.get(name)
        patch.undo()
        yield pool


def outcome_of(backend, judge):
    return Implementation(backend, backend.apis(judge.op, judge.case)[0]).examine(judge)[0]


def evaluated(backend, expression):
    return backend.run(Api(f"(lambda a: {expression})"), judge_of("sin", LONG).case).result


@pytest.mark.parametrize("name", [name for name, x in dialects().items() if not x.gpu])
@pytest.mark.parametrize(("platforms", "left"), [("cuda", "cpu"), ("", "cpu"), ("tpu,cpu",) * 2])
def test_a_backend_for_the_cpu_is_shown_no_gpu(name, platforms, left):
    seen = dialects()[name].without_gpu({"CUDA_VISIBLE_DEVICES": "0", "JAX_PLATFORMS": platforms})
    assert seen["CUDA_VISIBLE_DEVICES"] == ""
    assert seen.get("JAX_PLATFORMS") == (left if name.startswith("jax") else None)


def test_so_is_its_snippet():
    assert '"jax_platforms", "cpu"' in python_snippet(committed()["i0-b875df71"])


def test_that_reaches_its_worker(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setenv("NPY_A_WORKER_OF_ITS_OWN", "1")
    with Pool(["numpy"]) as pool:
        assert (
            evaluated(pool.get("numpy"), "len(__import__('os').getenv('CUDA_VISIBLE_DEVICES'))")
            == 0
        )


@pytest.mark.slow
def test_the_compiler_works_on_a_machine_with_a_gpu(planted_pool, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    backend = planted_pool("pretend_gpu").get("torch:compile")
    assert isinstance(outcome_of(backend, judge_of("square", LONG)), Returned)


def test_an_import_that_starts_cuda_comes_after_the_fork(gpu_host):
    backend = gpu_host.get("torch:cuda")
    assert backend.environment.gpu == "Pretend GPU"
    assert isinstance(
        outcome_of(backend, derivative_of(judge_of("sin", LONG), 1, "forward")), Returned
    )
    backend.refresh()
    assert isinstance(outcome_of(backend, judge_of("sin", LONG)), Returned)


def test_tf32_is_off_by_the_newer_switches(gpu_host):
    switches = "matmul.fp32_precision, cudnn.conv.fp32_precision"
    assert evaluated(gpu_host.get("torch:cuda"), f"torch.tensor({{{switches}}} == {{'ieee'}})")


@pytest.mark.parametrize("op", ["tan", "tanh"], ids=["it says so", "it does not"])
def test_an_error_that_poisons_the_context_costs_one_call(gpu_host, op):
    backend = gpu_host.get("torch:cuda")
    assert type(outcome_of(backend, judge_of(op, LONG))) is Refused
    assert isinstance(outcome_of(backend, judge_of("sin", LONG)), Returned)


@pytest.mark.parametrize("name", ["torch:cuda", "jax:cuda"])
def test_a_kernel_s_fault_is_a_crash_though_it_comes_late(gpu_host, name):
    outcome = outcome_of(gpu_host.get(name), judge_of("cosh", LONG))
    assert isinstance(outcome, Crashed)
    assert "illegal memory access" in outcome.message
    assert isinstance(outcome_of(gpu_host.get(name), judge_of("sin", LONG)), Returned)


@pytest.mark.parametrize("name", ["torch:cuda", "jax:cuda"])
def test_a_lack_of_its_memory_is_no_finding(gpu_host, name):
    outcome = outcome_of(gpu_host.get(name), judge_of("sinh", LONG))
    assert isinstance(outcome, Obstructed)
    assert outcome.message.startswith("memory ran out")


@pytest.mark.parametrize(
    ("mebibytes", "backends", "jobs", "on_gpu"),
    [
        ("80000", [], 8, 8),
        ("8500", [], 8, 2),
        ("8500", ["torch:cuda"], 4, 4),
        ("8500", ["torch:cuda", "jax:cuda"], 2, 2),
        ("[N/A]", [], 8, 1),
        ("100", ["torch"], 8, 8),
    ],
)
def test_the_jobs_fit_the_gpu(monkeypatch, tmp_path, mebibytes, backends, jobs, on_gpu):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{mebibytes}'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(local, "has_gpu", lambda: True)
    monkeypatch.setattr(local, "usable_memory", lambda: 2**40)
    monkeypatch.setattr(local, "ProcessExecutor", lambda *counts: counts[:2])
    plan, warnings = make_plan([REGISTRY.ops["sin"]], backends, [], 1), []
    assert local.local_executor(plan, 8, warnings.append) == (jobs, on_gpu)
    assert bool(warnings) == (jobs < 8)


def test_a_release_of_jax_gets_its_cuda_plugin(monkeypatch, tmp_path):
    release, commands, said = Release.of("jax", "0.6.2"), [], []

    def step(_, command):
        commands.append(" ".join(map(str, command)))
        release.python.parent.mkdir(parents=True, exist_ok=True)
        release.python.touch()

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(installer, "_step", step)
    monkeypatch.setattr(
        installer, "_fitting_python", lambda _: min(installer.interpreters.installed())
    )
    for for_gpu in (False, True, True, False):
        installer.install(release, said.append, for_gpu=for_gpu)
    assert [x.split()[-2] for x in commands if " pip " in x] == [
        "jax[cpu]==0.6.2",
        "jax[cuda12]==0.6.2",
    ]
    assert "up to about 700 MB of disk" in said[0]
    assert "up to about 4.5 GB of disk" in said[2]


@pytest.mark.parametrize("backend", ["torch:cuda", "jax:cuda"])
def test_a_gpu_that_is_absent_gets_one_message(backend, tmp_path):
    done = cli("run", "--op", "sin", "--backend", backend, "--corpus", tmp_path)
    assert done.returncode == 3
    (message,) = done.stderr.splitlines()
    assert message.startswith(f"Error: {backend} has no CUDA device: ")
