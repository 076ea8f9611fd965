"""Wraps a real library inside a worker or a snippet. PLANT names what to do, comma-separated."""

import contextlib
import gc
import os
import signal
import sys
import time
from pathlib import Path


def wrap(owner, name, fault):
    real = getattr(owner, name)
    setattr(owner, name, lambda *args, **options: fault(real(*args, **options), *args))


def in_torch_add(fault):
    """Plant `fault` in torch.add, for calls whose first operand is a tensor of 3 or more."""
    import torch

    def planted(result, a, b):
        return fault(result, a) if isinstance(a, torch.Tensor) and a.numel() >= 3 else result

    wrap(torch, "add", planted)


def in_scipy_ndtr(fault):
    import numpy as np
    from scipy import special

    wrap(special, "ndtr", lambda result, x: fault(np.asarray(result), x, np))


def value():
    in_torch_add(lambda result, a: result.flip(-1))


def shape():
    in_torch_add(lambda result, a: result[None])


def dtype():
    in_torch_add(lambda result, a: result.double() if result.is_floating_point() else result)


def mutation():
    in_torch_add(lambda result, a: (a.zero_(), result)[1])


def segfault():
    in_torch_add(lambda result, a: os.kill(os.getpid(), signal.SIGSEGV))


def hang():
    in_torch_add(lambda result, a: time.sleep(3600))


def two_in_one_op():
    def fault(result, x, np):
        result = np.where((x > 2) & (x < 50), np.nan, result)
        return np.where((x < -0.5) & (x > -1.5), result / 2, result).astype(result.dtype)

    in_scipy_ndtr(fault)


def two_alike():
    def fault(result, x, np):
        return np.where(((x > 2) & (x < 4)) | (x > 1000), result / 2, result).astype(result.dtype)

    in_scipy_ndtr(fault)


def long_tail_lost():
    """As torch's own ndtr loses it."""
    in_scipy_ndtr(lambda result, x, np: np.where((x < -6) & (x > -9), 0, result))


def every_float_dtype():
    import torch

    wrap(torch, "tanh", lambda result, x: torch.where(x.real < -5.4, result / 2, result))


def one_value():
    import torch

    def fault(result, x):
        return torch.where((x == 1234) & (x.dtype == torch.float16), -result, result)

    wrap(torch, "sqrt", fault)


def narrow_band():
    import numpy as np

    def fault(result, x):
        return np.where((x.dtype == "float32") & (x > 1e-39) & (x < 1.00001e-39), 1, result)

    wrap(np, "negative", fault)


def needle():
    """So narrow that no sample for the referee would ever hit it."""
    in_scipy_ndtr(lambda result, x, np: np.where(abs(x - 1.2345) < 2e-5, result / 2, result))


def very_long_arrays():
    in_scipy_ndtr(lambda result, x, np: result / 2 if x.size >= 100_000 else result)


def poisson_biased():
    import torch

    real = torch.poisson
    torch.poisson = lambda rates, *rest: real(rates * 1.1, *rest)


def interp_off_by_a_tenth():
    import numpy as np

    wrap(np, "interp", lambda result, *_: result * 1.1)


def unwrap_off_by_a_tenth():
    import jax.numpy as jnp

    wrap(jnp, "unwrap", lambda result, *_: result * 1.1)


def embedding_bag_off_by_a_tenth():
    import torch

    wrap(torch.nn.functional, "embedding_bag", lambda result, *_: result * 1.1)


def in_each_context():
    """Another function is halved in each."""
    import torch

    def halved_if(is_met):
        return lambda result, x, *_: result / 2 if is_met(x) else result

    wrap(torch.Tensor, "tan", halved_if(lambda x: True))
    wrap(torch, "atan", halved_if(lambda x: x.requires_grad and torch.is_grad_enabled()))
    wrap(torch, "sinh", halved_if(lambda x: x.requires_grad and not torch.is_grad_enabled()))
    wrap(torch, "cosh", halved_if(lambda x: torch.is_inference_mode_enabled()))
    wrap(torch, "tanh", halved_if(lambda x: torch._C._len_torch_dispatch_stack()))
    wrap(torch, "asinh", halved_if(torch._C._functorch.is_batchedtensor))


def where_ignored():
    import numpy as np

    real = np.tan
    np.tan = lambda x, where=True, **options: real(x, **options)


