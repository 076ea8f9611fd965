"""`difffuzz check` on ports and kernels: their gradients, long rows, masks, strides and results."""

import math
import textwrap
from collections import UserDict
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from helpers import difffuzz
from test_check import VECTOR, checked, one_thread, only_finding, with_backward  # noqa: F401

from difffuzz import BadInput

ROWS = ["float32[n,d]"]


@pytest.fixture(autouse=True)
def without_the_settings_of_snippets():
    yield
    torch.use_deterministic_algorithms(False)


def with_a_cut_gradient(x):
    return x * x.sin().detach()


def test_a_port_that_lacks_a_cut_in_the_gradient_differs():
    finding = only_finding(lambda x: x * jnp.sin(x), against=with_a_cut_gradient, args=VECTOR)
    assert (finding.check, finding.oracle) == ("gradient", "peer")
    assert "differs from that of with_a_cut_gradient" in finding.summary


def test_a_port_with_the_same_cut_passes():
    def port(x):
        return x * jax.lax.stop_gradient(jnp.sin(x))

    result = checked(port, against=with_a_cut_gradient, args=VECTOR)
    assert not result.findings
    assert "gradients against with_a_cut_gradient" in result.checked
    assert any("not the slope of its values" in note for note in result.notes)


def test_a_port_with_another_cut_differs():
    def port(x):
        return jax.lax.stop_gradient(x) * jnp.sin(x)

    assert only_finding(port, against=with_a_cut_gradient, args=VECTOR).check == "gradient"


def test_a_port_with_other_values_is_not_blamed_again_for_its_gradient():
    assert only_finding(lambda x: 2 * x.sin(), against=torch.sin, args=VECTOR).check == "value"
    options = {"against": torch.sin, "args": VECTOR, "checks": ["gradient"]}
    assert only_finding(lambda x: 2 * x.sin(), **options).check == "gradient"


def test_libraries_may_differ_at_a_kink():
    example = (torch.tensor([0.0, 1.0, -2.0, 0.0]),)
    result = checked(lambda x: x.clamp(min=0), against=lambda x: jnp.maximum(x, 0), example=example)
    assert not result.findings


def test_a_result_that_is_smooth_at_a_tie_has_to_have_its_slope_there():
    def hue_and_value(x):
        """Whichever is larger, the first result has the slope of `x[1] - x[0]` at a tie."""
        peak = x.amax()
        return torch.stack([torch.where(x[0] >= x[1], x[1] - peak, peak - x[0]), peak])

    finding = only_finding(hue_and_value, example=(torch.tensor([0.7, 0.7]),), cases=1)
    assert finding.summary.endswith("where numbers tie")


@pytest.mark.parametrize("function", [torch.median, lambda x: x.sort()[0], lambda x: x - x.max()])
def test_a_function_with_no_derivative_at_a_tie_may_have_any_gradient(function):
    assert not checked(function, example=(torch.tensor([0.7, 0.7, 0.7]),), cases=1).findings


def softmax(x):
    return x.softmax(-1)


def of_one_block(x):
    powers = (x - x.amax(-1, keepdim=True)).exp()
    return powers / powers[:, :128].sum(-1, keepdim=True)


def online(x):
    peak, total = x[:, :1], torch.ones_like(x[:, :1])
    for column in x[:, 1:].split(1024, -1) if x.shape[1] > 1 else ():
        higher = torch.maximum(peak, column.amax(-1, keepdim=True))
        total = total * (peak - higher).exp() + (column - higher).exp().sum(-1, keepdim=True)
        peak = higher
    return (x - peak).exp() / total + (x[:, :1] - x[:, :1]).detach()


def as_if_contiguous(x):
    return x.as_strided(x.shape, (x.shape[1], 1)).softmax(-1)


def test_a_fault_past_a_block_is_found_and_shrunk_to_it():
    finding = only_finding(of_one_block, against=softmax, args=ROWS, cases=30, checks=["value"])
    assert finding.elements == 129


@pytest.mark.parametrize("against", [softmax, None])
def test_a_row_that_starts_with_a_mask_is_tried(against):
    finding = only_finding(online, against=against, args=ROWS, cases=100, checks=["value"])
    assert math.isnan(finding.got)
    assert "-inf" in finding.snippet


