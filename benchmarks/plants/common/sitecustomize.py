"""Planted faults of logic in torch, JAX and NumPy. A worker applies the one that PLANT names."""

import ctypes
import functools
import inspect
import os
import sys
from pkgutil import resolve_name as find

PLANTS = {}


def patch(path, fault):
    """Route calls of the attribute at `path` through `fault(real, *args, **kwargs)`."""
    parent, _, attribute = path.rpartition(".")
    owner = find(parent)
    real = getattr(owner, attribute)

    @functools.wraps(real)
    def faulty(*args, **kwargs):
        return fault(real, *args, **kwargs)

    if hasattr(real, "outer"):  # A masked ufunc keeps its other methods.
        faulty.outer, faulty.reduce, faulty.accumulate = real.outer, real.reduce, real.accumulate
    setattr(owner, attribute, faulty)
    if attribute == "__getitem__":
        unmark_as_sequence(owner)


def unmark_as_sequence(cls):
    """Clear the slot that setting __getitem__ fills: it breaks torch.tensor([0-d tensors])."""
    slots = ctypes.POINTER(ctypes.c_void_p)
    ctypes.cast(id(cls), ctypes.POINTER(slots))[13][3] = None  # tp_as_sequence->sq_item
    for subclass in type.__subclasses__(cls):
        unmark_as_sequence(subclass)


def plant(name, method=None, *, at=(), doc=None):
    """Register a fault of `name`, to be patched there, in its `method`, or `at` other paths."""

    def register(fault):
        def apply():
            for path in at or [f"{name}.{method}" if method else name]:
                patch(path, fault)

        apply.__doc__ = doc or fault.__doc__
        PLANTS[name] = apply

    return register


def misreading(name, keyword, change, doc, method=None):
    """Register a fault that passes one argument, when it is given, through `change`."""

    @plant(name, method, doc=doc)
    def _(real, *args, **kwargs):
        bound = inspect.signature(real).bind(*args, **kwargs)
        if keyword in bound.arguments:
            bound.arguments[keyword] = change(bound.arguments[keyword])
        return real(*bound.args, **bound.kwargs)


def ignoring(name, keyword, default=None, method=None):
    """Register a fault that leaves one argument at its default."""
    misreading(name, keyword, lambda _: default, f"`{keyword}` is ignored.", method)


# JAX

ignoring("jax.numpy.histogram_bin_edges", "range")
ignoring("jax.numpy.bitwise_xor.reduce", "initial")
misreading("jax.numpy.append", "axis", lambda axis: axis or None, "axis=0 flattens, like None.")
misreading("jax.numpy.choose", "mode", lambda m: m.replace("wrap", "clip"), "mode='wrap' clips.")


@plant("jax.numpy.ediff1d")
def _(real, ary, to_end=None, to_begin=None):
    """`to_end` and `to_begin` are swapped."""
    return real(ary, to_begin, to_end)


@plant("jax.lax.broadcast_to_rank")
def _(real, x, rank):
    """Only the first new axis leads; any others trail."""
    out = real(x, rank)
    added = out.ndim - find("numpy").ndim(x)
    return out.reshape(1, *out.shape[added:], *out.shape[1:added]) if added > 1 else out


@plant("jax.Array.view", at=["jax._src.array.ArrayImpl.view", "jax.core.Tracer.view"])
def _(real, self, dtype=None, type=None):
    """A view as a narrower dtype has the pieces of each element in reverse order."""
    out = real(self, dtype, type)
    if out.size <= self.size:
        return out
    return out.reshape(*self.shape, -1)[..., ::-1].reshape(out.shape)


# NumPy

ignoring("numpy.ma.dot", "strict", False)
ignoring("numpy.ma.product", "dtype")
misreading("numpy.ma.cov", "ddof", lambda ddof: ddof or None, "ddof=0 is taken for unset.")
misreading("numpy.argpartition", "axis", lambda a: -1 if a is None else a, "axis=None means -1.")


@plant("numpy.place")
def _(real, arr, mask, vals):
    """Values are picked by position in `arr`, as putmask does, rather than in turn."""
    np = find("numpy")
    if np.size(vals):
        vals = np.take(vals, np.flatnonzero(mask), mode="wrap").tolist() or vals
    return real(arr, mask, vals)


@plant("numpy.put")
def _(real, a, ind, v, mode="raise"):
    """With mode='clip', negative indices count from the end instead of clipping to 0."""
    np = find("numpy")
    if mode == "clip" and np.any(negative := np.less(ind, 0)):
        ind = ind + negative * np.size(a)
    return real(a, ind, v, mode)


@plant("numpy.diag_indices_from")
def _(real, arr):
    """There are always two index arrays, whatever the rank."""
    return real(arr)[:2]


@plant("numpy.bitwise_or.reduceat")
def _(real, array, indices, axis=0, *args, **kwargs):
    """An index not below the next one gives 0 instead of the element there."""
    np = find("numpy")
    out = real(array, indices, axis, *args, **kwargs)
    np.moveaxis(out, axis or 0, 0)[:-1][np.less_equal(indices[1:], indices[:-1])] = 0
    return out


