"""What the machine does to a process is never blamed on a library, or on the user's function."""

import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time

import pytest
from helpers import (
    COMMAND,
    as_first_found,
    cli,
    dense,
    environment,
    eventually,
    findings_of,
    judge_of,
    on_each_backend,
)

from difffuzz.backends.pool import Pool
from difffuzz.corpus.history import may_be_down_to_the_cpu
from difffuzz.corpus.store import Corpus
from difffuzz.corpus.tried import read_tried
from difffuzz.execute.harmless import harmless_cases
from difffuzz.execute.implementation import Implementation
from difffuzz.machine import waiting
from difffuzz.model.finding import Environment
from difffuzz.model.outcome import Crashed, Obstructed, Returned
from difffuzz.registry import REGISTRY
from difffuzz.usercode.check import supervisor

EXP2 = ["--op", "exp2", "--backend", "numpy", "--dtype", "float32", "--cases", 8, "--seed", 1]
ONE_OFFS = {
    "killed_once": "was killed from outside (SIGKILL)",
    "supervisor_killed_once": "was killed from outside (SIGKILL)",
    "stops_once": "was stopped for over",
    "segfaults_once": "failed once (SIGSEGV), and not again",
}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")


@pytest.fixture(autouse=True)
def flag(tmp_path, monkeypatch):
    monkeypatch.setenv("PLANT_FLAG", str(tmp_path / "calls"))
    monkeypatch.setattr(waiting, "MAX_STOPPED_SECONDS", 1)
    return tmp_path / "calls"


