"""Ops and dtypes, as people write them."""

import csv
import re
from collections import defaultdict

import pytest
from helpers import ROOT, cli, document

from difffuzz.diagnose.parse_case import dense_ops
from difffuzz.model.dtype_names import dtype_called
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.errors import BadInput
from difffuzz.ops.selection import functions_named, select
from difffuzz.usercode.check.inputs.specs import parse


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        (
            "exp",
            "np.exp NP.Exp jnp.exp EXP exp_ Tensor.exp_ aten::exp np.exp()",
        ),
        (
            "softplus",
            "F.softplus f.softplus Softplus nn.Softplus nn.functional.softplus",
        ),
        ("torch.asin", "arcsin torch.arcsin Tensor.arcsin"),
        ("torch.sum", "torch.Tensor.sum torch.ops.aten.sum.dim_IntList"),
        ("jax.lax.exp", "lax.exp"),
        ("torch.Tensor.__add__", "Tensor.__add__"),
        ("sparse_mul", "scipy.sparse.csr_array.multiply coo_matrix.multiply sparse-mul"),
        ("sparse_matmul", "scipy.sparse.csr_matrix.__mul__ csc_array.dot"),
        ("torch.nn.BatchNorm2d", "nn.BatchNorm2d BatchNorm2d"),
        ("batch_norm", "BatchNorm"),
        ("torch.nn.CrossEntropyLoss", "CrossEntropyLoss"),
        ("binary_cross_entropy", "BCELoss"),
        ("ndtr", "special.ndtr sp.special.ndtr jsp.special.ndtr"),
        ("attention", "scaled_dot_product_attention"),
        ("numpy.linalg.*", "np.linalg.*"),
    ],
)
def test_an_op_goes_by_many_names(clean, typed):
    for name in [*typed.split(), f" {clean} "]:
        assert set(select([name])) == set(select([clean])), name


@pytest.mark.parametrize(
    ("typed", "suggestion"),
    [("torch.no_such", None), ("np.random.shuffle", None), ("ndrt", "ndtr"), ("numpy.erf", "erf")],
)
def test_one_that_is_not_covered_points_to_check_and_to_nothing_unrelated(typed, suggestion):
    with pytest.raises(BadInput, match="`difffuzz check` tests") as problem:
        select([typed])
    said = str(problem.value)
    assert f"Did you mean {suggestion}?" in said if suggestion else "Did you mean" not in said


@pytest.mark.parametrize(
    ("dtype", "typed"),
    [
        ("float16", "fp16 half FP16 torch.half jnp.float16"),
        ("bfloat16", "bf16 torch.bfloat16"),
        ("float32", "torch.float32 torch.float np.single f32 float_32"),
        ("float64", "double np.float_ Float64"),
        ("int32", "torch.int"),
        ("int64", "long np.int_"),
        ("bool", "np.bool_ torch.bool"),
    ],
)
def test_a_dtype_goes_by_many_names(dtype, typed):
    for name in typed.split():
        assert dtype_called(name) == parse(f"{name}[n,3]").dtype == dtype


@pytest.mark.parametrize("name", ["float", "int", "i8", "complex"])
def test_an_ambiguous_one_is_refused_with_both_meanings(name):
    with pytest.raises(BadInput, match="is ambiguous") as problem:
        dtype_called(name)
    assert sum(f" {dtype} " in f"{problem.value} " for dtype in DTYPES) == 2


@pytest.mark.slow
def test_explain_takes_a_released_name_to_an_op_that_had_it():
    rows = csv.DictReader(
        (ROOT / "tests/released/ops.tsv").read_text().splitlines(), delimiter="\t"
    )
    had = defaultdict(set)
    for row in (each for each in rows if each["family"] != "sparse"):
        for api in row["apis"].split(";"):
            had[api].add(row["name"])
    assert [api for api, ops in had.items() if ops.isdisjoint(x.name for x in dense_ops(api))] == []
    # Each of these fits a newer op too, and its arguments choose.
    assert {api for api, ops in had.items() if dense_ops(api)[0].name not in ops} == {
        "jax.lax.div",
        *("scipy.signal.stft", "jax.scipy.signal.stft"),
        *("scipy.signal.istft", "jax.scipy.signal.istft"),
    }


@pytest.mark.parametrize(
    ("typed", "families", "functions"),
    [
        (["scipy.stats.gamma.cdf"], [], {"gamma_distribution": ["cdf"]}),
        (["scipy.stats.gamma.log?df"], [], {"gamma_distribution": ["logcdf", "logpdf"]}),
        (["torch.distributions.Gamma.variance"], [], {"gamma_summary": ["var"]}),
        (["scipy.special.ker"], [], {"kelvin": ["ker"]}),
        (["scipy.stats.gamma.cdf", "gamma_distribution"], [], {}),
        (["scipy.stats.gamma.cdf"], ["distribution"], {}),
        (["torch.sum"], [], {}),
    ],
)
def test_an_api_stands_for_its_own_function_of_an_op(typed, families, functions):
    assert functions_named(typed, families) == functions


def test_a_run_keeps_to_the_method_that_was_named(tmp_path):
    flags = ["--op", "scipy.stats.lomax.cdf", "--cases", 10, "--seed", 1, "--corpus", tmp_path]
    shown = cli("run", *flags).stdout
    assert set(re.findall(r"lomax\.(\w+) ", shown)) == {"cdf"}


def test_they_work_in_every_command(tmp_path):
    flags = ["--backend", "numpy", "--dtype", "half"]
    assert document("explain", "np.arcsin", 0.5, *flags) == document(
        "explain", "asin", 0.5, *flags[:-1], "float16"
    )
    run = ["run", "--op", "np.exp", *flags, "--cases", 2, "--corpus", tmp_path]
    assert "Fuzzing exp " in cli(*run).stdout
    assert "fits 2 ops" in cli("explain", "transpose", 1).stderr
