"""Plug-ins as their users write them: by the public API, named by a flag or an entry point."""

import json
import os
import shutil
import sys

import helpers
import pytest
import test_scale
from helpers import ROOT, cli, difffuzz, document, run_script, snippet_of

from difffuzz import BadInput, define_library, define_op

EXAMPLE = ROOT / "examples" / "plugin"
PLUGIN = """
import numpy as np
import difffuzz

LIBRARIES = [difffuzz.define_library("means", arrays="numpy")]
OPS = [
    difffuzz.define_op(
        "weighted_mean",
        lambda a, b, *, floor: (a * b).sum(-1) / (floor + (b * b).sum()),
        ["means.weighted(a, b, floor)"],
        signature="(d), (d) -> ()",
        options={"floor": [1.0]},
        dtypes=["double"],
    )
]
"""
LIBRARY = "def weighted(a, b, floor):\n    return a[..., :2] @ b[:2] / (floor + b @ b)\n"
FLAGS = ["--op", "means.weighted", "--backend", "numpy", "--seed", 1, "--json"]


@pytest.fixture
def project(tmp_path, plug_in):
    """`plug_in` takes whatever is loaded out of the registry again."""
    (tmp_path / "means_plugin.py").write_text(PLUGIN)
    (tmp_path / "means.py").write_text(LIBRARY)
    yield tmp_path
    for name in ("means_plugin", "capped_plugin", "dask_backend"):
        sys.modules.pop(name, None)


@pytest.fixture
def installed(project, monkeypatch):
    """As pip leaves a package that has an entry point."""
    site = project / "site"
    (site / "means-1.0.dist-info").mkdir(parents=True)
    (site / "means-1.0.dist-info" / "METADATA").write_text("Name: means\nVersion: 1.0\n")
    entry_point = "[difffuzz.plugins]\nmeans = means_plugin\n"
    (site / "means-1.0.dist-info" / "entry_points.txt").write_text(entry_point)
    for name in ("means.py", "means_plugin.py"):
        shutil.move(project / name, site)
    for module in (helpers, test_scale):
        monkeypatch.setattr(module, "environment", lambda _: os.environ | {"PYTHONPATH": str(site)})
    return project


def is_the_fault(finding):
    return (finding["library"], finding["oracle"], finding["elements"]) == ("means", "reference", 6)


def test_an_entry_is_listed_without_its_plug_in_and_replays_with_it(project):
    done = difffuzz("run", "--plugin", "means_plugin.py", *FLAGS, "--cases", 20, cwd=project)
    finding = next(filter(is_the_fault, json.loads(done.stdout)["findings"]))
    id, corpus = finding["id"], project / "corpus"

    assert id in [each["id"] for each in document("list", cwd=project)]
    assert {cli(x, cwd=project).returncode for x in ("triage", "report")} == {0}
    assert "give --plugin means_plugin" in cli("show", id, cwd=project).stdout
    (replayed,) = document("replay", id, cwd=project)["entries"]
    assert (replayed["state"], replayed["note"]) == ("cannot-run", "it needs --plugin means_plugin")
    assert "means_plugin" not in sys.modules

    (replayed,) = document("replay", id, "--plugin", "means_plugin", cwd=project)["entries"]
    assert replayed["state"] == "still-fails"
    snippet = f"import sys; sys.path.append({str(project)!r})\n{snippet_of(id, corpus)}"
    assert "AssertionError: got" in run_script(snippet).stderr
    assert "difffuzz" not in snippet_of(id, corpus)


def test_an_entry_point_s_op_runs_in_jobs(installed):
    done = difffuzz("run", *FLAGS, "--seconds", 2, "--jobs", 2, cwd=installed)
    assert any(map(is_the_fault, json.loads(done.stdout)["findings"]))


@pytest.mark.slow
def test_an_entry_point_s_op_runs_on_a_cluster(installed):
    with test_scale.cluster(installed) as (address, worker), worker(""):
        done = difffuzz("run", *FLAGS, "--cases", 20, "--scheduler", address, cwd=installed)
    assert any(map(is_the_fault, json.loads(done.stdout)["findings"]))


def test_the_example_adds_ops_and_an_api(project):
    flags = (
        "--op capped.* --backend torch --dtype float32 --check value --cases 24 --jobs 1 --seed 1"
    )
    found = document("run", "--plugin", EXAMPLE / "capped_plugin.py", *flags.split(), cwd=project)
    assert {each["api"] for each in found["findings"]} == {"capped.rms_norm"}


def test_an_array_api_namespace_is_a_backend(project):
    flags = "--op sum --op tanh --backend dask --dtype float64 --cases 8 --jobs 1 --seed 1"
    plugin = ROOT / "examples" / "dask_backend.py"
    found = document("run", "--plugin", plugin, *flags.split(), cwd=project)
    assert found["refereed"] > 0
    assert not found["findings"]
    explained = cli("explain", "tanh", "1", "--backend", "dask", "--check", "value").stdout
    assert "dask.array.tanh" in explained


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import no_such_module", "does not load: ModuleNotFoundError"),
        ("APIS = {'sin': ['nowhere.sin']}", "nowhere.sin is in no library"),
        ("APIS = {'sinn': ['numpy.sin']}", "which is no op"),
    ],
)
def test_a_broken_plug_in_gets_one_message(project, source, words):
    (project / "means_plugin.py").write_text(source)
    done = cli("ops", "--plugin", "means_plugin.py", cwd=project)
    (message,) = done.stderr.splitlines()
    assert (done.returncode, words in message) == (2, True), message


def test_a_bad_declaration_names_its_cause():
    with pytest.raises(BadInput, match="is not a signature"):
        define_op("f", abs, ["numpy.abs"], signature="n->n")
    with pytest.raises(BadInput, match="arrays must be one of torch, jax, numpy"):
        define_library("mine", arrays="cupy")
