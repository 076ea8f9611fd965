"""Small builders, and the command line as a user runs it."""

import io
import json
import os
import subprocess
import sys
import time
import zlib
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import snippet_runs
from hypothesis import given, settings
from hypothesis import strategies as st
from references import ON_INTEGERS, REFERENCES
from shared_workers import PLANTS, planting

from difffuzz.backends.dialects import dialects
from difffuzz.cli import main
from difffuzz.corpus.store import Corpus
from difffuzz.generate.scope import Scope
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.machine.gpu import has_gpu
from difffuzz.model.case import Case, Dense, Scalar
from difffuzz.model.derivative import Derivative
from difffuzz.model.dtypes import DTYPES, cast, is_inexact, kind, numpy_dtype
from difffuzz.model.outcome import Returned
from difffuzz.model.sparse import LAYOUTS, Sparse, arrange
from difffuzz.ops.op import ResultDtype
from difffuzz.registry import REGISTRY

ROOT = Path(__file__).parent.parent
CORPUS = ROOT / "corpus"
BROADCAST_BUG = "sparse_mul-3fd69808"
COMMAND = [sys.executable, "-m", "difffuzz"]
EVERYTHING = Scope(DTYPES, LAYOUTS, is_small=True)

# A GPU would join every default run. So it is hidden, until a test of it asks.
GPUS = os.environ.get("CUDA_VISIBLE_DEVICES", "0") if has_gpu() else None
os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ["DIFFFUZZ_JOBS"] = "1"  # the tests themselves run side by side

EXACT_OPS = [op for op in REGISTRY.ops.values() if op.has_exact()]
# The dense ones that are neither elementwise nor, as softmax is, a function of one short axis.
ARRAY_OPS = [op for op in EXACT_OPS if not op.is_sparse and op.name not in REFERENCES]

any_case = st.one_of([op.cases(EVERYTHING) for op in REGISTRY.ops.values()])
any_case_but_elementwise = st.one_of(
    [op.cases(EVERYTHING) for op in EXACT_OPS if not op.elementwise]
)


def slow(*values, **how):
    return pytest.param(*values, marks=pytest.mark.slow, **how)


def _is_sampled(op, one_in):
    """By its name, so that a new op moves no other."""
    return zlib.crc32(op.name.encode()) % one_in == 0


def mostly_slow(ops, one_in):
    """Parameters, of which the default run has only some."""
    return [(pytest.param if _is_sampled(op, one_in) else slow)(op, id=op.name) for op in ops]


def on_each_backend(ops, one_in=1):
    """Parametrises `op` and `backend`. Where each call is compiled, more ops are slow tests."""
    pairs = [
        (pytest.param if _is_sampled(op, one_in * (5 if dialect.compiles else 1)) else slow)(
            op, name, id=f"{op.name}-{name}"
        )
        for op in ops
        for name, dialect in dialects().items()
        if not dialect.variant and dialect.has(op)
        if any(api.library in dialect.libraries for api in op.apis)
    ]
    return pytest.mark.parametrize(("op", "backend"), pairs, indirect=["backend"])


def given_few_or_many(few, many, *strategies):
    """As `given`, with few examples in the default run and many in the slow one."""

    def decorate(body):
        @pytest.mark.parametrize("count", [few, slow(many)])
        def test(count):
            settings(max_examples=count)(given(*strategies)(body))()

        return test

    return decorate


@cache
def committed():
    return {finding.id: finding for finding in Corpus(CORPUS).load(pytest.fail)}


def as_first_found(id):
    """A committed entry, without what later releases have added to it."""
    entry = committed()[id]
    return replace(entry, seen=entry.seen[:1], status="open", fixed_in=None, newest=None)


def samples():
    """A committed entry of each kind: the first by library, check, order, and how it is written."""

    def kind_of(finding):
        key, case = finding.key, finding.case
        form = bool(case.sparse_operands), case.target != "new", key.is_hang, key.variant
        return key.library, key.check, key.order, finding.status, *form

    return list({kind_of(each): each for each in reversed(committed().values())}.values())


def dense(values, dtype="float32"):
    return Dense(cast(values, dtype))


def scalar(value):
    return Scalar(np.array(value))


def sparse(values, dtype="float32", layout="coo"):
    """Stores the elements that are not zero."""
    array = cast(values, dtype)
    return arrange(layout, array.shape, np.argwhere(array != 0), array[array != 0], sort=True)


def entries(shape, coords, values, dtype="float32"):
    return Sparse("coo", shape, np.array(coords, np.int64), cast(values, dtype))


def judge_of(op, *operands, **options):
    return CaseJudge(REGISTRY.ops[op], Case(op, operands, options))


def derivative_of(judge, order=1, mode="reverse", wrt=0):
    """With directions of all ones."""
    return judge.of(replace(judge.case, derivatives=(Derivative(mode, wrt),) * order))


# Sevenths keep clear of poles, ties and branch cuts.
REALS = st.sampled_from([1, 1, 1, -1]).flatmap(
    lambda sign: st.one_of(st.integers(1, 69), st.integers(1, 1200)).map(
        lambda n: sign * (n + 1 / 7) / 70
    )
)
NUMBERS = {
    "float": REALS,
    "integer": st.integers(1, 20),
    "complex": st.builds(complex, REALS, REALS),
}