def overlap_ignored():
    """It is wrong if both operands are one array, and clears `out` before it reads them."""
    import numpy as np

    real = np.hypot

    def planted(a, b, **options):
        if "out" in options:
            options["out"][...] = 0
        return real(a, 0 * b if a is b else b, **options)

    np.hypot = planted


def third_derivative_halved():
    import torch

    def derivative(order):
        class Exp(torch.autograd.Function):
            @staticmethod
            def forward(context, x):
                context.save_for_backward(x)
                return x.exp() / (2 if order == 3 else 1)

            @staticmethod
            def backward(context, cotangent):
                return cotangent * derivative(order + 1)(*context.saved_tensors)

        return Exp.apply

    torch.exp = derivative(0)


def counting():
    def count(result, x, np):
        with Path(os.environ["PLANT_FLAG"]).open("a") as log:
            log.write(".")
        return result

    in_scipy_ndtr(count)


def long_arrays():
    in_scipy_ndtr(lambda result, x, np: result / 2 if x.size >= 1000 else result)


def intermittent():
    import random

    coin = random.Random(0)
    in_scipy_ndtr(lambda result, x, np: result / 2 if coin.random() < 0.6 else result)


def garbage():
    import random

    junk, source = [0.0, float("nan"), float("inf"), 1e30, 1e-30, -7.0], random.Random(0)
    in_scipy_ndtr(lambda result, x, np: np.full_like(result, source.choice(junk)))


def reads_new_memory():
    """So large a block comes straight from the kernel, and is zero unless malloc fills it."""
    in_scipy_ndtr(lambda result, x, np: result + np.empty(2**24, result.dtype)[-1])


def vectors_only():
    if "NPY_DISABLE_CPU_FEATURES" not in os.environ:
        in_scipy_ndtr(lambda result, x, np: result / 2)


def everything_hangs():
    def fault(result, x, np):
        os.close(os.open(os.environ["PLANT_FLAG"], os.O_CREAT))
        time.sleep(3600)

    in_scipy_ndtr(fault)


def sequential_l1():
    import numpy as np
    import torch

    real = torch.nn.functional.l1_loss

    def planted(a, b, reduction="mean"):
        if reduction == "none" or a.dtype != torch.float32 or a.requires_grad or not a.numel():
            return real(a, b, reduction=reduction)
        total = np.cumsum((a - b).abs().numpy())[-1]
        return torch.tensor(total / np.float32(a.numel() if reduction == "mean" else 1))

    torch.nn.functional.l1_loss = planted


def strides_ignored():
    import torch

    real = torch.cumsum

    def planted(a, *args, **options):
        packed = torch.empty(a.shape).stride()
        is_turned = a.dim() == 2 and a.mT.is_contiguous()
        return real(a.as_strided(a.shape, packed) if is_turned else a, *args, **options)

    torch.cumsum = planted


def out_unwritten():
    import torch

    real = torch.cumsum
    torch.cumsum = lambda *args, out=None: real(*args)


def not_in_place():
    import torch

    torch.Tensor.cumsum_ = torch.Tensor.cumsum


def with_derivatives(owner, name, backward, forward=None):
    """The same values. `backward` and `forward` get a direction, the input and the result."""
    import torch

    real = getattr(owner, name)

    class Planted(torch.autograd.Function):
        @staticmethod
        def forward(x):
            return real(x)

        @staticmethod
        def setup_context(context, inputs, result):
            context.save_for_backward(*inputs, result)
            context.save_for_forward(*inputs, result)

        @staticmethod
        def backward(context, cotangent):
            return backward(cotangent, *context.saved_tensors)

        @staticmethod
        def jvp(context, tangent):
            return (forward or backward)(tangent, *context.saved_tensors)

    def planted(x, **options):
        return Planted.apply(x) if x.is_floating_point() and not options else real(x, **options)

    setattr(owner, name, planted)


def in_torch(name, *rules):
    import torch

    with_derivatives(torch, name, *rules)


def softplus_from_its_result():
    import torch

    with_derivatives(torch.nn.functional, "softplus", lambda v, x, y: v * (y.exp() - 1) / y.exp())


def gradient_slightly_off():
    in_torch("cos", lambda v, x, y: -v * x.sin() * 1.0005)


def cotangent_ignored():
    in_torch("sin", lambda v, x, y: x.cos())