@pytest.mark.parametrize("function", [softmax, lambda x: x * x.sigmoid(), lambda x: x.std(-1)])
def test_a_function_may_have_no_value_at_a_mask(function):
    result = checked(function, args=ROWS, cases=100, checks=["value"])
    assert not result.findings
    assert max(result.lengths.values()) > 128


def test_a_function_that_assumes_contiguous_memory_differs_from_itself():
    finding = only_finding(as_if_contiguous, args=ROWS, cases=40, checks=["value"])
    assert "contiguous inputs" in finding.summary


def test_poisoning_memory_leaves_torch_as_it_was():
    assert "strided inputs" in checked(softmax, args=ROWS, cases=40, checks=["value"]).checked
    assert not torch.are_deterministic_algorithms_enabled()


def test_a_backward_pass_that_assumes_a_contiguous_cotangent_is_wrong():
    def backward(x, incoming):
        return 2 * incoming.as_strided(x.shape, (x.shape[1], 1))

    finding = only_finding(with_backward(lambda x: 2 * x, backward), args=ROWS, cases=40)
    assert finding.check == "gradient"


def test_an_axis_keeps_to_its_range_and_reaches_its_end():
    lengths = set()
    checked(lambda x: lengths.add(len(x)) or 2 * x, args=["float32[n=300..5000]"], cases=60)
    assert min(lengths) >= 300
    assert max(lengths) == 5000


@pytest.mark.parametrize("spec", ["float32[n=9..3]", "float32[n=]", "float32[3=1..4]"])
def test_a_bad_range_is_refused(spec):
    with pytest.raises(BadInput, match="An axis takes a range"):
        checked(softmax, args=[spec])


@dataclass
class Out:
    y: object


def test_results_inside_a_dataclass_are_compared():
    finding = only_finding(
        lambda a: (a, Out(a + 1)),
        against=lambda a: (a, Out(a * 100)),
        args=VECTOR,
        checks=["value"],
    )
    assert "[1].y" in finding.snippet


def test_the_keys_of_a_dict_are_compared():
    finding = only_finding(lambda a: {"mean": a}, against=lambda a: {"var": a}, args=VECTOR)
    assert finding.summary.endswith(
        "returns the keys mean where the other function returns the keys var"
    )


def test_a_result_that_cannot_be_read_is_not_claimed():
    assert "type object cannot" in str(checked(lambda a: (2 * a, object()), args=VECTOR))


def test_a_user_dict_is_an_example():
    class Batch(UserDict):
        x = property(lambda self: self["x"])

    example = (Batch(x=torch.tensor([1.0, -2.0])),)
    assert only_finding(lambda batch: batch["x"].detach() + batch["x"], example=example)
    assert checked(lambda batch: batch.x.sin(), example=example).ok


def test_only_a_compiled_function_is_said_to_be_held_to_eager():
    compiled = torch.compile(softmax, backend="eager")
    assert "compiled against eager" in checked(compiled, args=ROWS, cases=1).checked
    assert "compiled against eager" not in checked(softmax, args=ROWS, cases=1).checked


def test_float64_is_not_claimed_of_float64():
    assert "float64" not in checked(np.sin, args=["float64[n]"]).checked


@torch.library.custom_op("difffuzz_tests::doubled", mutates_args=())
def doubled(x: torch.Tensor) -> torch.Tensor:
    return torch.cat([x, x])


doubled.register_fake(torch.empty_like)
doubled.register_autograd(lambda _, incoming: incoming.chunk(2)[0])


def test_a_custom_op_goes_by_its_name():
    (finding,) = checked(doubled, args=VECTOR).findings
    assert finding.summary.startswith("doubled: ")
    assert "['doubled']" in finding.snippet


@pytest.mark.slow
def test_a_wrong_fake_shows_once_it_is_compiled():
    options = {"args": VECTOR, "checks": ["value"], "backends": ["torch:compile"]}
    assert "when it is compiled" in only_finding(lambda x: doubled(x) + 1, **options).summary
    assert "compiled against eager" in checked(softmax, **options | {"args": ROWS}).checked