def limited(limit, size, *arguments, cwd, plant=""):
    """As under `ulimit`."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=environment(plant),
        capture_output=True,
        text=True,
        timeout=300,
        preexec_fn=lambda: resource.setrlimit(limit, (size, size)),
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


@pytest.mark.parametrize("plant", [*ONE_OFFS, "stalls_once"])
def test_in_a_run_a_one_off_is_told_and_the_call_counts_as_what_it_gave_next(plant, tmp_path):
    done = cli("run", *EXP2, "--corpus", tmp_path, plant=plant)
    told = ONE_OFFS.get(plant, "failed once (no answer in ")
    assert (done.returncode, told in done.stderr, told in done.stdout) == (0, True, True)
    assert "No faults found" in done.stdout
    assert [+calls for calls in read_tried(Corpus(tmp_path)).values()] == [{"right": 8}] * 2


@pytest.fixture(scope="module")
def fixed_entry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    findings_of(folder, " ".join(map(str, EXP2)), "exp2_halved")
    assert "Recorded" in cli("replay", "--update", "--corpus", folder).stdout
    return [min(folder.glob("*.json")).stem, "--corpus", folder]


@pytest.mark.parametrize("plant", ONE_OFFS)
def test_in_a_replay_a_one_off_is_no_regression(plant, fixed_entry):
    done = cli("replay", *fixed_entry, plant=plant)
    assert (done.returncode, done.stdout.split()[0]) == (0, "fixed")
    assert ONE_OFFS[plant] in done.stderr


def test_a_replay_in_which_nothing_can_work_says_why(fixed_entry):
    done = cli("replay", *fixed_entry, plant="every_exp2_aborts")
    assert (done.returncode, done.stdout.split()[0]) == (3, "cannot-run")
    assert "even a harmless call fails (SIGABRT)" in done.stderr


@pytest.mark.parametrize(
    ("plant", "kind", "message"),
    [
        ("long_arrays_abort", Crashed, "SIGABRT"),
        ("long_arrays_killed", Obstructed, "was killed from outside (SIGKILL), 4 times"),
        ("long_arrays_lack_memory", Obstructed, "memory ran out"),
        ("float32_exp2_aborts", Crashed, "SIGABRT"),
        ("every_exp2_aborts", Obstructed, "numpy.exp2 cannot work here"),
    ],
)
def test_a_crash_that_repeats_is_a_fault_only_where_the_machine_is_sound(
    planted_pool, plant, kind, message
):
    judge = judge_of("exp2", dense([1, 2, 3]))
    calling = Implementation(planted_pool(plant).get("numpy"), judge.op.api("numpy.exp2"))
    outcome, verdict = calling.examine(judge)
    assert (type(outcome), message in outcome.message) == (kind, True)
    assert bool(verdict.mismatches) == (kind is Crashed)


@on_linux
@pytest.mark.parametrize(("gigabytes", "is_blamed"), [(0.6, False), (16, True)])
def test_near_a_cap_on_memory_an_abort_may_be_the_cap_s(gigabytes, is_blamed, tmp_path):
    flags = ["run", *EXP2, "--json"]
    cap = int(gigabytes * 1e9)
    done = limited(resource.RLIMIT_AS, cap, *flags, cwd=tmp_path, plant="long_arrays_abort")
    assert bool(json.loads(done.stdout)["findings"]) == is_blamed
    assert ("perhaps only because memory is capped at 600 MB" in done.stderr) != is_blamed


@on_linux
@pytest.mark.parametrize("megabytes", [150, 400])
def test_with_too_little_memory_a_run_says_so_and_saves_nothing(megabytes, tmp_path):
    flags = "run --op exp --check value --backend jax --cases 4 --seed 1"
    done = limited(resource.RLIMIT_AS, megabytes * 10**6, *flags.split(), cwd=tmp_path)
    assert done.returncode == 3
    assert f"memory is capped at {megabytes} MB (ulimit -v)" in done.stderr
    assert not list(tmp_path.glob("corpus/*.json"))


def test_a_run_that_judges_nothing_gives_the_commonest_reason(tmp_path):
    done = cli("run", *EXP2, "--corpus", tmp_path, plant="every_exp2_raises")
    assert done.returncode == 3
    assert "on numpy, it raises ValueError: invalid literal" in done.stderr
    assert "No faults found" not in done.stdout
    beside = cli(
        "run", *EXP2, "--backend", "torch", "--corpus", tmp_path, plant="every_exp2_raises"
    )
    assert beside.returncode == 0
    assert "Nothing was judged on numpy. The commonest reason: it raises" in beside.stdout


def test_findings_that_cannot_be_saved_give_status_3(tmp_path):
    done = limited(resource.RLIMIT_FSIZE, 512, "run", *EXP2, cwd=tmp_path, plant="exp2_halved")
    assert done.returncode == 3
    assert "could not be saved:" in done.stdout
    assert done.stderr.splitlines()[-1].endswith("could not be saved")
    assert not [
        x.name for x in (tmp_path / "corpus").iterdir() if "json" in x.name or "part" in x.name
    ]


def test_a_fault_of_the_cache_that_difffuzz_turns_on_is_not_the_library_s(tmp_path):
    flags = "run --op tanh --backend jax --dtype float32 --check value --cases 1 --seed 1"
    done = cli(*flags.split(), "--corpus", tmp_path, plant="cached_code_halves")
    assert "did not show again, and are not reported: jax.numpy.tanh" in done.stdout
    assert not list(tmp_path.glob("*.json"))


def test_time_in_which_a_process_is_stopped_does_not_count(monkeypatch):
    monkeypatch.setattr(waiting, "MAX_STOPPED_SECONDS", 60)
    script = "import os, signal; print(flush=True); os.kill(os.getpid(), signal.SIGSTOP); print()"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        threading.Timer(1.5, process.send_signal, [signal.SIGCONT]).start()
        assert waiting.answers_within(process.stdout, process.pid, 0.75)


@pytest.mark.parametrize("script", ["while True: pass", "import time; time.sleep(99)"])
def test_time_in_which_it_works_or_sleeps_does(script):
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        assert not waiting.answers_within(process.stdout, process.pid, 0.3)
        process.kill()


@pytest.mark.slow
@on_each_backend(REGISTRY.ops.values())
def test_an_api_has_a_harmless_call_that_returns(op, backend):
    for api in backend.apis(op):
        cases = harmless_cases(backend, op, api)
        is_found = any(isinstance(backend.run(api, case), Returned) for case in cases)
        # torch refuses to reshape any sparse tensor.
        assert is_found or (op.name, api.name) == ("sparse_reshape", "torch.reshape"), api.name


FUNCTION = """
import os, signal, time
from pathlib import Path

def f(x):
    with Path(os.environ["PLANT_FLAG"]).open("a") as log:
        log.write(".")
        calls = log.tell()
    {}
    return x * 2
