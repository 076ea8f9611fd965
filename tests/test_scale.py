"""Jobs, clusters, resuming, and what one run leaves for the next."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest
from helpers import COMMAND, cli, difffuzz, document, environment, eventually, findings_of, slow

from difffuzz.corpus.store import Corpus
from difffuzz.corpus.tried import TriedKey, read_tried

PLANT = "two_in_one_op"
FEW = "--op ndtr --op neg --op sqrt --dtype float32 --backend numpy --seed 1"


@contextmanager
def started(command, folder, plant=PLANT):
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment(plant),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                process.kill()


def saved(folder):
    return {path.stem for path in folder.glob("corpus/*.json")}


def check_that_it_survives(folder, flags, victim):
    """The run ends as if nothing had happened."""
    command = [*COMMAND, "run", *FEW.split(), "--cases", "400", "--json", *flags]
    with started(command, folder) as run:
        before = eventually(lambda: saved(folder))
        victim(psutil.Process(run.pid)).kill()
        out, errors = run.communicate(timeout=200)
    assert (run.returncode, "going on" in errors, "Traceback" in errors) == (0, True, False)
    assert json.loads(out)["cases"] == 400
    found = {each["id"] for each in json.loads(out)["findings"]}
    assert before <= found == saved(folder)
    assert sum(id.startswith("ndtr") for id in found) == 2


@pytest.mark.parametrize("jobs", [1, slow(2)], ids=["a library's worker", "a job"])
def test_killing_a_local_worker_loses_nothing(tmp_path, jobs):
    def victim(run):
        """A job has libraries under it, and a library's worker a child that makes the calls."""
        return next(each for each in run.children() if each.children())

    check_that_it_survives(tmp_path, ["--jobs", str(jobs)], victim)


@contextmanager
def cluster(tmp_path):
    """Its address, and a function that starts a worker with a plant."""
    dask, elsewhere = [sys.executable, "-m", "dask"], tmp_path / "elsewhere"
    elsewhere.mkdir()
    on_loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    contact = tmp_path / "scheduler.json"
    scheduler = [*dask, "scheduler", *on_loopback, "--port", "0", "--scheduler-file", contact]
    # The scheduler needs no difffuzz.
    lacking = "import sys; sys.modules['difffuzz'] = None; from dask.cli import run_cli; run_cli()"
    with started([sys.executable, "-c", lacking, *scheduler[3:]], elsewhere, ""):
        eventually(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        worker = [*dask, "worker", address, *on_loopback, "--nthreads", "1", "--no-nanny"]
        yield address, lambda plant: started(worker, elsewhere, plant)
    assert not list(elsewhere.iterdir())


def test_a_cluster_runs_the_cases_and_the_findings_are_saved_here(tmp_path):
    flags = ["--op", "exp2", "--dtype", "float32", "--backend", "numpy", "--cases", 3, "--seed", 1]
    with cluster(tmp_path) as (address, worker), worker("exp2_halved"):
        done = difffuzz("run", *flags, "--scheduler", address, "--json", cwd=tmp_path)
    found = json.loads(done.stdout)
    assert found["cases"] == 3
    assert {each["id"] for each in found["findings"]} == saved(tmp_path) != set()


@pytest.mark.slow
def test_a_cluster_runs_a_shard_of_programs(tmp_path):
    flags = "--programs --backend torch:vmap --op flip --op cumsum --check value --shard 2/2"
    with cluster(tmp_path) as (address, worker), worker("flip_lost_before_cumsum"):
        how = ["--cases", 40, "--seed", 1, "--scheduler", address, "--json"]
        found = json.loads(difffuzz("run", *flags.split(), *how, cwd=tmp_path).stdout)
    assert found["cases"] == 20
    assert [each["steps"] for each in found["findings"]] == [["torch.flip", "torch.cumsum"]]


@pytest.mark.slow
def test_a_dask_worker_that_lacks_difffuzz_gets_one_message(tmp_path):
    with cluster(tmp_path) as (address, worker), worker("no_difffuzz"):
        done = difffuzz("run", "--op", "exp", "--scheduler", address, cwd=tmp_path)
    (message,) = done.stderr.splitlines()[-1:]
    assert (done.returncode, "a Dask worker lacks difffuzz" in message) == (3, True)


@pytest.mark.slow
def test_killing_a_dask_worker_loses_nothing(tmp_path):
    with cluster(tmp_path) as (address, worker), worker(PLANT) as first, worker(PLANT):
        doomed = psutil.Process(first.pid)
        check_that_it_survives(
            tmp_path, ["--scheduler", address], lambda _: eventually(doomed.children) and doomed
        )


@pytest.mark.slow
def test_a_run_of_so_many_cases_is_the_same_in_any_number_of_jobs(tmp_path):
    flags = ["run", *FEW.split(), "--cases", 100]
    one, two = (
        document(*flags, "--jobs", jobs, "--corpus", tmp_path / jobs, plant=PLANT) for jobs in "23"
    )
    for name in ("cases", "values", "refereed", "findings"):
        assert one[name] == two[name]


@pytest.mark.slow
def test_a_killed_run_resumes_where_it_was(tmp_path):
    flags = [*FEW.split(), "--cases", "400"]

    def cases_done():
        paths = tmp_path.glob("corpus/.difffuzz/run-*.json")
        return sum(json.loads(path.read_text())[1]["totals"]["cases"] for path in paths)

    with started([*COMMAND, "run", *flags], tmp_path) as run:
        eventually(cases_done)
        os.kill(run.pid, signal.SIGKILL)
    assert 0 < cases_done() < 400

    resumed = cli("run", "--resume", cwd=tmp_path, plant=PLANT)
    assert "seed 1" in resumed.stdout
    assert "resuming after" in resumed.stdout
    assert "Tried 400 cases" in resumed.stdout
    assert "Found 2 faults, 2 of them new" in resumed.stdout
    assert "no interrupted run" in cli("run", "--resume", cwd=tmp_path).stderr


def test_a_known_fault_is_not_shrunk_again(tmp_path):
    def calls():
        log = tmp_path / "calls"
        log.write_text("")
        flags = "--op ndtr --backend numpy --dtype float32 --cases 30 --seed 1"
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PLANT_FLAG", str(log))
            assert len(findings_of(tmp_path / "corpus", flags, f"{PLANT},counting")) == 2
        return len(log.read_text())

    assert calls() > 200
    assert calls() <= 2 * 30  # a case may be run in a wider dtype too


def test_a_run_records_what_it_tried(tmp_path):
    flags = "--op erf --backend numpy --cases 10 --seed 1"
    for _ in range(2):
        findings_of(tmp_path, flags)
    ((key, calls),) = read_tried(Corpus(tmp_path)).items()
    assert key == TriedKey("erf", "scipy", key.release, "value")
    assert calls["right"] == 20


def test_compiled_code_is_kept_between_runs(tmp_path, monkeypatch):
    def compiled():
        flags = "--op sin --backend jax --check value --cases 3 --seed 1"
        assert difffuzz("run", *flags.split(), cwd=tmp_path).returncode == 0
        return {x: x.stat().st_mtime_ns for x in tmp_path.glob("difffuzz/compiled/*/*-cache")}

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert compiled() == compiled() != {}