def test_a_function_that_cannot_be_jitted_is_a_finding_only_on_request():
    def branching(x, name):
        return x if x.sum() > 0 else x * 1

    options = {"args": [*VECTOR, "'word'"], "checks": ["value"], "cases": 1}
    assert checked(branching, **options).ok
    assert only_finding(branching, backends=["jax:jit"], **options).severity == "crash"
    assert checked(lambda x, name: jnp.sin(x), backends=["jax:jit"], **options).ok


def test_a_backend_of_another_library_is_refused():
    with pytest.raises(BadInput, match="takes the arrays of torch"):
        checked(softmax, args=ROWS, backends=["jax:jit"])


class Cube(torch.autograd.Function):
    """Its gradient is right, but is not differentiable as it should be. Its tangent is wrong."""

    @staticmethod
    def forward(context, x):
        context.x = x.detach()
        return x**3

    @staticmethod
    def backward(context, incoming):
        return 3 * context.x**2 * incoming

    @staticmethod
    def jvp(context, tangent):
        return 2 * context.x**2 * tangent


@pytest.mark.parametrize(
    ("asked", "words"),
    [({"order": 2}, "the gradient of Cube"), ({"forward": True}, "forward mode")],
)
def test_further_derivatives_are_checked_on_request(asked, words, tmp_path):
    assert checked(Cube, args=VECTOR).ok
    (finding,) = checked(Cube, args=VECTOR, **asked).findings
    assert words in finding.summary
    with pytest.raises(AssertionError):
        exec(finding.snippet, {})


@pytest.mark.parametrize("function", [lambda x: x.tanh(), lambda x: jnp.tanh(x)])
def test_right_further_derivatives_pass(function):
    result = checked(function, args=VECTOR, order=2, forward=True, cases=2)
    assert not result.findings
    assert {"second derivatives", "forward mode"} <= set(result.checked)


def test_a_mode_that_is_not_offered_is_not_claimed():
    result = checked(with_backward(torch.sin, lambda x, v: v * x.cos()), args=VECTOR, forward=True)
    assert result.ok
    assert "forward mode" not in result.checked
    assert any(note.startswith("Could not check forward mode") for note in result.notes)


def test_a_failing_input_is_tried_first_the_next_time(tmp_path):
    options = {"against": softmax, "args": ROWS, "checks": ["value"]}
    assert checked(of_one_block, cases=1, **options).ok
    assert not checked(of_one_block, cases=30, failures=tmp_path, **options).ok
    assert not checked(of_one_block, cases=1, failures=tmp_path, **options).ok
    narrower = checked(
        of_one_block, cases=1, failures=tmp_path, **options | {"args": ["float32[n,d=1..9]"]}
    )
    assert narrower.ok
    assert "Left out 1 saved input" in str(narrower)


@pytest.mark.parametrize("reference", ["pack/loss.py:loss", "pack.loss:loss"])
def test_a_module_of_a_package_loads_with_no_arguments(tmp_path, reference):
    (tmp_path / "pack").mkdir()
    (tmp_path / "pack" / "parts.py").write_text("def shift(x):\n    x += 1\n    return x\n")
    source = """
        import argparse
        from .parts import shift
        argparse.ArgumentParser().parse_args()
        loss = shift
    """
    (tmp_path / "pack" / "loss.py").write_text(textwrap.dedent(source))
    done = difffuzz("check", reference, "--arg", "float64[n]", "--cases", "1", cwd=tmp_path)
    assert (done.returncode, "import pack.loss" in done.stdout) == (1, True), done.stderr


def test_check_names_the_first_step_that_a_compiler_gets_wrong():
    from jax.extend.core import Primitive
    from jax.interpreters import mlir

    triple = Primitive("triple")
    triple.def_impl(lambda x: x * 3)
    triple.def_abstract_eval(lambda x: x)
    mlir.register_lowering(triple, mlir.lower_fun(lambda x: x * 4, multiple_results=False))

    def function(x):
        return jax.numpy.tanh(triple.bind(x + 1) / 16)

    result = checked(function, args=["float32[4]"], backends=["jax:jit"], checks=["value"])
    assert "first at triple on " in result.findings[0].summary
