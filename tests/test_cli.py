import json
import subprocess
import sys

import pytest
from helpers import BROADCAST_BUG, CORPUS, cli, difffuzz


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --op sparse_mull", "Did you mean sparse_mul"),
        ("run --op torch.special.ndt", "Did you mean torch.special.ndtr"),
        ("run --family dense", "There are: sparse"),
        ("run", "choose what to fuzz"),
        ("run --all --op add", "choose what to fuzz"),
        ("run --op add --sconds 1", "Did you mean"),
        ("run --op add --seconds 1 --cases 1", "not both"),
        ("run --op add --seconds nan", "finite"),
        ("run --op add --seconds 0", "--seconds"),
        ("run --op add --backend tensorflow", "There are: torch, jax, numpy"),
        ("run --op add --dtype float8", "no dtype is called 'float8'"),
        ("run --op layer_norm --dtype int8", "int8 is not a dtype of layer_norm"),
        ("run --op pow --exhaustive", "ops of one operand, and pow is not one"),
        ("run --op sin --exhaustive --dtype float64", "not float64"),
        ("run --op sin --exhaustive --cases 3", "not both"),
        ("run --op add --shard 0/2", "with I from 1 to N"),
        ("run --op add --shard 3/4 --cases 2", "cannot be split into 4 shards"),
        ("run --resume", "no interrupted run"),
        ("run --resume --seconds 5", "alone, or with the whole command"),
        ("list", "no corpus folder"),
        ("list --shipped --corpus x", "not both"),
        ("replay --shipped --update", "copy"),
        ("report", "no corpus folder"),
        ("explain sin 1 --dtpye float32", "no option '--dtpye'"),
        ("run --op sparse_softmax --backend jax", "jax does not have sparse_softmax"),
        ("run --op add --corpus file", "is a file"),
        ("run --op add --corpus file/below", "cannot write to the corpus folder"),
        ("show nothing", "no corpus folder"),
        ("snippet x --format html", "--format"),
        ("replay --corpus file", "cannot read the folder"),
        ("replay nothing --corpus .", "has no entry 'nothing'"),
        ("rn", "No such command"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, arguments, message):
    (tmp_path / "file").touch()
    done = cli(*arguments.split(), cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert message in line
    assert (done.returncode, done.stdout) == (2, "")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_run_goes_on_without_a_missing_library_but_not_without_all(tmp_path):
    flags = ["run", "--op", "add", "--cases", 5, "--backend", "torch"]
    alone = cli(*flags, cwd=tmp_path, plant="no_torch")
    assert (alone.returncode, len(alone.stderr.splitlines())) == (3, 1)
    assert "torch does not import" in alone.stderr
    others = cli(*flags, "--backend", "numpy", cwd=tmp_path, plant="no_torch")
    assert (others.returncode, "going on without it" in others.stderr) == (0, True)


def test_a_run_in_which_every_case_is_refused_has_not_passed(tmp_path):
    done = cli("run", "--op", "sparse_reshape", "--backend", "torch", "--cases", 9, cwd=tmp_path)
    assert (done.returncode, "nothing was judged" in done.stderr) == (3, True)


def test_ops():
    listed = {op["name"]: op for op in json.loads(cli("ops", "--json").stdout)}
    apis = ["torch.special.ndtr", "jax.scipy.special.ndtr", "scipy.special.ndtr"]
    ndtr = listed["ndtr"]
    assert (ndtr["name"], ndtr["family"], ndtr["apis"]) == ("ndtr", "special", apis)
    assert (ndtr["libraries"], ndtr["gradients"]) == (["torch", "jax", "scipy"], True)
    assert "csr" in listed["sparse_mul"]["layouts"]
    assert ("complex64" in listed["eigh"]["dtypes"], listed["argmax"]["gradients"]) == (True, False)
    assert [line.split()[0] for line in cli("ops").stdout.splitlines()] == ["op", *listed]


def test_missing_lists_what_has_no_op_and_why():
    reasons = {x["api"]: x["reason"] for x in json.loads(cli("ops", "--missing", "--json").stdout)}
    assert (reasons["torch.randperm"], reasons["numpy.savetxt"]) == ("random", "input or output")
    assert reasons["scipy.stats.rv_histogram"] is None
    assert not reasons.keys() & {"torch.linalg.det", "numpy.arcsinh", "jax.numpy.fft.rfft"}


def test_show():
    shown = cli("show", BROADCAST_BUG, "--corpus", CORPUS).stdout
    for part in ("[2.0, 0.0]", "[2.0, 3.0]", "issues/188900", "seen on  torch 2.13.0"):
        assert part in shown


def test_an_entry_shows_on_a_terminal_that_lacks_its_characters(entry, monkeypatch):
    entry.write_text(json.dumps(json.loads(entry.read_text()) | {"summary": "déjà vu"}))
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert r"d\xe9j\xe0 vu" in difffuzz("show", BROADCAST_BUG, "--corpus", entry.parent).stdout


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "difffuzz", "run", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "hypothesis", "rich", "pandas", "flint", "torch", "jax"}


def test_list_has_every_entry_worst_first():
    entries = json.loads(cli("list", "--json", "--corpus", CORPUS).stdout)
    assert {each["id"] for each in entries} == {path.stem for path in CORPUS.glob("*.json")}
    assert (entries[0]["severity"], entries[-1]["status"]) == ("crash", "fixed")
    assert f"wrong       {BROADCAST_BUG}" in cli("list", "--corpus", CORPUS).stdout


def test_the_shipped_corpus_needs_no_folder(tmp_path):
    done = cli("replay", BROADCAST_BUG, "--shipped", cwd=tmp_path)
    assert done.stdout.startswith(f"still-fails  {BROADCAST_BUG}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("run --op sparse_mu", ["sparse_mul"]),
        ("run --op torch.special.ndt", ["torch.special.ndtr", "torch.special.ndtri"]),
        ("run --family spa", ["sparse"]),
        ("explain log_nd", ["log_ndtr"]),
    ],
)
def test_the_shell_completes_names(monkeypatch, words, offered):
    monkeypatch.setenv("_DIFFFUZZ_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"difffuzz {words}")
    monkeypatch.setenv("COMP_CWORD", str(len(words.split())))
    assert difffuzz().stdout.split() == [f"plain,{name}" for name in offered]