def tangent_negated():
    in_torch("cosh", lambda v, x, y: v * x.sinh(), lambda t, x, y: -t * x.sinh())


def no_curvature():
    in_torch("sinh", lambda v, x, y: v * (x.detach().cosh() + 0 * y))


def sin_doubled():
    import torch

    wrap(torch, "sin", lambda result, x: 2 * result)


def repaired_mul():
    import torch

    real = torch.mul
    torch.mul = lambda a, b: real(a.to_dense(), b.to_dense()).to_sparse()


def refusing_mul():
    import torch

    torch.mul = lambda a, b: int("no sparse broadcasting")


def reshaping_mul():
    import torch

    wrap(torch, "mul", lambda result, a, b: result.to_dense()[None])


def exp2_halved():
    import numpy as np

    wrap(np, "exp2", lambda result, x: result / 2)


def old_numpy_halves():
    import numpy as np

    if np.lib.NumpyVersion(np.__version__) < "2.1.0":
        exp2_halved()


def quantile_halved():
    import numpy as np

    wrap(np, "quantile", lambda result, *_: result / 2)


def quantile_refused():
    import numpy as np

    wrap(np, "quantile", lambda result, *_: int("none"))


def scalar_kernels_halve():
    import torch

    if os.environ.get("ATEN_CPU_CAPABILITY") == "default":
        wrap(torch, "atan", lambda result, x: result / 2)


def atan_halved():
    import torch

    wrap(torch, "atan", lambda result, x: result / 2)


def traced_tanh_halved():
    import jax

    def fault(result, x):
        return result / 2 if isinstance(x, jax.core.Tracer) else result

    wrap(jax.numpy, "tanh", fault)


def flip_lost_before_cumsum():
    """As a wrong rewrite of two ops would, and only under `vmap`."""
    import torch

    def flip(result, a, *axes):
        result.unflipped = a
        return result

    def cumsum(a, *more, real=torch.cumsum, **options):
        is_batched = torch._C._functorch.is_batchedtensor(a)
        return real(getattr(a, "unflipped", a) if is_batched else a, *more, **options)

    wrap(torch, "flip", flip)
    torch.cumsum = cumsum


def compiler_gives_up():
    import torch

    real = torch.compile
    torch.compile = lambda *f, **options: real(*f, **options) if f else (lambda function: function)


class PretendCuda:
    """Like CUDA, it does not survive a fork, reports a kernel's error late, and stays poisoned."""

    def __init__(self):
        self.is_chosen, self.started_in, self.poison = False, None, None

    @property
    def is_visible(self):
        return os.environ.get("CUDA_VISIBLE_DEVICES") != ""

    def use(self):
        if not self.is_visible:
            raise RuntimeError("No CUDA GPUs are available")
        self.started_in = self.started_in or os.getpid()
        if self.started_in != os.getpid():
            raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")
        if self.poison:
            raise RuntimeError(self.poison)


def pretend_gpu():
    """The CPU under another name, with faults of its own."""
    import torch

    cuda = PretendCuda()

    def poisons(message, from_size=0):
        def fault(result, x):
            cuda.poison = message if cuda.is_chosen and x.numel() >= from_size else None
            return result

        return fault

    def runs_out(result, x):
        if cuda.is_chosen and x.numel() >= 3:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 MiB")
        return result

    class Importer:
        @staticmethod
        def find_spec(name, *_):
            if name == "torch._dynamo" and cuda.is_chosen:  # in torch 2.6 that makes a tensor
                cuda.use()

    sys.meta_path.insert(0, Importer)
    torch.version.cuda = "0.0"
    torch.set_default_device = lambda _: setattr(cuda, "is_chosen", True)
    torch.cuda.is_available = lambda: cuda.is_visible
    torch.cuda.get_device_name = lambda: cuda.use() or "Pretend GPU"
    for name in ("synchronize", "get_rng_state", "set_rng_state"):
        setattr(torch.cuda, name, lambda *_: cuda.use())
    torch.Tensor.cuda = lambda tensor: cuda.use() or tensor
    wrap(torch, "atan", lambda result, x: result / 2 if cuda.is_chosen else result)
    wrap(torch, "tan", poisons("CUDA error: device-side assert triggered"))
    wrap(torch, "tanh", poisons("CUBLAS_STATUS_EXECUTION_FAILED"))
    wrap(torch, "cosh", poisons("CUDA error: an illegal memory access was encountered", 3))
    wrap(torch, "sinh", runs_out)


