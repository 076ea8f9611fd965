"""A program written against difffuzz 0.1.0, which uses each of its flags, JSON keys and names.

Run it in a folder that has a copy of `corpus/`, with the argument `first` and then with `again`.
It writes down its commands and their JSON in a folder of that name.
"""

import csv
import json
import os
import re
import runpy
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import difffuzz

LOG = Path(sys.argv[1])
IS_FIRST = LOG.name == "first"

I0 = "i0-b5a406b3"  # numpy.i0(inf) is NaN. Its entry has keys of our own
QUANTILE = "quantile-bfa7691b"  # an integer overflow. We have renamed its file
BROADCAST = "sparse_mul-3fd69808"  # a fault of torch
NEGATIVE = "neg-d06b427c"  # the fault of BROKEN, which the corpus lacks at first

CACHE = Path("cache").resolve()
RELEASES = CACHE / "difffuzz" / "releases"
REPAIRED = f"numpy@{RELEASES}/numpy-2.98.0/bin/python"
BROKEN = f"numpy@{RELEASES}/numpy-2.99.0/bin/python"

FUNCTIONS = """
import numpy as np

def double(x):
    return x * 2

def triple(x):
    return x * 3

def example():
    return (np.array([1.0, 2.0], np.float32),)
"""
PROGRAM = """
import sys
import numpy as np
np.quantile(np.array([1, int(sys.argv[1])], np.int32), 0.5)
np.unwrap(np.array([0.0, 7.0]))
np.einsum("i->", np.array([1.0]), optimize="optimal", casting="no")
sys.exit(5)
"""


def set_up():
    LOG.mkdir()
    Path("functions.py").write_text(FUNCTIONS)
    Path("program.py").write_text(PROGRAM)
    # Some commands start every library that imports, which takes seconds.
    Path("numpy-only").mkdir(exist_ok=True)
    for library in ("torch", "jax"):
        Path("numpy-only", f"{library}.py").write_text("raise ImportError('not on this machine')")
    os.environ.update(XDG_CACHE_HOME=str(CACHE), PIP_NO_INDEX="1")
    os.environ.update(PATH=os.defpath, PYENV_ROOT=str(CACHE))  # `doctor` starts each Python it sees
    # Two made-up releases stand in the cache, so that nothing is downloaded.
    install("2.98.0", "i0 = numpy.i0; numpy.i0 = lambda x: numpy.where(x == numpy.inf, x, i0(x))")
    install("2.99.0", "numpy.negative = numpy.positive")


def install(version, change):
    """This interpreter's NumPy with one change, laid out as 0.1.0 leaves a release."""
    folder = RELEASES / f"numpy-{version}"
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    (folder / "sitecustomize.py").write_text(
        f"import numpy, scipy\nnumpy.__version__ = {version!r}\n{change}\n"
    )
    python = shlex.join(["env", f"PYTHONPATH={folder}", sys.executable])
    (folder / "bin" / "python").write_text(f'#!/bin/sh\nexec {python} "$@"\n')
    (folder / "bin" / "python").chmod(0o755)
    (folder / "finished").write_text("3.11\n")


