"""`run --impl`: a user's function in the place of a library's."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, document, run_script, snippet_of
from hypothesis import given, settings
from hypothesis import strategies as st

import difffuzz
from difffuzz.backends.pace import Pace
from difffuzz.backends.pool import Pool
from difffuzz.corpus import codec
from difffuzz.corpus.store import Corpus
from difffuzz.generate.draw import examples
from difffuzz.generate.scope import Scope
from difffuzz.generate.stretching import MAX_STRETCHED, Stretcher
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Case, Dense, Index
from difffuzz.model.derivative import Derivative
from difffuzz.model.outcome import Refused
from difffuzz.model.source import Source
from difffuzz.ops.stand_ins import Support, narrowed, parse_stand_ins
from difffuzz.registry import REGISTRY
from difffuzz.report.snippet import python_snippet

KERNELS = Path(__file__).parent / "user_kernels.py"
RNG = np.random.default_rng(0)


def normal(*shape, dtype="float32", centre=0):
    return Dense(RNG.normal(centre, 1, shape).astype(dtype))


def verdict_of(tmp_path, api, expression, case, precision=None):
    """Of the kernel that this expression makes."""
    source = f"import sys; sys.path.insert(0, {str(KERNELS.parent)!r})\n"
    (tmp_path / "mine.py").write_text(f"{source}from user_kernels import *\nf = {expression}\n")
    (given,) = narrowed(parse_stand_ins([f"{api}={tmp_path}/mine.py:f"]), Support(), precision)
    op = REGISTRY.ops[case.op]
    with Pool(["torch"], [given]) as pool:
        backend, stand_in = pool.get("torch"), given.api_in(op)
        outcome = backend.run(stand_in, case)
        return outcome, CaseJudge(op, case).verdict(stand_in, outcome, backend)


def gradient(case, by, **more):
    return replace(case, derivatives=(Derivative("reverse", by, (1, -2, 3)),), **more)


LONG_ROWS = Case("softmax", (normal(2, 5000),), {"axis": -1})
MASKED = Case("softmax", (Dense(np.float32([-np.inf] * 200 + [1, 2])),), {"axis": 0})
STRIDED = Case("softmax", (replace(normal(3, 4), view="narrowed"),), {"axis": 1})
PRODUCT = Case("matmul", (normal(3, 300), normal(300, 2)))
LONG_SUM = Case("matmul", tuple(Dense(np.full(x, 0.3, "float16")) for x in ((1, 9000), (9000, 1))))
MANY_ROWS = gradient(Case("rms_norm", (normal(700, 9), normal(9)), {"count": 1, "eps": 1e-5}), 1)
HEADS = Case(
    "attention", (normal(1, 2, 300, 16), *[normal(1, 2, 500, 16)] * 2), {"is_causal": True}
)
CLASSES = Case("cross_entropy", (normal(2, 6000), Index(np.array([5999, 3]))))


@pytest.mark.parametrize(
    ("api", "factory", "fault", "case"),
    [
        ("torch.softmax", "online_softmax", "tail", LONG_ROWS),
        ("torch.softmax", "online_softmax", "rescaling", LONG_ROWS),
        ("torch.softmax", "online_softmax", "mask", MASKED),
        ("torch.softmax", "online_softmax", "strides", STRIDED),
        ("torch.mm", "blocked_mm", "tf32", PRODUCT),
        ("torch.mm", "blocked_mm", "half sums", LONG_SUM),
        ("F.rms_norm", "fused_rms_norm", "many rows", MANY_ROWS),
        ("F.scaled_dot_product_attention", "flash_attention", "unequal lengths", HEADS),
        ("F.cross_entropy", "chunked_cross_entropy", "narrow index", CLASSES),
    ],
)
def test_a_long_case_tells_a_faulty_kernel_from_a_right_one(tmp_path, api, factory, fault, case):
    _, right = verdict_of(tmp_path, api, f"{factory}()", case)
    assert right.decided
    assert not right.all_mismatches
    _, wrong = verdict_of(tmp_path, api, f"{factory}({fault!r})", case)
    assert {(x.key.library, x.key.library_has_it) for x in wrong.mismatches} == {("user", False)}


def test_a_stated_precision_excuses_rounding_and_no_more(tmp_path):
    _, rounded = verdict_of(tmp_path, "torch.mm", 'blocked_mm("tf32")', PRODUCT, "TF32")
    assert rounded.decided
    assert not rounded.mismatches
    assert verdict_of(tmp_path, "torch.mm", "lambda a, b: 1.05 * a @ b", PRODUCT, "tf32")[
        1
    ].mismatches


def test_a_read_past_an_input_gives_nan(tmp_path):
    reads_on = "lambda a, b: a @ b + 0 * a.as_strided((a.numel() + 1,), (1,)).sum()"
    assert np.isnan(verdict_of(tmp_path, "torch.mm", reads_on, PRODUCT)[0].result).all()


def test_a_backward_pass_gets_a_strided_cotangent(tmp_path):
    case = gradient(Case("softmax", (normal(3, 4),), {"axis": 1}), 0, cotangent_view="transposed")
    _, verdict = verdict_of(tmp_path, "torch.softmax", "softmax_of_flat_cotangents", case)
    assert "strided-cotangent" in verdict.mismatches[0].key.traits


def test_a_fault_that_the_library_shares_is_marked(tmp_path):
    case = Case("ndtr", (Dense(np.float32([-6])),))
    (mismatch,) = verdict_of(tmp_path, "torch.special.ndtr", "torch.special.ndtr", case)[
        1
    ].mismatches
    assert mismatch.key.library_has_it


def test_no_function_is_blamed_on_a_call_that_the_library_refuses(tmp_path):
    case = Case("softmax", (Dense(np.array([1, 2])),), {"axis": 0})
    assert not verdict_of(tmp_path, "torch.softmax", "lambda a, dim: a", case)[1].is_judged


def test_a_bare_assertion_is_a_refusal(tmp_path):
    outcome, _ = verdict_of(tmp_path, "torch.softmax", "lambda a, dim: exec('assert 0')", STRIDED)
    assert isinstance(outcome, Refused)


@settings(max_examples=12)
@given(
    st.sampled_from(["softmax", "matmul", "layer_norm", "attention", "cross_entropy"]),
    st.integers(0, 999),
)
def test_a_stretched_case_is_valid_long_and_fit_to_save(name, seed):
    op, rng = REGISTRY.ops[name], np.random.default_rng(seed)
    drawn = examples(op.cases(Scope(("float32",), ())), 8, seed)
    bases = [x for x in drawn if all(y.size for y in x.operands) and x.elements < 1000]
    stretchers = (Stretcher(x, op.is_valid, rng, is_structured=op.is_structured) for x in bases)
    cases = [case for each in stretchers if (case := each.stretched())]
    assert cases
    for case in cases:
        assert op.is_valid(case)
        assert 15 <= case.longest_side <= case.elements <= MAX_STRETCHED
        assert sum(x.repeating_unit.size for x in case.operands) < 100_000


def test_a_kernel_that_is_slow_by_the_row_still_gets_long_rows():
    pace, api = Pace(), REGISTRY.ops["softmax"].apis[0]

    def of(*shape):
        return Case("softmax", (normal(*shape),), {"axis": -1})

    for shape, seconds in [((1, 2), 0.002), ((200, 2), 0.4), ((2, 1000), 0.004)]:
        pace.record(api, of(*shape), seconds)
    assert pace.allows(api, of(2, 30_000))
    assert not pace.allows(api, of(1000, 2))


WRONG = "def cumsum(a, axis):\n    return a.cumsum(axis) + (a.shape[axis] > 40)\n"
FLAGS = "--dtype float64 --rank 1 --option axis=0 --cases 12 --seed 1 --jobs 1 --json"


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """A folder with a faulty kernel, and the corpus and the document of a run on it."""
    folder = tmp_path_factory.mktemp("kernel it's")
    (folder / "scans.py").write_text(WRONG)
    flags = FLAGS.split()
    done = cli("run", "--impl", "np.cumsum=scans.py:cumsum", "--fail-on", "any", *flags, cwd=folder)
    assert done.returncode == 1, done.stderr
    return folder, json.loads(done.stdout)


@pytest.fixture
def project(found, tmp_path):
    return Path(shutil.copytree(found[0], tmp_path / "project"))


def test_a_fault_is_shrunk_and_blamed_on_the_user(found):
    (finding,) = found[1]["findings"]
    assert (finding["library"], finding["api"]) == ("user", "cumsum as numpy.cumsum")
    assert (finding["elements"], finding["library_too"]) == (41, False)
    assert [each["ruling"] for each in finding["answers"]] == ["wrong", "right"]


def test_its_snippet_fails_until_the_kernel_is_mended(found, project):
    snippet = snippet_of(found[1]["findings"][0]["id"], project / "corpus")
    assert "AssertionError: got" in run_script(snippet).stderr
    (project / "scans.py").write_text(WRONG.replace("> 40", "< 0"))
    assert run_script(snippet.replace(ascii(str(found[0])), ascii(str(project)))).returncode == 0


def test_its_entry_replays_only_with_the_function(project):
    def states(*flags):
        return [x["state"] for x in document("replay", *flags, cwd=project)["entries"]]

    (project / "mended.py").write_text(WRONG.replace("> 40", "< 0"))
    (project / "scans.py").write_text(f"{WRONG}open({str(project / 'imported')!r}, 'w')")
    assert [each["library"] for each in document("list", cwd=project)] == ["user"]
    assert states() == ["cannot-run"]
    assert cli("triage", cwd=project).returncode == cli("report", cwd=project).returncode == 0
    assert not (project / "imported").exists()
    assert states("--impl", "numpy.cumsum=scans:cumsum") == ["still-fails"]
    assert states("--impl", "numpy.cumsum=./mended.py:cumsum", "--update") == ["fixed"]
    assert states("--impl", "numpy.cumsum=scans.py:cumsum") == ["regressed"]


def test_pytest_takes_the_function_too(project):
    command = [sys.executable, "-m", "pytest", "corpus", "-q", "-p", "no:cacheprovider"]
    flags = ["--difffuzz-impl", "numpy.cumsum=scans.py:cumsum"]
    done = subprocess.run([*command, *flags], cwd=project, capture_output=True, text=True)
    assert "1 xfailed" in done.stdout


def test_a_new_fault_does_not_pass_for_one_that_was_mended(found, project):
    (project / "scans.py").write_text(WRONG.replace("> 40", "> 50"))
    flags = FLAGS.split()[:-1]
    (finding,) = document("run", "--impl", "np.cumsum=scans.py:cumsum", *flags, cwd=project)[
        "findings"
    ]
    assert (finding["new"], finding["elements"]) == (True, 51)


def test_the_place_of_a_function_stays_text(found):
    entry = Corpus(found[0] / "corpus").find(found[1]["findings"][0]["id"])
    hostile = Source("", "f", '\'"""\nraise SystemExit\\', "x\nraise SystemExit")
    for each in (
        entry,
        replace(entry, mismatch=replace(entry.mismatch, key=replace(entry.key, symptom="died"))),
    ):
        snippet = python_snippet(replace(each, source=hostile))
        assert not any(line.startswith("raise") for line in snippet.splitlines())
        compile(snippet, "snippet", "exec")
    with pytest.raises(ValueError, match="does not name a function"):
        codec.decode(codec.encode(replace(entry, source=Source("m", "f; raise SystemExit"))))


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--impl np.cumsum", 2, "takes API=FUNCTION"),
        ("--impl cumsum=scans.py:cumsum", 2, "does not name one library's function"),
        ("--impl np.cumsum=scan.py:cumsum", 2, "there is no file scan.py"),
        ("--impl np.cumsum=scans.py:sum", 2, "has no attribute 'sum'"),
        ("--impl np.cumsum=scans.py:cumsum --option axes=0", 2, "no call has an option 'axes'"),
        ("--impl np.cumsum=scans.py:cumsum --precision int8", 2, "the precision is one of"),
        ("--impl np.cumsum=scans.py:cumsum --backend jax", 2, "leave no call of numpy.cumsum"),
        ("--impl np.cumsum=scans.py:cumsum --programs", 2, "not both"),
        ("--op cumsum --rank 2", 2, "give --impl too"),
        ("--impl np.exp=scans.py:cumsum --cases 3 --jobs 1", 3, "missing 1 required"),
    ],
)
def test_bad_input_and_refusing_everything_get_one_message(project, flags, status, words):
    done = cli("run", *flags.split(), cwd=project)
    (message,) = done.stderr.splitlines()
    assert (done.returncode, words in message) == (status, True), message


def test_from_python_it_is_one_assertion():
    how = {"dtypes": ["float64"], "ranks": [1], "options": {"axis": 0}, "cases": 12, "seed": 1}
    most = 40

    def cumsum(a, axis):
        return np.cumsum(a, axis) + (len(a) > most)

    with pytest.raises(AssertionError, match="an axis is as long as 41"):
        difffuzz.assert_implements(cumsum, "numpy.cumsum", **how)
    most = 10**9
    difffuzz.assert_implements(cumsum, "numpy.cumsum", **how)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "status"), [("softmax", 1), ("mended_softmax", 0)])
def test_the_triton_example(tmp_path, monkeypatch, name, status):
    pytest.importorskip("triton")
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    impl = f"torch.softmax={KERNELS.parents[1] / 'examples' / 'triton_softmax.py'}:{name}"
    flags = "--dtype float32 --rank 2 --option dim=-1 --check value --fail-on any --seed 0"
    assert cli("run", "--impl", impl, *flags.split(), cwd=tmp_path).returncode == status
