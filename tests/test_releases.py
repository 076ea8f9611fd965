"""Other interpreters and releases, tried on NumPy, whose releases are light.

Installing is slow all the same. test_released.py has quick tests, on made-up releases.
"""

import os
import signal
import subprocess
import sys
import time

import pytest
from helpers import (
    COMMAND,
    cli,
    document,
    fails_by_assertion,
    findings_of,
    python_of,
    run_script,
    snippet_of,
)

from difffuzz.backends import installer, interpreters
from difffuzz.backends.compile_cache import compile_cache
from difffuzz.backends.releases import Release
from difffuzz.model.errors import CannotRun

OLD, NEWER = "numpy==2.0.2", "numpy==2.1.3"
PLANT = "old_numpy_halves"


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    compile_cache()  # settled now, so that the shared workers keep theirs
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("PIP_CONSTRAINT", raising=False)
        yield


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """A fault that the old release alone has: its id, and the flags that name its corpus."""
    folder = tmp_path_factory.mktemp("corpus")
    flags = f"--op exp2 --backend {OLD} --dtype float32 --cases 6 --seed 1"
    finding = findings_of(folder, flags, PLANT)[0]
    assert finding["backend"] == OLD
    return finding["id"], folder


@pytest.mark.slow
def test_its_snippet_fails_there_and_passes_here(found):
    script = snippet_of(*found)
    assert fails_by_assertion(run_script(script, PLANT, python_of(OLD)))
    assert run_script(script, PLANT).returncode == 0


@pytest.mark.slow
def test_bisect_names_the_releases_and_passes_over_one_that_does_not_exist(found):
    id, folder = found
    flags = ["bisect", id, "--corpus", folder, "--versions"]
    done = cli(*flags, "2.1.3,2.0.2,2.0.77", plant=PLANT)
    assert done.stdout.endswith(f"The fault went between {OLD} and {NEWER}.\n")
    assert "pip finds no wheel of numpy==2.0.77. The nearest: 2.0.2, 2.1.0" in done.stdout
    states = document(*flags, "2.0.2,2.1.3", plant=PLANT)["versions"]
    assert states == {"2.0.2": "still-fails", "2.1.3": "fixed"}


@pytest.mark.slow
def test_replay_says_what_a_change_of_release_would_fix_and_break(found):
    id, folder = found
    flags = ["replay", id, "--corpus", folder, "--backend"]
    done = cli(*flags, OLD, "--backend", "numpy", plant=PLANT)
    assert f"From {OLD} to numpy: 1 would be fixed, and 0 would break." in done.stdout
    (change,) = document(*flags, "numpy", "--backend", OLD, plant=PLANT)["upgrades"]
    assert (change["fixes"], change["breaks"]) == ([], [id])


@pytest.mark.slow
def test_a_fault_from_before_its_fix_is_no_regression(found, tmp_path):
    id, folder = found
    (tmp_path / "entry.json").write_bytes((folder / f"{id}.json").read_bytes())
    flags = ["replay", "--corpus", tmp_path, "--update"]
    assert "Recorded 1 change" in cli(*flags, plant=PLANT).stdout
    done = cli(*flags, "--backend", OLD, plant=PLANT)
    assert (done.returncode, done.stdout.split()[0]) == (0, "still-fails")
    assert "(fixed)" in cli("show", id, "--corpus", tmp_path).stdout


@pytest.mark.slow
def test_an_interpreter_is_taken_by_its_path_and_what_it_lacks_is_refused(found, tmp_path):
    backend = f"numpy@{python_of(OLD)}"
    (examined,) = document("doctor", "--backend", backend)["backends"]
    assert examined["versions"]["numpy"] == "2.0.2"
    flags = ["--backend", backend, "--cases", 20, "--seed", 1, "--corpus", tmp_path]
    done = cli("run", "--op", "numpy.unstack", *flags)
    assert "numpy.unstack" in done.stdout
    assert not list(tmp_path.glob("*.json"))
    done = cli("run", "--op", "sin", "--backend", f"torch@{python_of(OLD)}", *flags[2:])
    assert done.returncode == 3
    assert "No module named 'torch'" in done.stderr


@pytest.mark.slow
def test_an_interrupted_install_is_not_taken_for_a_finished_one(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    command = [*COMMAND, "doctor", "--backend", OLD]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, start_new_session=True, **quiet) as process:
        while not list(tmp_path.glob("difffuzz/releases/*/bin/python")):
            assert process.poll() is None
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)
    assert [(x["name"], x["ready"]) for x in document("envs")] == [(OLD, False)]

    done = cli("doctor", "--backend", OLD)
    assert done.returncode == 0
    assert f"Installed {OLD}: " in done.stderr
    assert "Installing" not in cli("doctor", "--backend", OLD).stderr
    assert " MB" in cli("envs").stdout
    assert document("envs", "--remove", OLD) == []
    assert not list(tmp_path.glob("difffuzz/releases/numpy*"))


@pytest.mark.slow
def test_a_release_with_no_python_here_says_which_it_needs(monkeypatch):
    monkeypatch.setattr(interpreters, "installed", lambda: {sys.version_info.minor: sys.executable})
    with pytest.raises(CannotRun, match=r"numpy==1.19.5 needs Python 3.7 or 3.8 or 3.9, and this"):
        installer.install(Release.of("numpy", "1.19.5"), print)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("doctor --backend torch==banana", "'banana' is not a version"),
        ("doctor --backend torch==../1.0", "'../1.0' is not a version"),
        ("doctor --backend torch@/no/python", "'/no/python' is not a Python interpreter"),
        ("doctor --backend numpy:cuda", "no backend is called 'numpy:cuda'"),
        ("envs --remove torch==0.1", "torch==0.1 is not installed"),
        ("envs --remove ../..", "no library is called '../..'"),
    ],
)
def test_bad_input_gets_one_message(arguments, message):
    done = cli(*arguments.split())
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert message in line


def test_doctor_names_what_is_wrong():
    done = cli("doctor", plant="no_torch")
    assert done.returncode == 3
    assert [line.split()[:2] for line in done.stdout.splitlines()[:3]] == [
        ["problem", "torch"],
        ["ok", "jax"],
        ["ok", "numpy"],
    ]
    assert "PYTHONPATH=" in done.stdout
    assert "cannot add" not in done.stdout
    assert "adds two vectors wrongly" in cli("doctor", "--backend", "torch", plant="value").stdout
