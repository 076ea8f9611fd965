from dataclasses import replace

import pytest
from helpers import BROADCAST_BUG, committed

from difffuzz.investigate.title import summary


@pytest.mark.parametrize(
    ("id", "line"),
    [
        (BROADCAST_BUG, "torch.mul gives 0.0 where 3.0 is right when the sparse operand is broad"),
        ("erfcx-561c0640", "jax.scipy.special.erfcx of 26.6 (float64) gives 0.0 where 0.0211"),
        ("trunc_divide-122d01b3", "torch.div of -2147483648 and -1 (int32, rounding_mode=trunc) k"),
        ("eigvals-c2579b5e", "scipy.linalg.eigvals of [[8e+16]] (float32) gives"),
        ("ci-d34c2b48", "jax.scipy.special.sici of 10.0 (float16, result [1]) gives nan"),
        ("column_stack-5093ce63", "torch.column_stack of [1.0] (float32) leaves an element of"),
        ("isfinite-452e12fa", "numpy.isfinite gives False where True is right when an operand has"),
    ],
)
def test_a_summary_names_few_inputs_and_describes_many(id, line):
    finding = committed()[id]
    assert summary(finding.mismatch, finding.case).startswith(line)


def test_the_filling_of_out_is_a_number_like_any_other_without_out():
    finding = committed()["column_stack-5093ce63"]
    assert "gives 77.0" in summary(finding.mismatch, replace(finding.case, target="new"))


def test_an_option_is_not_quoted_if_the_function_gets_other_numbers():
    finding = committed()["gaussian_filter-87baaf13"]
    assert finding.case.options["sigma"] == (2, 6)  # in eighths
    assert "(float32, axes=(1, 0)) gives" in summary(finding.mismatch, finding.case)


def test_a_flag_is_named_with_its_value():
    finding = committed()["scatter_reduce-db158ada"]
    assert "when include_self is False" in summary(finding.mismatch, finding.case)