"""


def check_command(folder, line, hang_seconds=20, seconds=1):
    (folder / "mine.py").write_text(FUNCTION.format(line))
    start = f"{supervisor.__name__}.HANG_SECONDS = {hang_seconds}; difffuzz.cli.main()"
    flags = f"check mine.py:f --arg float32[n] --seed 1 --cases 40 --seconds {seconds} --json"
    return [
        sys.executable,
        "-c",
        f"import difffuzz.cli, {supervisor.__name__}; {start}",
        *flags.split(),
    ]


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("calls == 20 and os.kill(os.getpid(), signal.SIGKILL)", 0, "killed from outside"),
        ("calls == 20 and os.abort()", 0, "Once, it kills the process (SIGABRT)"),
        ("calls in (20, 60) and os.abort()", 0, "Once, it kills the process (SIGABRT)"),
        ("calls == 20 and time.sleep(99)", 0, "Once, it hangs"),
        ("calls > 19 and os.kill(os.getpid(), signal.SIGKILL)", 3, "none of 4 processes"),
        ("calls > 19 and os.abort()", 3, "first arguments, the function kills the process"),
        ("abs(x).max(initial=0) > 9 and os.abort()", 1, "f: kills the process (SIGABRT) at mine"),
        ("abs(x).max(initial=0) > 9 and time.sleep(99)", 1, "f: hangs at mine.py:9"),
    ],
)
def test_check_blames_only_what_a_fresh_process_meets_too(tmp_path, line, status, said):
    command = check_command(tmp_path, line, hang_seconds=1)
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert (done.returncode, said in done.stdout + done.stderr) == (status, True), done


def test_a_function_s_own_child_hides_no_crash_and_does_not_stay(tmp_path):
    line = "abs(x).max(initial=0) > 9 and (os.abort() if os.fork() else time.sleep(99))"
    done = subprocess.run(
        check_command(tmp_path, line), cwd=tmp_path, capture_output=True, timeout=90
    )
    assert (done.returncode, b"kills the process (SIGABRT)" in done.stdout) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize("complaint", ["No space left on device", "a licence has run out"])
def test_a_compiler_that_has_stopped_working_is_no_fault_of_torch(complaint, tmp_path, monkeypatch):
    broken, compiler = tmp_path / "broken", tmp_path / "c++"
    fail = f'[ -e {broken} ] && case "$*" in *.cpp*) echo {complaint} >&2; exit 1;; esac'
    compiler.write_text(f'#!/bin/sh\n{fail}\nexec g++ "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CXX", str(compiler))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "cache"))
    with Pool(["torch:compile"]) as pool:
        backend, op = pool.get("torch:compile"), REGISTRY.ops["exp"]
        calling = Implementation(backend, op.api("torch.exp"))
        assert isinstance(calling.run(next(harmless_cases(backend, op, calling.api))), Returned)
        broken.touch()
        assert isinstance(calling.run(judge_of("exp", dense([1], "float64")).case), Obstructed)


@pytest.mark.slow
def test_ctrl_z_in_a_check_is_no_hang_and_costs_no_cases(tmp_path, flag):
    command = check_command(tmp_path, "time.sleep(0.002)", hang_seconds=1, seconds=6)
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, process_group=0) as check:
        eventually(lambda: flag.exists() and flag.stat().st_size > 10)
        os.killpg(check.pid, signal.SIGSTOP)
        time.sleep(8)
        os.killpg(check.pid, signal.SIGCONT)
        out, _ = check.communicate(timeout=100)
    assert (check.returncode, json.loads(out)["findings"], b"hangs" in out) == (0, [], False)
    assert sum(json.loads(out)["cases"].values()) == 40


def test_audit_does_not_blame_a_library_for_a_script_that_is_killed(tmp_path):
    script = "import numpy as np\nnp.sin(np.ones(3))\nnp.exp2(np.ones(3))\n"
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run(
        [*COMMAND, "audit", "script.py"],
        cwd=tmp_path,
        env=environment("long_arrays_killed"),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, (tmp_path / "corpus").exists()) == (3, False)
    assert "killed from outside" in done.stdout


@pytest.mark.parametrize(
    ("id", "is_unknown"),
    [("gelu-f0590198", True), ("eigh-f0515d7e", True), ("sparse_mul-3fd69808", False)],
)
def test_a_pass_on_another_cpu_says_nothing_of_a_fault_in_a_kernel(id, is_unknown):
    entry = as_first_found(id)
    later = dict.fromkeys(entry.seen[0].versions, "99.0")
    assert not may_be_down_to_the_cpu(
        entry, Environment("torch", later, "?", entry.seen[0].vectors)
    )
    assert may_be_down_to_the_cpu(entry, Environment("torch", later, "?", "AVX2")) == is_unknown