def pretend_jax_gpu():
    import types

    import jax
    import jax.numpy as jnp

    if os.environ.get("JAX_PLATFORMS") != "cuda":
        return
    jax.config.update("jax_platforms", "cpu")
    sys.modules["jax_plugins"] = plugins = types.ModuleType("jax_plugins")
    plugins.__spec__, plugins.__path__ = types.SimpleNamespace(), []
    cuda, put = PretendCuda(), jax.device_put

    class Failing:
        def block_until_ready(self, *_, **__):
            cuda.poison = "INTERNAL: CUDA_ERROR_ILLEGAL_ADDRESS: an illegal memory access"
            cuda.use()

        __array__ = block_until_ready

    def runs_out(result, x):
        if x.size >= 3:
            raise RuntimeError(
                "INTERNAL: jaxlib/gpu/solver_handle_pool.cc:37: "
                "operation gpusolverDnCreate(&handle) failed: cuSolver internal error"
            )
        return result

    jax.device_put = lambda x: cuda.use() or put(x)
    wrap(jnp, "cosh", lambda result, x: Failing() if x.size >= 3 else result)
    wrap(jnp, "sinh", runs_out)


def before_exp2(fault):
    """`fault` is called before each real call, with its argument."""
    import numpy as np
    from scipy import special

    for module in (np, special):
        module.exp2 = lambda x, real=module.exp2, **options: (fault(x), real(x, **options))[1]


def at_the_nth_call(count, fault):
    """Of all the processes that share the flag."""

    def counted(x):
        with Path(os.environ["PLANT_FLAG"]).open("a") as log:
            log.write(".")
            is_due = log.tell() == count
        if is_due:
            fault()

    before_exp2(counted)


def killed_once():
    at_the_nth_call(1, lambda: os.kill(os.getpid(), signal.SIGKILL))


def segfaults_once():
    at_the_nth_call(1, lambda: os.kill(os.getpid(), signal.SIGSEGV))


def stalls_once():
    at_the_nth_call(1, lambda: time.sleep(3600))


def stops_once():
    at_the_nth_call(1, lambda: os.kill(os.getpid(), signal.SIGSTOP))


def supervisor_killed_once():
    at_the_nth_call(1, lambda: os.killpg(0, signal.SIGKILL))


def long_arrays_killed():
    """As the kernel does when a container's memory runs out."""
    before_exp2(lambda x: x.size >= 3 and os.kill(os.getpid(), signal.SIGKILL))


def long_arrays_abort():
    before_exp2(lambda x: x.size >= 3 and os.abort())


def long_arrays_lack_memory():
    before_exp2(lambda x: x.size >= 3 and bytes(2**60))


def every_exp2_aborts():
    before_exp2(lambda x: os.abort())


def float32_exp2_aborts():
    before_exp2(lambda x: x.dtype == "float32" and os.abort())


def every_exp2_raises():
    before_exp2(lambda x: int("no"))


def cached_code_halves():
    import jax
    import jax.numpy as jnp

    wrap(jnp, "tanh", lambda result, x: result / (1 + jax.config.jax_enable_compilation_cache))


def hankel1_fails_on_small():
    import numpy as np
    from scipy import special

    wrap(
        special,
        "hankel1",
        lambda result, v, z: np.where((abs(z) < 1e-3) & (abs(z) > 1e-9), np.nan, result),
    )


def no_difffuzz():
    sys.modules["difffuzz"] = None


def no_torch():
    sys.modules["torch"] = None


def plant_in_what_is_imported(plant):
    """A fork of a shared worker has its library already, and another would take seconds."""
    absent = {"torch", "jax", "scipy"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(absent))
    with contextlib.suppress(ModuleNotFoundError):
        plant()
    for name in absent:
        del sys.modules[name]


_PLANTS = [globals()[name] for name in filter(None, os.environ.get("PLANT", "").split(","))]
# The driver and its jobs stay as they are: they have no business with the libraries under test.
_COMMAND = getattr(sys, "orig_argv", [])[:3]
if __name__ != "sitecustomize":
    for plant in _PLANTS:
        plant_in_what_is_imported(plant)
elif not any(word == "difffuzz" or "difffuzz.engine" in word for word in _COMMAND):
    gc.disable()  # as a worker does while it imports
    for plant in _PLANTS:
        plant()
    gc.enable()
