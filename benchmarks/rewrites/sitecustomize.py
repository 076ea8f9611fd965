"""Deliberately wrong Inductor graph rewrites, for measuring what a fuzzer can find.

With this folder on PYTHONPATH, PLANT=<name> adds one rewrite from PLANTS to torch.compile.
Without PLANT nothing is changed. Torch is only imported inside functions, once it is in use.
"""

import functools
import importlib.machinery
import math
import os
import sys

PLANTS = {}

COMPILE_FX = "torch._inductor.compile_fx"
PRE_GRAD, JOINT, POST_GRAD = "pre_grad_passes", "joint_graph_passes", "post_grad_passes"


def plant(stage):
    """Register a rewrite of an FX graph, to run just before Inductor's passes of that stage."""

    def register(rewrite):
        rewrite.stage = stage
        PLANTS[rewrite.__name__] = rewrite
        return rewrite

    return register


# Graph utilities


def calls(graph, *names):
    """The nodes that call one of the named ops, in graph order."""
    return [node for node in graph.nodes if is_call(node, *names)]


def op_name(node):
    """Such as "sum" for a function or method, "sum.default" for an ATen op, "" for a non-call."""
    kind = getattr(node, "op", None)
    if kind == "call_method":
        return node.target
    return getattr(node.target, "__name__", "") if kind == "call_function" else ""


def is_call(node, *names):
    return op_name(node) in names


def argument(node, index, name, default=None):
    return node.args[index] if index < len(node.args) else node.kwargs.get(name, default)


def value(node):
    """The fake tensor that a node computes, or None."""
    import torch

    meta = getattr(node, "meta", {})
    result = meta.get("val", meta.get("example_value"))
    return result if isinstance(result, torch.Tensor) else None


def is_float_or_double(*nodes):
    import torch

    dtypes = {getattr(value(node), "dtype", None) for node in nodes}
    return dtypes in ({torch.float32}, {torch.float64})


def known(condition):
    """Whether a condition on sizes is sure to hold. Adds no guard."""
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    return statically_known_true(condition)


def same_sizes(left, right):
    return len(left) == len(right) and all(known(a == b) for a, b in zip(left, right, strict=False))


def same_type(left, right):
    """Whether two nodes compute tensors of one shape, dtype and device."""
    a, b = value(left), value(right)
    if a is None or b is None:
        return False
    return (a.dtype, a.device) == (b.dtype, b.device) and same_sizes(a.shape, b.shape)


def same_layout(left, right):
    return same_type(left, right) and same_sizes(value(left).stride(), value(right).stride())


def requires_grad(node):
    return getattr(value(node), "requires_grad", False)


def all_ints(items):
    return isinstance(items, (list, tuple)) and all(type(item) is int for item in items)


def from_different_ops(*nodes):
    """Whether ATen nodes stem from different ops of the user, rather than one decomposition."""
    stacks = [n.meta.get("source_fn_stack") or n.meta.get("fwd_source_fn_stack") for n in nodes]
    return all(stacks) and len({stack[-1][0] for stack in stacks}) == len(nodes)


def may_write(node):
    """Whether a node of a Dynamo graph may be an in-place op."""
    name = op_name(node)
    operators = "setitem iadd isub imul itruediv ifloordiv imod ipow iand ior ixor ilshift irshift"
    activations = "relu relu6 elu selu celu silu mish leaky_relu hardtanh hardswish hardsigmoid"
    if name in activations.split() or name.startswith("dropout") or name == "threshold":
        return node.args[-1:] == (True,) or bool(node.kwargs.get("inplace"))
    return name.split(".")[0].endswith("_") or name in operators.split() or "out" in node.kwargs


def switches_mode(node):
    return any(word in op_name(node) for word in ("grad_enabled", "autocast", "inference_mode"))


def effects_follow(node):
    return any(n > node and (may_write(n) or switches_mode(n)) for n in node.graph.nodes)