def hide_torch_and_jax():
    paths = [str(Path("numpy-only").resolve()), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


def start(line, *more):
    words = [*line.split(), *more]
    with (LOG / "commands.jsonl").open("a") as log:
        print(json.dumps(words), file=log)
    return subprocess.Popen(
        [sys.executable, "-m", "difffuzz", *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, status):
    out, err = process.communicate()
    assert process.returncode == status, f"{process.args} gave {process.returncode}:\n{out}{err}"
    return out, err


def text(line, *more, status=0):
    return finish(start(line, *more), status)[0]


def document(line, *more, status=0):
    out = text(line, *more, status=status)
    name = "ops --missing" if "--missing" in line else line.split()[0]
    with (LOG / "documents.jsonl").open("a") as log:
        print(json.dumps([name, json.loads(out)]), file=log)
    return json.loads(out)


def refused(line, *flags):
    """An unknown flag gives status 2 as well, but its message names only itself."""
    _, err = finish(start(line), 2)
    assert "no such option" not in err.lower(), err
    assert all(flag in err for flag in flags), err


def expect(found, **wanted):
    """Each key has this value, or a value of this type. There may be other keys."""
    for key, want in wanted.items():
        got = found[key]
        assert isinstance(got, want) if isinstance(want, type) else got == want, (key, got, want)


def the(rows, **wanted):
    (row,) = (row for row in rows if all(row[key] == want for key, want in wanted.items()))
    return row


def raised(error, function, *args, **options):
    try:
        function(*args, **options)
    except error as caught:
        return str(caught)
    raise AssertionError(f"{function.__name__} raised no {error.__name__}")


def expect_value_finding(finding):
    """What a wrong value from a dense call to NumPy looks like, from `run` or from `audit`."""
    expect(finding, library="numpy", check="value", status="open", same_as=None, sparse=False)
    expect(finding, order=0, mode=None, modes=[], wrt=[], needs=list, extents=list)
    assert finding["api"] in finding["summary"]
    assert finding["backend"] in finding["backends"]
    assert finding["dtype"] in finding["dtypes"]
    expect(the(finding["answers"], api=finding["api"]), ruling="wrong", text=str, backend=str)


def use_version():
    assert difffuzz.__version__ in text("--version")
    assert "replay" in text("--help")
    assert "replay" in text("-h")


def use_explain():
    found = document(
        "explain polygamma 2 --option n=1 --dtype float32 --check value --check gradient "
        "--backend jax --json"
    )
    expect(found, op="polygamma", dtype="float32", options={"n": 1})
    (element,) = found["elements"]
    expect(element, inputs=["2.0"], condition=float)
    first = the(found["derivatives"], order=1, mode="reverse")
    expect(first, wrt=["a"])
    for row, truth in [(element, "0.64493406684"), (first, "-0.40411380631")]:
        assert row["truth"].startswith(truth), row
        answer = row["answers"][0]
        expect(answer, api=str, backend="jax", verdict="right", ulps=float, note="")
        assert abs(float(answer["value"]) - float(truth)) < 1e-5, answer


def use_ops():
    op = the(document("ops --json"), name="polygamma")
    expect(op, family="special", gradients=True, options=["n"])
    assert "scipy.special.polygamma" in op["apis"]
    assert {"torch", "jax", "scipy"} <= set(op["libraries"])
    assert "float32" in op["dtypes"]
    assert "contiguous" in op["layouts"]

    missing = document("ops --missing --json")
    assert all(row["api"].startswith(("numpy.", "scipy.")) for row in missing)
    assert any(row["reason"] for row in missing)


def use_run():
    line = "run --op numpy.negative --dtype float32 --check value --cases 2 --seed 1 --json"
    found = document(line, "--fail-on", "new", "--backend", BROKEN, status=1 if IS_FIRST else 0)
    expect(found, seed=1, cases=2, refused=0, undecided=0, inherited=0)
    expect(found, unspecified=int, excused=dict)
    assert found["seconds"] >= found["searched"] >= 0
    assert found["values"] >= found["refereed"] > 0
    finding = the(found["findings"], id=NEGATIVE)
    expect_value_finding(finding)
    expect(finding, new=IS_FIRST, op="neg", api="numpy.negative", backend=BROKEN)
    expect(finding, severity="wrong", dtype="float32", elements=1, got=1.0, want=-1.0)
    extent = the(finding["extents"], dtype="float32")
    expect(extent, range=str)
    expect(extent["worst"], inputs=list, got=str, want=str, ulps=object)

    text(line, "--fail-on", "any", "--backend", BROKEN, "--jobs", "1", status=1)

    # A name that is not known would give 2. JAX does not import, so nothing is judged.
    dtypes = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32"
    dtypes += " float64 complex64 complex128"
    flags = [word for dtype in dtypes.split() for word in ("--dtype", dtype)]
    with Path(__file__).with_name("ops.tsv").open() as file:
        aliases = {x for op in csv.DictReader(file, delimiter="\t") for x in op["aliases"].split()}
    flags += [word for alias in sorted(aliases) for word in ("--op", alias)]
    text("run --family scan --check gradient --backend jax --cases 1", *flags, status=3)
    refused("run --all --jobs 2 --scheduler inproc://none", "--jobs", "--scheduler")


def use_long_run():
    """The first pass starts it and the second goes on with it, so the seed is given only once."""
    process = start(
        "run --all --exhaustive --seconds 600 --shard 1/2 --backend numpy --corpus long --resume",
        *(["--seed", "424242"] if IS_FIRST else []),
    )
    opening = next(line for line in process.stdout if "seed" in line)
    process.send_signal(signal.SIGINT)
    finish(process, 130)
    assert "424242" in opening, opening


def use_replay():
    found = document(f"replay {I0} 3fd69808 --corpus corpus --update --json --backend", REPAIRED)
    expect(the(found["entries"], id=I0), state="fixed", backend=REPAIRED, order=0, mode=None)
    expect(the(found["entries"], id=BROADCAST), state="cannot-run", note=str)
    (upgrade,) = found["upgrades"]
    expect(upgrade, before=None, after=REPAIRED, fixes=[I0] if IS_FIRST else [], breaks=[])

    if not IS_FIRST:  # what the first pass recorded as fixed is back
        found = document(f"replay {I0} --json --backend", BROKEN, status=1)
        expect(the(found["entries"], id=I0), state="regressed")
        expect(found["upgrades"][0], breaks=[I0])

    # Only the backends that an entry needs are started.
    backends = "numpy torch torch:cuda torch:compile torch:scalar jax jax:cuda jax:jit"
    flags = [word for backend in backends.split() for word in ("--backend", backend)]
    assert "still-fails" in text(f"replay {QUANTILE} --shipped --strict", *flags, status=1)


def use_releases():
    found = document(f"bisect {I0} --versions 2.98.0,2.99.0 --corpus corpus --json")
    expect(found, versions={"2.98.0": "fixed", "2.99.0": "still-fails"}, notes={})
    (turn,) = found["turns"]
    expect(turn, fault="came", before="2.98.0", after="2.99.0")
    refused(f"bisect {I0} --versions 2.98.0 --corpus corpus --shipped", "--corpus", "--shipped")

    found = document("doctor --backend numpy==2.99.0 --json")
    expect(found, pythons=list, settings=dict, advice=list)
    (backend,) = found["backends"]
    expect(backend, backend="numpy==2.99.0", problem=None, cpu=str, vectors=str, gpu="")
    expect(backend["versions"], numpy="2.99.0")

    (left,) = document("envs --remove numpy==2.98.0 --json")
    expect(left, name="numpy==2.99.0", ready=True, python="3.11", bytes=int)
    assert Path(left["path"]).is_dir()


def use_list_and_show():
    rows = document("list --corpus corpus --json")
    row = the(rows, id=BROADCAST)
    expect(row, op="sparse_mul", library="torch", api="torch.mul", check="value")
    expect(row, severity="wrong", status="open", same_as=None)
    assert row["summary"].startswith("torch.mul gives 0.0 where 3.0 is right")
    expect(the(rows, id=I0), status="fixed")
    expect(the(rows, id=NEGATIVE), status="open")
    refused("list --corpus corpus --shipped", "--corpus", "--shipped")

    assert "-1073741823.5" in text("show quantile --corpus corpus")
    refused("show quantile --corpus corpus --shipped", "--corpus", "--shipped")


def use_snippet():
    Path("reproduce.py").write_text(text(f"snippet {QUANTILE} --format python --corpus corpus"))
    done = subprocess.run([sys.executable, "reproduce.py"], capture_output=True, text=True)
    assert "AssertionError" in done.stderr, done.stderr
    assert "numpy.quantile" in text(f"snippet {QUANTILE} --format issue")
    Path("test_snippet.py").write_text(text(f"snippet {QUANTILE} --format pytest --shipped"))


def use_pytest():
    command = [sys.executable, "-m", "pytest", "corpus", "test_snippet.py", "--junitxml=out.xml"]
    command += ["--difffuzz-backend", BROKEN, "-k", f"{I0} or {BROADCAST} or quantile"]
    command += ["--assert=plain", "-p", "no:hypothesispytest", "-p", "no:xdist"]  # to start quickly
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    # The snippet and the regression fail, torch's entry cannot run, and the open fault shows.
    assert re.search(r"2 failed, 1 skipped, \d+ deselected, 1 xfailed", done.stdout), done.stdout
    test = ElementTree.parse("out.xml").find(f".//testcase[@name='{I0}']")
    properties = {each.get("name"): each.get("value") for each in test.iter("property")}
    expect(properties, library="numpy", api="numpy.i0", severity="wrong", state="regressed")


def use_report():
    text(f"report --corpus corpus --out {LOG}/site --no-plots")
    assert BROADCAST in (LOG / "site/index.html").read_text()
    assert BROADCAST in (LOG / "site/summary.md").read_text()
    with (LOG / "site/findings.csv").open(encoding="utf-8-sig") as file:
        expect(the(csv.DictReader(file), id=NEGATIVE), got="1.0", api="numpy.negative")
    refused("report --corpus corpus --shipped", "--corpus", "--shipped")


def use_check():
    found = document(
        "check functions.py:triple --against functions.py:double --example functions.py:example "
        "--check value --cases 5 --seed 3 --json",
        status=1,
    )
    expect(found, function="triple", library="numpy", seed=3, checked=list, notes=list)
    expect(found["cases"], example=1)
    (finding,) = found["findings"]
    expect(finding, id="against-99e0b5d2", summary=str, check="value", severity="wrong")
    expect(finding, op="triple", api="triple", library="user", backend="numpy", sparse=False)
    expect(finding, inputs="example", dtype="float32", elements=1, got=3.0, want=2.0)
    raised(AssertionError, exec, finding["snippet"], {})

    text("check functions.py:double --arg float32[n]:0..1 --check gradient --seconds 5 --cases 5")


def use_audit():
    found = document("audit --corpus corpus --json program.py -2147483648", status=1)
    expect(found, status=5, gradients=0)
    assert found["calls"] >= found["judged"] >= 1
    for row in found["unjudged"]:
        expect(row, api=str, reason=str, calls=int)
    finding = the(found["findings"], id=QUANTILE)
    expect_value_finding(finding)
    expect(finding, new=False, op="quantile", severity="range", dtype="int32", elements=2)
    expect(finding, got=1073741824.5, want=-1073741823.5, file="program.py", line=4)
    expect(finding["calls"][0], place="program.py:4", got="1073741824.5", want="-1073741823.5")


def use_python_check():
    functions = runpy.run_path("functions.py")
    double, triple, example = functions["double"], functions["triple"], functions["example"]()

    result = difffuzz.check(
        triple, against=double, example=example, checks=["value"], seconds=30, cases=5, seed=3
    )
    assert isinstance(result, difffuzz.CheckResult)
    assert not result.ok
    assert not result
    assert (result.function, result.library, result.seed) == ("triple", "numpy", 3)
    assert (result.cases["example"], list(result.notes)) == (1, [])
    assert any("double" in each for each in result.checked)
    (finding,) = result.findings
    assert isinstance(finding, difffuzz.CheckFinding)
    assert (finding.id, finding.check, finding.severity) == ("against-99e0b5d2", "value", "wrong")
    assert (finding.inputs, finding.dtype, finding.elements) == ("example", "float32", 1)
    assert (finding.got, finding.want) == (3.0, 2.0)
    assert "assert" in finding.snippet
    assert finding.summary in str(finding)
    assert finding.summary in str(result)

    difffuzz.assert_correct(double, against=double, args=["float32[n,3]"], cases=5)
    options = {"against": double, "example": example, "cases": 5}
    assert finding.summary in raised(AssertionError, difffuzz.assert_correct, triple, **options)
    raised(difffuzz.BadInput, difffuzz.check, double, example=example, cases=0)
    raised(difffuzz.CannotRun, difffuzz.check, lambda x: x[99], example=example)


def use_python_audit():
    with difffuzz.audit(corpus="corpus", quiet=True) as result, np.errstate(over="ignore"):
        np.quantile(np.array([1, -(2**31)], np.int32), 0.5)
    assert isinstance(result, difffuzz.AuditResult)
    assert not result.ok
    assert result.calls >= result.judged >= 1
    assert (result.gradients, type(result.unjudged)) == (0, list)
    expect(the(result.findings, id=QUANTILE), new=False)
    assert QUANTILE in str(result)


if __name__ == "__main__":
    # A shell starts a background job with Ctrl-C ignored, and children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    set_up()
    use_version()
    use_explain()
    hide_torch_and_jax()
    use_ops()
    use_run()
    use_long_run()
    use_replay()
    use_list_and_show()
    use_snippet()
    use_pytest()
    use_report()
    use_releases()
    use_check()
    use_audit()
    use_python_check()
    use_python_audit()
