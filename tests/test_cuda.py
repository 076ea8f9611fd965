"""The CUDA backends, where there is a GPU. `tox -e cuda` runs these and a short campaign."""

import numpy as np
import pytest
from helpers import GPUS, dense, derivative_of, document, judge_of, sparse

from difffuzz.backends.pool import Pool
from difffuzz.execute.implementation import Implementation
from difffuzz.model.errors import CannotRun
from difffuzz.model.outcome import Returned

pytestmark = pytest.mark.skipif(not GPUS, reason="there is no NVIDIA GPU")

# TF32 keeps 11 bits of each, and so rounds them all to 1.
FINE = np.full((64, 64), 1 + 2.0**-12)
JUDGES = {
    "elementwise": judge_of("sin", dense([1, 2, 3])),
    "bfloat16": judge_of("add", dense([1, 2], "bfloat16"), dense([3, 4], "bfloat16")),
    "float64": judge_of("exp", dense([0.1], "float64")),
    "product": judge_of("matmul", dense(FINE), dense(FINE)),
    "convolution": judge_of(
        "conv2d", dense(FINE.reshape(1, 16, 16, 16)), dense(FINE.reshape(16, 16, 4, 4))
    ),
    "solver": judge_of("inv", dense([[2, 1], [1, 3]])),
    "sparse": judge_of("sparse_matmul", sparse([[2, 0], [0, 3]]), dense([[1, 2], [3, 4]])),
    "gradient": derivative_of(judge_of("sin", dense([1, 2, 3]))),
    "forward": derivative_of(judge_of("sin", dense([1, 2, 3])), 2, "forward"),
}


@pytest.fixture(scope="module", autouse=True)
def visible():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", GPUS)
        yield


@pytest.fixture(scope="module", params=["torch:cuda", "jax:cuda"])
def backend(request, visible):
    with Pool([request.param]) as pool:
        try:
            started = pool.get(request.param)
        except CannotRun as problem:
            if "for the CPU alone" in str(problem) or "no CUDA plugin" in str(problem):
                pytest.skip(str(problem))
            raise
        yield started


@pytest.mark.parametrize("name", JUDGES)
def test_a_plain_call_is_right_in_a_used_process_and_in_a_fresh_one(backend, name):
    judge = JUDGES[name]
    for spelled_out in (False, True):
        api = backend.apis(judge.op, judge.case)[0]
        outcome, verdict = Implementation(backend, api, spelled_out=spelled_out).examine(judge)
        assert isinstance(outcome, Returned), outcome
        assert verdict.refereed
        assert not verdict.mismatches
        backend.refresh()


def test_it_is_used_by_default(backend):
    gpus = {each["backend"]: each.get("gpu") for each in document("doctor")["backends"]}
    assert gpus[backend.name] == backend.environment.gpu != ""