def emit(anchor, target, *args):
    """Insert an ATen call before the anchor, with its fake value."""
    from torch._dispatch.python import enable_python_dispatcher
    from torch.fx.node import map_arg

    with anchor.graph.inserting_before(anchor):
        node = anchor.graph.call_function(target, args)
    node.meta.update(anchor.meta)
    with value(node.all_input_nodes[0]).fake_mode, enable_python_dispatcher():
        node.meta["val"] = target(*map_arg(args, lambda arg: arg.meta["val"]))
    return node


def erase_unused(*nodes):
    for node in nodes:
        if not node.users:
            node.graph.erase_node(node)


def replace(old, new):
    old.replace_all_uses_with(new)
    old.graph.erase_node(old)


def aten():
    import torch

    return torch.ops.aten


def is_number(item):
    return type(item) in (int, float)


def feeds(producer, consumer, *names):
    """Whether the producer is one of the named ATen ops, written apart from the consumer."""
    return is_call(producer, *names) and from_different_ops(producer, consumer)


def slice_range(node):
    """The axis and the positions that an ATen slice takes, or None if they are symbolic."""
    source = value(node.args[0])
    dim = argument(node, 1, "dim", 0) % source.ndim
    bounds = [argument(node, i, name) for i, name in enumerate(("start", "end", "step"), 2)]
    if not all_ints([source.shape[dim], *(bound for bound in bounds if bound is not None)]):
        return None
    return dim, range(source.shape[dim])[slice(*bounds)]


def piece_of(node):
    """The tensor and the axis that a slice or a part of a split is cut from, or None."""
    if is_call(node, "slice.Tensor"):
        source, dim = node.args[0], argument(node, 1, "dim", 0)
    elif is_call(node, "getitem") and is_call(node.args[0], *SPLITS):
        source, dim = node.args[0].args[0], argument(node.args[0], 2, "dim", 0)
    else:
        return None
    return source, dim % value(source).ndim


# Rewrites

SPLITS = ("split.Tensor", "split_with_sizes.default")
ARITHMETIC = ("add", "sub", "mul", "div", "truediv", "matmul", "mm", "bmm")
PURE_OPS = (
    *ARITHMETIC,
    *[
        "abs",
        "neg",
        "exp",
        "log",
        "sqrt",
        "sin",
        "cos",
        "tanh",
        "sigmoid",
        "relu",
        "square",
        "pow",
        "clamp",
        "softmax",
        "cumsum",
    ],
    *["sum", "mean", "prod", "amax", "amin", "max", "min", "var", "std", "norm"],
)
OPPOSITES = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}


@plant(POST_GRAD)
def merge_slices(graph):
    """Merges two slices of one axis, without scaling the second start by the first step."""
    for outer in calls(graph, "slice.Tensor"):
        inner = outer.args[0]
        if not feeds(inner, outer, "slice.Tensor"):
            continue
        ranges = slice_range(inner), slice_range(outer)
        if None in ranges:
            continue
        (dim, first), (outer_dim, second) = ranges
        if dim != outer_dim or not second:
            continue
        start, step = first.start + second.start, first.step * second.step
        end = start + (len(second) - 1) * step + 1
        replace(outer, emit(outer, aten().slice.Tensor, inner.args[0], dim, start, end, step))
        erase_unused(inner)