def operand_dtypes(op, dtype):
    if not op.elementwise:
        return [dtype]
    return [each.dtypes(dtype)[0] if each.dtypes else dtype for each in op.elementwise.operands]


def plainest_options(op):
    if op.elementwise:
        return {name: tried[0] for name, tried in op.elementwise.orders.items()}
    return {"axis": 0}


@st.composite
def benign_judges(draw, op):
    dtypes = ["int64"] if op.name in ON_INTEGERS else ["float64", "complex128"]
    operands = [
        dense(
            [
                draw(NUMBERS.get(kind(dtype), st.booleans()))
                for _ in range(1 if op.elementwise else 4)
            ],
            dtype,
        )
        for dtype in operand_dtypes(
            op, draw(st.sampled_from([x for x in dtypes if x in op.dtypes]))
        )
    ]
    options = plainest_options(op)
    if op.elementwise and op.name != "sph_harm_y":
        options |= {name: draw(st.sampled_from(x)) for name, x in op.elementwise.orders.items()}
        tried = {name: st.sampled_from(x) for name, x in op.elementwise.options.items()}
        options |= draw(st.fixed_dictionaries({}, optional=tried))
    return judge_of(op.name, *operands, **options)


def verdict_on(judge, library, result, dtype=None, promoted=None):
    """What the judge says if that library gives this result."""
    own = [api for api in judge.op.apis if api.library == library]
    # A distribution has an API for each quantity.
    api = next(x for x in own if "quantity" not in judge.case.options or x.spells(judge.case))
    return judge.verdict(api, Returned(cast(result, dtype or judge.case.dtype), promoted))


def correctly_rounded(judge):
    """The exact result in a dtype that a library might choose, with 7 where there is none."""
    case, result_dtype = judge.case, judge.op.result_dtype
    inexact = [x.dtype for x in case.operands if is_inexact(x.dtype)]
    if "dtype" in case.options:
        dtype = case.options["dtype"]
    elif case.target == "in-place":
        dtype = case.operands[0].dtype
    elif result_dtype in (ResultDtype.FIRST, ResultDtype.BOOL):
        dtype = case.dtype if result_dtype is ResultDtype.FIRST else "bool"
    elif any(kind(each) == "complex" for each in inexact) or result_dtype is ResultDtype.UNRULED:
        dtype = "complex128" if case.dtype in ("complex128", "float64") else "complex64"
    elif is_inexact(case.dtype) or (result_dtype is ResultDtype.COMMON and not inexact):
        dtype = case.dtype
    else:
        dtype = "float32"
    values = [judge.truth(at, dtype) for at in np.ndindex(*judge.shape)]
    values = [7 if value is None else value for value in values]
    return np.array(values, numpy_dtype(dtype)).reshape(judge.shape)


def environment(plant=""):
    return {**os.environ, "PYTHONPATH": str(PLANTS.parent), "PLANT": plant}


def planted(plant):
    """A context in which any `Pool` or process that starts has this fault."""
    return mock.patch.dict(os.environ, environment(plant))


def _stream():
    return io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)


def cli(*arguments, cwd=".", plant=""):
    """As `difffuzz`, but in this process and so on the shared workers."""
    words, out, errors = ["difffuzz", *map(str, arguments)], _stream(), _stream()
    with (
        planted(plant),
        chdir(cwd),
        mock.patch.object(sys, "argv", words),
        redirect_stdout(out),
        redirect_stderr(errors),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    status = int(ending.value.code or 0)
    return subprocess.CompletedProcess(
        words, status, *(x.buffer.getvalue().decode() for x in (out, errors))
    )


def difffuzz(*arguments, cwd=None, plant="", timeout=300):
    """In a process of its own, which starts its own workers."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=environment(plant),
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def findings_of(folder, flags, plant=""):
    done = cli("run", "--json", "--corpus", folder, *flags.split(), plant=plant)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["findings"]


def run_script(script, plant="", python=sys.executable):
    return subprocess.run(
        [python, "-c", script],
        env=environment(plant),
        capture_output=True,
        text=True,
        timeout=300,
    )


def assert_only_the_plant_fails(folder, id, plant):
    """As `run_script` on the entry's snippet, with and without it, but in forks."""
    finding = Corpus(folder).find(id)
    assert snippet_runs.outcome(finding) == snippet_runs.PASSES
    assert snippet_runs.outcome(finding, planting(environment(plant))) == snippet_runs.AS_STATED


def fails_by_assertion(done):
    return done.returncode == 1 and done.stderr.splitlines()[-1].startswith("AssertionError")


def snippet_of(id, folder):
    return cli("snippet", id, "--corpus", folder).stdout


def document(*arguments, **how):
    return json.loads(cli(*arguments, "--json", **how).stdout)


def python_of(release):
    (path,) = (each["path"] for each in document("envs") if each["name"] == release)
    return Path(path, "bin", "python")


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result
