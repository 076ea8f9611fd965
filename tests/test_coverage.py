"""The catalogue against the array API standard, by NumPy's names for its functions."""

from dataclasses import replace

import pytest

from difffuzz.diagnose.coverage import functions
from difffuzz.diagnose.parameters import never_given, passed_by
from difffuzz.registry import REGISTRY

# Of the 2025.12 edition. Those that only make, copy or describe an array compute no value.
STANDARD = {
    "numpy": """
        arange eye full full_like linspace meshgrid ones ones_like tril triu zeros zeros_like astype
        abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_left_shift bitwise_invert
        bitwise_or bitwise_right_shift bitwise_xor ceil clip conj copysign cos cosh divide equal exp
        expm1 floor floor_divide greater greater_equal hypot imag isfinite isinf isnan less
        less_equal log log1p log2 log10 logaddexp logical_and logical_not logical_or logical_xor
        maximum minimum multiply negative nextafter not_equal positive pow real reciprocal remainder
        round sign signbit sin sinh square sqrt subtract tan tanh trunc take take_along_axis matmul
        matrix_transpose tensordot vecdot broadcast_arrays broadcast_to concat expand_dims flip
        moveaxis permute_dims repeat reshape roll squeeze stack tile unstack argmax argmin
        count_nonzero nonzero searchsorted where unique_all unique_counts unique_inverse
        unique_values argsort sort cumulative_prod cumulative_sum max mean min prod std sum var all
        any diff isin
    """,
    "numpy.linalg": """
        cholesky cross det diagonal eigh eigvalsh inv matmul matrix_norm matrix_power matrix_rank
        matrix_transpose outer pinv qr slogdet solve svd svdvals tensordot trace vecdot vector_norm
        eig eigvals
    """,
    "numpy.fft": """
        fft ifft fftn ifftn rfft irfft rfftn irfftn hfft ihfft fftfreq rfftfreq fftshift ifftshift
    """,
}


@pytest.mark.parametrize("module", STANDARD)
def test_every_function_of_the_standard_that_computes_a_value_has_an_op(module, pool):
    covered = {each.path for each in functions([pool.get("numpy")]) if each.is_covered}
    assert [name for name in STANDARD[module].split() if f"{module}.{name}" not in covered] == []


def untried(spelling, signature):
    op = replace(REGISTRY.ops["cumsum"], spellings=[spelling])
    (api,) = op.apis
    return never_given(api.path, signature, passed_by(op, api))


@pytest.mark.parametrize(
    ("spelling", "signature", "expected"),
    [
        ("numpy.cumsum(a, axis=axis)", "(a, axis, dtype, out)", ["dtype"]),
        ("numpy.cumsum(a, axis, None).real", "(a, axis, dtype, out)", ["out"]),
        ("numpy.cumsum(a, axis, None)[0]", "(a, axis, dtype, out)", []),
        ("numpy.cumsum", "(x, /, axis, *, like, initial)", ["axis", "initial"]),
        ("torch.cumsum(a, axis=axis)", "(input, dim=(0, 1), \\*, dtype=None, **rest)", ["dtype"]),
    ],
)
def test_a_parameter_is_untried_unless_a_call_gives_it(spelling, signature, expected):
    assert untried(spelling, signature) == expected


def test_methods_layers_and_optimisers_are_counted_with_their_signatures(pool):
    found = pool.get("torch").public_functions()
    assert "momentum" in found["torch.optim.SGD"]
    assert "bias" in found["torch.nn.Linear"]
    assert "weight" in found["torch.lerp"]  # from its docs, as it is compiled
    assert "torch.Tensor.fill_diagonal_" in found
    assert "torch.Tensor.add_" not in found