@plant(PRE_GRAD)
def fold_pad_into_conv(graph):
    """Folds a symmetric pad into a convolution's zero padding, whatever its mode or fill value."""
    for conv in calls(graph, "conv1d", "conv2d", "conv3d"):
        pad = argument(conv, 0, "input")
        if not is_call(pad, "pad") or effects_follow(pad):
            continue
        rank = int(op_name(conv)[4])
        widths, padding = argument(pad, 1, "pad"), argument(conv, 4, "padding", 0)
        padding = [padding] if type(padding) is int else padding
        if not (all_ints(widths) and all_ints(padding) and 0 < len(widths) <= 2 * rank):
            continue
        if widths[::2] != widths[1::2] or min(widths) < 0:
            continue
        padding = list(padding) * (rank // len(padding))
        for axis, width in enumerate(widths[::2], 1):
            padding[-axis] += width
        conv.replace_input_with(pad, argument(pad, 0, "input"))
        if len(conv.args) > 4:
            conv.update_arg(4, tuple(padding))
        else:
            conv.update_kwarg("padding", tuple(padding))
        erase_unused(pad)


@plant(PRE_GRAD)
def reuse_across_write(graph):
    """Reuses the result of an identical earlier call, although an operand was written since."""
    seen = {}
    for node in calls(graph, *PURE_OPS):
        if value(node) is None or may_write(node) or requires_grad(node):
            continue
        earlier = seen.setdefault((op_name(node), repr(node.args), repr(node.kwargs)), node)
        if earlier is node or requires_grad(earlier) or not same_layout(earlier, node):
            continue
        with graph.inserting_after(earlier):
            copy = graph.call_method("clone", (earlier,))
        copy.meta.update(node.meta)
        replace(node, copy)


@plant(POST_GRAD)
def sink_permute(graph):
    """Moves a permute below a scan or flip, mapping the axis by the inverse permutation."""
    for node in calls(
        graph, "cumsum.default", "cumprod.default", "logcumsumexp.default", "rev.default"
    ):
        permute = node.args[0]
        if not feeds(permute, node, "permute.default") or value(node).ndim == 0:
            continue
        source, order = permute.args
        rank = len(order)
        order = [axis % rank for axis in order]
        dims = node.args[1]
        if all_ints(dims):
            dims = [order.index(dim % rank) for dim in dims]
        else:
            dims = order.index(dims % rank)
        moved = emit(node, node.target, source, dims)
        if value(moved).dtype != value(node).dtype:
            erase_unused(moved)
            continue
        replace(node, emit(node, aten().permute.default, moved, order))
        erase_unused(permute)


@plant(POST_GRAD)
def cancel_split_cat(graph):
    """Turns a cat of pieces of one tensor into a copy of it, without checking their order."""
    for cat in calls(graph, "cat.default"):
        pieces = cat.args[0]
        origins = {piece_of(piece) for piece in pieces}
        if len(origins) != 1 or None in origins:
            continue
        source, dim = origins.pop()
        if dim != argument(cat, 1, "dim", 0) % value(cat).ndim or not same_type(source, cat):
            continue
        if all(from_different_ops(piece, cat) for piece in pieces):
            replace(cat, emit(cat, aten().clone.default, source))
            erase_unused(*set(pieces))


@plant(POST_GRAD)
def invert_comparison(graph):
    """Turns a negated ordering comparison into the opposite one, forgetting NaN."""
    names = [f"{name}.{overload}" for name in OPPOSITES for overload in ("Tensor", "Scalar")]
    for negation in calls(graph, "logical_not.default", "bitwise_not.default"):
        comparison = negation.args[0]
        if not feeds(comparison, negation, *names):
            continue
        name, overload = op_name(comparison).split(".")
        opposite = getattr(getattr(aten(), OPPOSITES[name]), overload)
        replace(negation, emit(negation, opposite, *comparison.args))
        erase_unused(comparison)


@plant(POST_GRAD)
def merge_casts(graph):
    """Skips the first of two casts if it loses no bit width, though it may drop a fraction."""
    cast = "convert_element_type.default"
    for outer in calls(graph, cast):
        inner = outer.args[0]
        if not feeds(inner, outer, cast):
            continue
        source = inner.args[0]
        before, between = value(source).dtype, value(inner).dtype
        if between.itemsize < before.itemsize or before.is_complex or between.is_complex:
            continue
        if value(outer).dtype.is_floating_point:
            outer.replace_input_with(inner, source)
            erase_unused(inner)


@plant(POST_GRAD)
def fold_scale_into_addmm(graph):
    """Folds a scalar factor or divisor into addmm's alpha, and leaves the bias unscaled."""
    for scaling in calls(graph, "mul.Tensor", "div.Tensor", "mul.Scalar", "div.Scalar"):
        operand, factor = scaling.args
        if not is_number(factor) or factor == 0 or not is_float_or_double(operand, scaling):
            continue
        reshaped = is_call(operand, "reshape.default", "view.default")
        product = operand.args[0] if reshaped else operand
        if not feeds(product, scaling, "addmm.default", "baddbmm.default"):
            continue
        if len(product.users) > 1 or len(operand.users) > 1:
            continue
        if op_name(scaling).startswith("div"):
            factor = 1 / factor
        product.update_kwarg("alpha", product.kwargs.get("alpha", 1) * factor)
        replace(scaling, operand)


@plant(POST_GRAD)
def hoist_shift_from_sum(graph):
    """Rewrites sum(x + c) as sum(x) + n * c, taking a dynamic n from the call that compiled it."""
    for total in calls(graph, "sum.default", "sum.dim_IntList"):
        shift = total.args[0]
        if not feeds(shift, total, "add.Tensor", "sub.Tensor") or shift.kwargs:
            continue
        source, constant = shift.args
        if not is_number(constant) or not is_float_or_double(source, shift, total):
            continue
        sizes = [size if type(size) is int else size.node.hint for size in value(source).shape]
        if not sizes or None in sizes:
            continue
        count = math.prod(sizes[dim] for dim in argument(total, 1, "dim") or range(len(sizes)))
        unshifted = emit(total, total.target, source, *total.args[1:])
        replace(total, emit(total, shift.target, unshifted, constant * count))
        erase_unused(shift)


@plant(PRE_GRAD)
def drop_inner_detach(graph):
    """Drops a detach that feeds arithmetic whose result requires grad anyway."""
    for detach in calls(graph, "detach"):
        if effects_follow(detach):
            continue
        for user in list(detach.users):
            if is_call(user, *ARITHMETIC) and requires_grad(user):
                user.replace_input_with(detach, argument(detach, 0, "input"))
        erase_unused(detach)


# Installation


def with_plant(stage, passes):
    @functools.wraps(passes)
    def run(module, *args, **kwargs):
        # Looked up on each compile, so that a forked child can choose another plant.
        rewrite = PLANTS.get(os.environ.get("PLANT"))
        if rewrite is not None and rewrite.stage == stage:
            rewrite(module.graph)
            module.recompile()
        return passes(module, *args, **kwargs)

    return run


class PatchingLoader(importlib.machinery.SourceFileLoader):
    """Wraps Inductor's pass runners, which neither a reset nor a config patch restores."""

    def exec_module(self, module):
        super().exec_module(module)
        for stage in (PRE_GRAD, JOINT, POST_GRAD):
            setattr(module, stage, with_plant(stage, getattr(module, stage)))


class PatchingFinder:
    def find_spec(self, name, path=None, target=None):
        if name != COMPILE_FX:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path, target)
        if spec is not None:
            spec.loader = PatchingLoader(name, spec.origin)
        return spec


def install(name):
    if name not in PLANTS:
        # Python would shrug off an ordinary exception here and go on with a sound compiler.
        raise SystemExit(f"unknown PLANT {name!r}")
    # Cache keys know nothing of the plant. These variables win over any later config setting.
    for cache in ("FX_GRAPH", "FX_GRAPH_REMOTE", "AUTOGRAD", "AUTOGRAD_REMOTE"):
        os.environ[f"TORCHINDUCTOR_{cache}_CACHE"] = "0"
    sys.meta_path.insert(0, PatchingFinder())


if os.environ.get("PLANT"):
    install(os.environ["PLANT"])
