"""Where there is no right value, the libraries are held to each other."""

from dataclasses import replace
from math import inf, nan

import pytest
from helpers import BROADCAST_BUG, committed, dense, document, judge_of

from difffuzz.model.dtypes import cast
from difffuzz.model.outcome import Returned
from difffuzz.triage.priority import priority


@pytest.fixture
def ruled(pool):
    """The verdict on one number, as if that API had given it."""

    def verdict(op, api, inputs, got, dtype="float64"):
        judge = judge_of(op, *(dense([x], dtype) for x in inputs))
        backend = pool.get(api.partition(".")[0].replace("scipy", "numpy"))
        return judge.verdict(judge.op.api(api), Returned(cast([got], dtype)), backend)

    return verdict


@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16"])
def test_a_library_is_held_to_scipy_where_there_is_no_limit(ruled, dtype):
    agrees, differs = (
        ruled("digamma", "torch.special.digamma", [-inf], got, dtype) for got in (nan, 7)
    )
    assert (agrees.mismatches, agrees.estimated) == ([], {"peer": {0}})
    (mismatch,) = differs.mismatches
    assert (differs.ruling, mismatch.oracle_name, mismatch.want) == ("differs", "SciPy", "nan")
    assert (
        mismatch.is_proven,
        priority(replace(committed()[BROADCAST_BUG], mismatch=mismatch)).priority,
    ) == (False, "low")


def test_a_pair_is_reported_from_one_side(ruled):
    assert not ruled("digamma", "scipy.special.digamma", [-inf], 7).mismatches


def test_jax_is_held_to_torch_where_numpy_lacks_the_op(ruled):
    point = [complex(inf, 1)]
    assert not ruled("rsqrt", "torch.rsqrt", point, 7, "complex128").mismatches
    (mismatch,) = ruled("rsqrt", "jax.lax.rsqrt", point, 7, "complex128").mismatches
    assert mismatch.oracle_name == "torch"


def test_a_difference_never_shares_an_entry_with_a_proven_fault(ruled):
    proven, differing = (ruled("digamma", "torch.special.digamma", [x], 7) for x in (inf, -inf))
    assert proven.mismatches[0].key.symptom != differing.mismatches[0].key.symptom


def test_only_a_gross_gap_counts(ruled):
    """On its branch cut, SciPy gives -0.056 - 9.425j."""
    api = "jax.scipy.special.loggamma"
    near, far = (ruled("loggamma", api, [-2.5], x, "complex128") for x in (-9.4j, 9.4j))
    assert (len(near.mismatches), len(far.mismatches)) == (0, 1)


@pytest.mark.parametrize(
    ("op", "api", "inputs", "dtype"),
    [
        ("hyp1f1", "jax.scipy.special.hyp1f1", [1, -2, 1], "float64"),  # its API's domain
        ("betainc", "jax.scipy.special.betainc", [-1, inf, 0.5], "float64"),  # the function's
        ("beta", "jax.scipy.special.beta", [-1, 1e-310], "float64"),  # a convention
        ("floor_divide", "torch.floor_divide", [inf, 2], "float64"),  # the standard
        ("frac", "torch.frac", [inf], "float64"),  # the docs
        ("mul", "torch.mul", [complex(inf, 1), 1j], "complex128"),
        ("floor_divide", "jax.numpy.floor_divide", [1, 0], "int32"),  # C
        ("floor_divide", "jax.numpy.floor_divide", [-(2**31), -1], "int32"),
    ],
)
def test_it_is_silent_where_the_result_is_left_open(ruled, op, api, inputs, dtype):
    verdict = ruled(op, api, inputs, 7, dtype)
    assert (verdict.mismatches, verdict.unspecified, verdict.estimated) == ([], {0}, {})


def test_the_peer_is_called_once_and_only_on_what_is_unsettled(pool, monkeypatch):
    numpy, calls = pool.get("numpy"), []
    run = numpy.run
    monkeypatch.setattr(
        numpy, "run", lambda api, case, **how: calls.append(case.elements) or run(api, case, **how)
    )
    for numbers in ([1, 2, 3], [1, -inf, 3]):
        judge = judge_of("digamma", dense(numbers))
        for _ in range(2):
            judge.verdict(judge.op.apis[0], Returned(cast(numbers, "float32")), pool.get("torch"))
    assert calls == [1]


@pytest.mark.slow
def test_a_run_saves_a_difference(tmp_path):
    flags = "--op rel_entr --backend jax --dtype float64 --check value --cases 1 --seed 1"
    run = document("run", *flags.split(), "--corpus", tmp_path)
    found = [each for each in run["findings"] if each["oracle"] == "peer"]
    assert found
    assert all("differs from SciPy" in x["summary"] and x["priority"] == "low" for x in found)
