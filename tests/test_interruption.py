"""However a run ends, its findings stay and its workers go."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import COMMAND, difffuzz, environment, eventually, slow

from difffuzz.corpus.store import Corpus

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc")


def processes_in(folder):
    """Every process of the run works in its folder."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            found += [link.parent.name] if link.readlink() == folder else []
    return found


@contextlib.contextmanager
def running(folder, flags, plant=""):
    with subprocess.Popen(
        [*COMMAND, "run", "--op", "ndtr", "--seconds", "600", *flags.split()],
        cwd=folder,
        env=environment(plant) | {"PLANT_FLAG": str(folder / "hanging")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it
    ) as driver:
        try:
            yield driver
        finally:
            driver.kill()


@pytest.mark.parametrize(
    ("flags", "plant"),
    [
        ("--backend numpy --dtype float32", "two_alike"),
        slow("", ""),
        slow("--backend torch --jobs 2", ""),
    ],
)
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill -9"])
def test_a_saved_finding_survives(tmp_path, ending, flags, plant):
    with running(tmp_path, flags, plant) as driver:
        while "(new, in corpus" not in (line := driver.stdout.readline()):
            assert line
        assert len(processes_in(tmp_path)) > 2
        (os.killpg if ending == signal.SIGINT else os.kill)(driver.pid, ending)
        out, errors = driver.communicate(timeout=120)
    eventually(lambda: not processes_in(tmp_path))
    assert Corpus(tmp_path / "corpus").load(pytest.fail)
    assert errors == ""
    if ending == signal.SIGINT:
        assert (driver.returncode, "Interrupted." in out, "Next:" in out) == (130, True, True)


def test_a_worker_that_hangs_goes_too(tmp_path):
    with running(tmp_path, "--backend numpy", "everything_hangs"):
        eventually((tmp_path / "hanging").exists)
    eventually(lambda: not processes_in(tmp_path))


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_survey_outlives_an_error_of_its_own_in_one_op(jobs, tmp_path):
    (tmp_path / "broken.py").write_text(
        "from difffuzz.engine import plan, runner\n"
        "plan.MIN_OPS_SURVEYED, run_task = 2, runner.run_task\n"
        "runner.run_task = lambda x, pool: run_task(x, pool) if x.op == 'sum' else 1 / 0\n"
    )
    flags = f"--op sum --op cumsum --check value --backend numpy --seconds 2 --jobs {jobs}"
    # In a process of its own, as the plug-in would break every later test in this one.
    done = difffuzz("run", *flags.split(), "--plugin", "broken.py", "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "difffuzz itself failed on cumsum (ZeroDivisionError" in done.stderr
    assert json.loads(done.stdout)["refereed"]


def test_a_timed_run_of_programs_outlives_an_error_of_its_own(tmp_path):
    (tmp_path / "broken.py").write_text(
        "from difffuzz.engine import runner\n"
        "run_task, tasks = runner.run_task, iter([0])\n"
        "runner.run_task = lambda x, pool: 1 / next(tasks, 1) and run_task(x, pool)\n"
    )
    flags = "--programs --backend torch:vmap --op add --check value --seconds 3 --jobs 1"
    done = difffuzz("run", *flags.split(), "--plugin", "broken.py", "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "(ZeroDivisionError: division by zero); going on with other programs" in done.stderr
    assert json.loads(done.stdout)["cases"]
