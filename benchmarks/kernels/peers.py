"""The usual ways of testing a kernel, and a check that each listed fault is real."""

import contextlib
import itertools
import pkgutil
from concurrent.futures import ThreadPoolExecutor

import torch

from .common import ForwardOnlyError

_OP_NUMBERS = itertools.count()


def _is_float(arg):
    return isinstance(arg, torch.Tensor) and arg.is_floating_point()


def _floats(args):
    return [arg for arg in args if _is_float(arg)]


def _replace_floats(args, tensors):
    tensors = iter(tensors)
    return [next(tensors) if _is_float(arg) else arg for arg in args]


def _copy(args, requires_grad, dtype=None):
    """Fresh arguments with the same strides, so that no call sees what another did to its own."""
    copies = (
        torch.empty_strided(t.shape, t.stride(), dtype=dtype or t.dtype).copy_(t.detach())
        for t in _floats(args)
    )
    return _replace_floats(args, (t.requires_grad_(requires_grad) for t in copies))


def _is_differentiable(kernel, args, kwargs):
    try:
        kernel.function(*_copy(args, requires_grad=True), **kwargs)
    except ForwardOnlyError:
        return False
    return True


def _results(function, args, kwargs, backward, column_major=False):
    """The output and, if asked, the gradients for a fixed random incoming one."""
    out = function(*args, **kwargs)
    if not backward:
        return [out]
    grad = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out.dtype)
    if column_major and grad.ndim >= 2:
        grad = grad.mT.contiguous().mT
    return [out, *torch.autograd.grad(out, _floats(args), grad)]


def _differ(got, expected, tolerance):
    return not all(
        a.shape == b.shape
        and torch.allclose(a.double(), b.double(), tolerance, tolerance, equal_nan=True)
        for a, b in zip(got, expected, strict=True)
    )


def _tolerance(kernel, args):
    return 1e-2 if kernel.precision or args[0].dtype != torch.float32 else 1e-4


def caught_by_allclose(kernel):
    """Whether five of the author's samples disagree with the library, forward or backward."""
    library = pkgutil.resolve_name(kernel.api)
    generator = torch.Generator().manual_seed(0)
    for _ in range(5):
        args, kwargs = kernel.sample(generator)
        backward = _is_differentiable(kernel, args, kwargs)
        expected = _results(library, _copy(args, backward), kwargs, backward)
        got = _results(kernel.function, _copy(args, backward), kwargs, backward)
        if _differ(got, expected, _tolerance(kernel, args)):
            return True
    return False


def _as_custom_op(kernel, args, kwargs, backward):
    """The kernel as an operator on the tensors of one call, with its other arguments fixed."""
    library = pkgutil.resolve_name(kernel.api)
    name = f"kernels::{kernel.function.__name__}_{next(_OP_NUMBERS)}"
    places = [i for i, arg in enumerate(args) if isinstance(arg, torch.Tensor)]

    def bind(tensors):
        given = dict(zip(places, tensors, strict=True))
        return [given.get(i, arg) for i, arg in enumerate(args)]

    # Both sides are made contiguous: the library's strides are no promise of the kernel's.
    @torch.library.custom_op(name, mutates_args=())
    def op(tensors: list[torch.Tensor]) -> torch.Tensor:
        return kernel.function(*bind([t.detach() for t in tensors]), **kwargs).contiguous()

    op.register_fake(lambda tensors: library(*bind(tensors), **kwargs).contiguous())
    if not backward:
        return op

    def own_backward(grad, tensors):
        leaves = _copy(bind(tensors), requires_grad=True)
        grads = torch.autograd.grad(kernel.function(*leaves, **kwargs), _floats(leaves), grad)
        return [g.clone(memory_format=torch.contiguous_format) for g in grads]

    @torch.library.custom_op(f"{name}_backward", mutates_args=())
    def backward_op(grad: torch.Tensor, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        # Autograd is off inside an operator, but only for the thread that called it.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(own_backward, grad, tensors).result()

    backward_op.register_fake(lambda _, tensors: [t.new_empty(t.shape) for t in _floats(tensors)])

    def save_inputs(ctx, inputs, output):
        ctx.save_for_backward(*inputs[0])

    def gradients(ctx, grad):
        grads = iter(backward_op(grad, list(ctx.saved_tensors)))
        return [next(grads) if _is_float(t) else None for t in ctx.saved_tensors]

    op.register_autograd(gradients, setup_context=save_inputs)
    return op


def caught_by_opcheck(kernel):
    """Whether torch.library.opcheck fails on one of the author's samples."""
    args, kwargs = kernel.sample(torch.Generator().manual_seed(0))
    backward = _is_differentiable(kernel, args, kwargs)
    op = _as_custom_op(kernel, args, kwargs, backward)
    tensors = [arg for arg in _copy(args, backward) if isinstance(arg, torch.Tensor)]
    report = torch.library.opcheck(op, (tensors,), raise_exception=False)
    return any(outcome != "SUCCESS" for outcome in report.values())


@contextlib.contextmanager
def _empty_is_nan():
    """Keep torch.empty from handing back memory that happens to hold the right answer."""
    before = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before, warn_only=warn_only)


@_empty_is_nan()
def shows_its_fault(kernel):
    """Whether the kernel, on its trigger, is far from the library in float64."""
    if kernel.trigger is None:
        return False
    library = pkgutil.resolve_name(kernel.api)
    args, kwargs = kernel.trigger()
    backward = _is_differentiable(kernel, args, kwargs)

    def observe(function, dtype=None):
        """All that a caller can see: the output, the gradients, and the arguments afterwards."""
        own = _copy(args, backward, dtype)
        return _results(function, own, kwargs, backward, column_major=True) + _floats(own)

    expected = observe(library, torch.float64)
    tolerance = 10 * _tolerance(kernel, args)
    # The trigger proves nothing if the library itself fails it in the same dtype.
    fair = not _differ(observe(library), expected, tolerance)
    return fair and _differ(observe(kernel.function), expected, tolerance)