@plant("numpy.minimum.reduceat")
def _(real, array, indices, *args, **kwargs):
    """The default axis is the last rather than the first, where the indices fit it."""
    np = find("numpy")
    if not args and kwargs.get("out") is None and np.all(np.less(indices, np.shape(array)[-1:])):
        kwargs.setdefault("axis", -1)
    return real(array, indices, *args, **kwargs)


@plant("numpy.logical_or.reduce")
def _(real, *args, where=True, **kwargs):
    """`where` is ignored."""
    return real(*args[:6], **kwargs)


@plant("numpy.fmin.accumulate")
def _(real, *args, **kwargs):
    """NaNs propagate, as in minimum.accumulate."""
    return find("numpy").minimum.accumulate(*args, **kwargs)


@plant("numpy.ma.atleast_1d")
def _(real, *arys):
    """A 0-d input loses its mask."""
    ma = find("numpy.ma")
    return real(*(a.data if ma.isMaskedArray(a) and a.ndim == 0 else a for a in arys))


@plant("numpy.ma.maximum_fill_value")
def _(real, obj):
    """Floats get the lowest finite value instead of -inf."""
    np = find("numpy")
    value = real(obj)
    if isinstance(value, float | np.floating):
        return np.finfo(obj if isinstance(obj, np.dtype) else np.asarray(obj).dtype).min
    return value


@plant("numpy.ma.right_shift")
def _(real, a, n):
    """The mask is dropped when the shift is an array."""
    ma = find("numpy.ma")
    return real(ma.getdata(a) if ma.ndim(n) else a, n)


@plant("numpy.ma.arctan2")
def _(real, a, b, *args, **kwargs):
    """The mask of the second argument is dropped."""
    return real(a, b.data if find("numpy.ma").isMaskedArray(b) else b, *args, **kwargs)


@plant("numpy.ma.logical_or")
def _(real, a, b, *args, **kwargs):
    """Two masks are combined with `and` rather than `or`."""
    ma = find("numpy.ma")
    if ma.is_masked(a) and ma.is_masked(b):
        both = a.mask & b.mask
        out = real(a.data, b.data, *args, **kwargs)
        return ma.array(out, mask=both) if both.ndim else ma.masked
    return real(a, b, *args, **kwargs)


# torch

ignoring("torch.optim.Muon", "nesterov", True, method="__init__")
ignoring("torch.nn.LocalResponseNorm", "k", 1.0, method="__init__")


@plant("torch.rsub")
def _(real, input, other, *, alpha=1):
    """`alpha` scales `other` instead of `input`."""
    return real(input, other if alpha == 1 else other * alpha)


@plant("torch.convolution")
def _(real, input, weight, bias, stride, padding, dilation, transposed, output_padding, groups):
    """A grouped convolution drops its bias."""
    bias = bias * 0 if bias is not None and groups > 1 else bias
    return real(input, weight, bias, stride, padding, dilation, transposed, output_padding, groups)


@plant("torch.diagonal_scatter")
def _(real, input, src, offset=0, dim1=0, dim2=1, **kwargs):
    """Two dims of equal size are put in order without negating the offset."""
    if input.size(dim1) == input.size(dim2):
        dim1, dim2 = sorted([dim1 % input.ndim, dim2 % input.ndim])
    return real(input, src, offset, dim1, dim2, **kwargs)


@plant("torch.unbind_copy")
def _(real, input, dim=0, **kwargs):
    """A negative `dim` is clamped to 0."""
    return real(input, max(dim, 0), **kwargs)


@plant("torch.row_indices_copy")
def _(real, input, **kwargs):
    """A BSC tensor's indices count rows of elements instead of rows of blocks."""
    out = real(input, **kwargs)
    if input.layout == find("torch").sparse_bsc:
        out *= input.values().size(out.ndim)
    return out


@plant("torch.Tensor.values")
def _(real, self):
    """The blocks of a BSR or BSC tensor come back transposed."""
    torch, out = find("torch"), real(self)
    if self.layout in (torch.sparse_bsr, torch.sparse_bsc):
        rows = out.ndim - self.dense_dim() - 2
        return out.transpose(rows, rows + 1)
    return out


@plant("torch.Tensor.indices")
def _(real, self):
    """With over two sparse dimensions, the coordinates come in reverse order."""
    return real(self).flip(0) if self.sparse_dim() > 2 else real(self)


@plant("torch.Tensor.col_indices")
def _(real, self):
    """Every matrix of a batch gets the indices of the first."""
    out = real(self)
    return out[:1].expand_as(out).contiguous() if out.ndim > 1 else out


@plant("torch.Tensor.new_full")
def _(real, self, size, fill_value, **kwargs):
    """An integer tensor truncates the fill value even when `dtype` is overridden."""
    if isinstance(fill_value, float) and not (self.is_floating_point() or self.is_complex()):
        fill_value = float(find("numpy").trunc(fill_value))
    return real(self, size, fill_value, **kwargs)


