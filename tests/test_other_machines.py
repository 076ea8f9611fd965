"""Other people's machines and habits."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import BROADCAST_BUG, COMMAND, CORPUS, ROOT, cli, difffuzz, document, findings_of
from packaging.requirements import Requirement
from packaging.version import Version

from difffuzz.backends import installer
from difffuzz.corpus import store
from difffuzz.machine import capacity
from difffuzz.model.errors import CannotRun
from difffuzz.registry import REGISTRY

EXP2 = "--op exp2 --backend numpy --dtype float32 --cases 6 --seed 1"
WINDOWS = """
import os, select, signal, socket, sys
sys.modules["resource"] = None
del os.fork, os.killpg, os.register_at_fork, os.sysconf, os.sched_getaffinity
del select.poll, signal.SIGKILL, socket.send_fds
"""


def on_windows(script, *arguments, cwd=None):
    command = [sys.executable, "-c", WINDOWS + script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("list --shipped", 0),
        (f"snippet --shipped {BROADCAST_BUG}", 0),
        ("run --op exp --jobs 2", 3),
        ("explain exp 1", 3),
        (f"check {ROOT}/examples/custom_backward.py:SmallLoss --arg float32[n]", 3),
    ],
)
def test_without_fork_a_command_works_or_points_to_wsl(arguments, status, tmp_path):
    done = on_windows("from difffuzz.cli import main; main()", *arguments.split(), cwd=tmp_path)
    assert (done.returncode, "use WSL" in done.stderr) == (status, bool(status)), done.stderr


def test_without_fork_a_check_from_python_works():
    call = "difffuzz.assert_correct(lambda x: x * 2, args=['float32[n]'], cases=5)"
    done = on_windows(f"import difffuzz; {call}")
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_the_plugin_leaves_an_old_pytest_working(entry, tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path / "old"]
    subprocess.run([*pip, "pytest==6.2.5"], env=os.environ | {"PIP_CONSTRAINT": ""}, check=True)
    (entry.parent / "test_mine.py").write_text("def test_it():\n    assert 1 + 1 == 2\n")
    only_ours = {"PYTHONPATH": str(tmp_path / "old"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "difffuzz.pytest_plugin"]
    done = subprocess.run(
        command, cwd=entry.parent, env=os.environ | only_ours, capture_output=True, text=True
    )
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done
    assert "needs pytest 7 to replay a corpus, and this is 6.2.5" in done.stdout


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        ("0::/", {"cpu.max": "300000 100000", "memory.max": "5000"}),
        (
            "0::/job/step",
            {"job/cpu.max": "300000 100000", "job/step/cpu.max": "max 100000"}
            | {"job/memory.max": "max", "job/step/memory.max": "5000"},
        ),
        (
            "5:cpu,cpuacct:/docker/1\n3:memory:/docker/1\n1:name=systemd:/",
            {"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}
            | {"cpu/docker/cpu.cfs_quota_us": "-1", "cpu/docker/cpu.cfs_period_us": "100000"}
            | {"memory/docker/1/memory.limit_in_bytes": "5000"},
        ),
    ],
    ids=["a container", "a batch job", "version 1"],
)
def test_the_limits_of_any_cgroup_are_read(monkeypatch, tmp_path, memberships, files):
    for name, text in {"memberships": memberships, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(capacity, "MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(capacity, "CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert (capacity.usable_cores(), capacity.usable_memory()) == (3, 5000)


def test_any_finite_time_may_be_asked_for(tmp_path):
    (tmp_path / "mine.py").write_text("def f(x):\n    return x * 2\n")
    flags = "check mine.py:f --arg float32[n] --cases 5 --seconds 1e10"
    assert difffuzz(*flags.split(), cwd=tmp_path).returncode == 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it takes /dev/full")
def test_output_that_cannot_be_written_gets_one_message(entry):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [*COMMAND, "list"], cwd=entry.parent.parent, stdout=full, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (3, b"Error: cannot go on: No space left on device\n")


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("{} list --shipped >&-", 0),
        ("{} check mine.py:f --arg float32[n] --cases 5 >&-", 0),
        ("ulimit -f 0; {} check mine.py:f --arg float32[n] --cases 5", 3),
        ("{} run --op no_such 2>/dev/full", 2),
    ],
)
def test_a_shell_s_limits_give_no_traceback(line, status, tmp_path):
    (tmp_path / "mine.py").write_text("def f(x):\n    return x * 2\n")
    command = ["sh", "-c", line.format(shlex.join(COMMAND))]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr


def test_an_entry_s_suffix_may_be_in_capitals(tmp_path):
    (finding, *_) = findings_of(tmp_path, EXP2, "exp2_halved")
    (path := tmp_path / f"{finding['id']}.json").rename(path.with_suffix(".JSON"))
    assert finding["id"] in [row["id"] for row in document("list", "--corpus", tmp_path)]
    assert not any(each["new"] for each in findings_of(tmp_path, EXP2, "exp2_halved"))
    assert path.name not in os.listdir(tmp_path)  # noqa: PTH208


def test_an_entry_that_is_saved_just_before_a_kill_is_still_new_on_resuming(tmp_path, monkeypatch):
    folder, at_the_kill, rewrite = tmp_path / "corpus", tmp_path / "killed", store.rewrite

    def save_and_keep_a_copy(path, data):
        rewrite(path, data)
        if not at_the_kill.exists():
            shutil.copytree(folder, at_the_kill)

    monkeypatch.setattr(store, "rewrite", save_and_keep_a_copy)
    findings_of(folder, EXP2, "exp2_halved")
    (saved,) = at_the_kill.glob("*.json")
    resumed = document("run", "--resume", "--corpus", at_the_kill, plant="exp2_halved")
    assert {each["id"]: each["new"] for each in resumed["findings"]}[saved.stem]


def test_in_a_clone_a_run_rewrites_no_file_unless_asked_to(tmp_path):
    (tmp_path / "difffuzz" / "corpus").mkdir(parents=True)
    folder = tmp_path / "corpus"

    def contents():
        return {x.name: x.read_bytes() for x in folder.iterdir() if x.is_file()}

    assert findings_of(folder, EXP2, "exp2_halved")
    for path in folder.glob("*.json"):
        path.write_text(re.sub(r'"cpu": "[^"]*"', '"cpu": "another"', path.read_text()))
    before = contents()
    assert findings_of(folder, EXP2, "exp2_halved")
    assert contents() == before
    findings_of(folder, f"{EXP2} --update", "exp2_halved")
    assert contents().keys() - before.keys() == {".tried.tsv"}
    assert not contents().items() >= before.items()


def test_bisect_says_how_much_it_will_install_before_it_starts(monkeypatch, tmp_path):
    def no_index(release):
        raise CannotRun("there is no index")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(installer, "_fitting_python", no_index)
    done = cli("bisect", BROADCAST_BUG, "--corpus", CORPUS, "--versions", "1.9.0,2.6.0")
    total, first, second, error = done.stderr.splitlines()
    assert "2 of these releases have to be installed. That takes up to about 7.3 GB" in total
    assert ("about 1.8 GB" in first, "about 5.5 GB" in second) == (True, True)
    assert error.endswith("no release could run the entry: there is no index")


def test_the_oldest_releases_that_are_tested_are_the_oldest_that_are_allowed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    allowed = {
        requirement.name: Version(bound.version)
        for requirement in map(Requirement, project["dependencies"])
        for bound in requirement.specifier
        if bound.operator == ">=" and requirement.name != "pip"
    }
    tested = re.findall(r"(\S+)==(\S+)", (ROOT / "constraints-oldest.txt").read_text())
    assert {name: Version(version) for name, version in tested} == allowed


def test_the_install_without_the_libraries_lists_all_else():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    others = [x for x in project["dependencies"] if Requirement(x).name not in REGISTRY.libraries]
    assert (ROOT / "requirements-without-libraries.txt").read_text().splitlines()[1:] == others