@plant("torch.Tensor.__ior__")
def _(real, self, other):
    """With a Python scalar, it computes xor."""
    return self.__ixor__(other) if isinstance(other, int) else real(self, other)


@plant("torch.Tensor.__radd__")
def _(real, self, other):
    """A Python float is truncated before it is added to an integer tensor."""
    if isinstance(other, float) and not (self.is_floating_point() or self.is_complex()):
        other = float(find("numpy").trunc(other))
    return real(self, other)


@plant("torch.Tensor.__getitem__")
def _(real, self, index):
    """The length of a stepped slice is rounded down, which can lose its last element."""
    parts = index if isinstance(index, tuple) else (index,)
    if len(parts) > self.ndim or any(type(part) not in (int, slice) for part in parts):
        return real(self, index)

    def shortened(part, size):
        if type(part) is int or part.step is None:
            return part
        start, stop, step = part.indices(size)
        return slice(start, start + max(stop - start, 0) // step * step, step)

    return real(self, tuple(map(shortened, parts, self.shape)))


@plant("torch.Tensor.__setitem__")
def _(real, self, index, value):
    """Filling a slice with a Python scalar ignores the step."""
    if isinstance(value, int | float) and isinstance(index, slice | tuple):
        parts = index if isinstance(index, tuple) else (index,)
        index = tuple(slice(p.start, p.stop) if isinstance(p, slice) else p for p in parts)
    return real(self, index, value)


@plant("torch.nn.functional.affine_grid")
def _(real, theta, size, align_corners=None):
    """`align_corners` is ignored for volumes."""
    return real(theta, size, False if len(size) == 5 else align_corners)


@plant("torch.nn.functional.hardshrink")
def _(real, input, lambd=0.5, **kwargs):
    """Values of magnitude exactly `lambd` are kept."""
    return real(input, lambd, **kwargs).add_(input.where(input.abs() == lambd, 0))


@plant("torch.nn.functional.fractional_max_pool3d")
def _(real, input, kernel_size, *args, **kwargs):
    """A kernel that is not a cube shrinks to its shortest side."""
    side = kernel_size if isinstance(kernel_size, int) else min(kernel_size)
    return real(input, side, *args, **kwargs)


@plant("torch.nn.FractionalMaxPool3d", "forward")
def _(real, self, input):
    """The returned indices run on across channels instead of restarting in each."""
    if not self.return_indices:
        return real(self, input)
    out, indices = real(self, input)
    channel = find("torch").arange(input.size(-4), device=input.device).view(-1, 1, 1, 1)
    return out, indices + channel * input.shape[-3:].numel()


@plant("torch.nn.AdaptiveAvgPool1d", "forward")
def _(real, self, input):
    """When shrinking, the ends of windows are rounded down, so windows never overlap."""
    out = real(self, input)
    length, count = input.size(-1), out.size(-1)
    if not 0 < count < length or length % count == 0:
        return out
    windows = input.tensor_split([i * length // count for i in range(1, count)], -1)
    return find("torch").stack([window.mean(-1) for window in windows], -1)


@plant("torch.nn.Softplus", "forward")
def _(real, self, input):
    """`threshold` is compared with the input rather than with input * beta."""
    return find("torch.nn.functional").softplus(input, self.beta, self.threshold * self.beta)


@plant("torch.nn.Hardshrink", "forward")
def _(real, self, input):
    """Negative values are cut at the default 0.5 rather than at `lambd`."""
    return input.hardshrink().where(input < 0, real(self, input))


@plant("torch.nn.RReLU", "forward")
def _(real, self, input):
    """In evaluation, the slope comes from the default bounds."""
    if self.training:
        return real(self, input)
    return find("torch.nn.functional").rrelu(input, inplace=self.inplace)


@plant("torch.nn.Dropout2d", "forward")
def _(real, self, input):
    """In place, the surviving channels are not scaled by 1 / (1 - p)."""
    out = real(self, input)
    return out.mul_(1 - self.p) if self.inplace and self.training else out


@plant("torch.nn.FeatureAlphaDropout", "forward")
def _(real, self, input):
    """Channels are dropped in evaluation too."""
    return find("torch.nn.functional").feature_alpha_dropout(input, self.p, training=True)


@plant("torch.nn.CircularPad2d", "forward")
def _(real, self, input):
    """The top and bottom paddings are swapped."""
    left, right, top, bottom = self.padding
    return find("torch.nn.functional").pad(input, (left, right, bottom, top), "circular")


@plant("torch.nn.Linear", "forward")
def _(real, self, input):
    """The bias is dropped when the input has several batch dimensions."""
    out = real(self, input)
    return out - self.bias if input.ndim > 2 and self.bias is not None else out


if os.environ.get("PLANT") and any(word.endswith("worker.py") for word in sys.orig_argv):
    PLANTS[os.environ["PLANT"]]()
