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


def all_ints(items):
    return isinstance(items, (list, tuple)) and all(type(item) is int for item in items)


def from_different_ops(*nodes):
    """Whether ATen nodes stem from different ops of the user, rather than one decomposition."""
    stacks = [n.meta.get("source_fn_stack") or n.meta.get("fwd_source_fn_stack") for n in nodes]
    return all(stacks) and len({stack[-1][0] for stack in stacks}) == len(nodes)


def constant_scale(node):
    """The constant by which an ATen node multiplies or divides a float tensor, or None."""
    if not is_call(node, "mul.Tensor", "div.Tensor"):
        return None
    tensor, constant = node.args
    if type(constant) not in (int, float) or not 1e-9 < abs(constant) < 1e9:
        return None
    if not is_float_or_double(node, tensor):
        return None
    return constant if is_call(node, "mul.Tensor") else 1 / constant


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


# Rewrites of the Dynamo graph


@plant(PRE_GRAD)
def fold_pad_into_max_pool(graph):
    """Folds zero padding into a max pool's own padding, which acts as -inf rather than as 0."""
    for pool in calls(graph, "max_pool1d", "max_pool2d"):
        pad = argument(pool, 0, "input")
        if not is_call(pad, "pad") or not pool.args or effects_follow(pad):
            continue
        rank = 1 if is_call(pool, "max_pool1d") else 2
        source, widths = argument(pad, 0, "input"), argument(pad, 1, "pad")
        kernel, stride = argument(pool, 1, "kernel_size"), argument(pool, 2, "stride")
        kernels = [kernel] * rank if type(kernel) is int else kernel
        if not (
            is_float_or_double(source)
            and all(known(size > 0) for size in value(source).shape)
            and argument(pad, 2, "mode", "constant") == "constant"
            and argument(pad, 3, "value") in (None, 0)
            and argument(pool, 3, "padding", 0) == 0
            and argument(pool, 4, "dilation", 1) == 1
            and not argument(pool, 5, "ceil_mode")
            and value(pool) is not None
            and all_ints(widths)
            and all_ints(kernels)
            and len(widths) == 2 * len(kernels) == 2 * rank
            and widths[::2] == widths[1::2]
        ):
            continue
        padding = tuple(reversed(widths[::2]))
        if all(0 <= width <= size // 2 for width, size in zip(padding, kernels, strict=False)):
            pool.args, pool.kwargs = (source, kernel, stride or kernel, padding), {}
            erase_unused(pad)


@plant(PRE_GRAD)
def sink_permute_below_dim_op(graph):
    """Moves a permute below a softmax or cumsum, mapping the dim by the inverse permutation."""
    for node in calls(graph, "softmax", "log_softmax", "cumsum"):
        permute, dim = argument(node, 0, "input"), argument(node, 1, "dim")
        if not is_call(permute, "permute") or not permute.args or effects_follow(permute):
            continue
        order = permute.args[1:]
        if not (order and all_ints(order)):
            order = argument(permute, 1, "dims")
        if not (node.args and type(dim) is int and all_ints(order) and order):
            continue
        if value(node) is None or "out" in node.kwargs:
            continue
        order = [axis % len(order) for axis in order]
        args = (permute.args[0], order.index(dim % len(order)), *node.args[2:])
        kwargs = {key: item for key, item in node.kwargs.items() if key != "dim"}
        with graph.inserting_before(node):
            moved = graph.create_node(node.op, node.target, args, kwargs)
            permuted = graph.call_method("permute", (moved, order))
            result = graph.call_method("contiguous", (permuted,))
        result.meta.update(node.meta)
        replace(node, result)
        erase_unused(permute)


@plant(PRE_GRAD)
def reuse_repeated_expression(graph):
    """Reuses an earlier result unless its operand was written, overlooking writes via a view."""
    pure = "sum mean amax amin max min norm var std abs neg exp sin cos tanh sigmoid add sub mul"
    available = {}
    for node in list(graph.nodes):
        if switches_mode(node):
            available.clear()
        elif may_write(node):
            written = set(node.all_input_nodes)
            available = {
                key: first
                for key, first in available.items()
                if written.isdisjoint(first.all_input_nodes)
            }
        elif is_call(node, *pure.split()) and value(node) is not None:
            if value(node).requires_grad:
                continue
            first = available.setdefault(repr((node.target, node.args, node.kwargs)), node)
            if first is not node and same_type(first, node):
                # A copy, since either result may be returned or written later.
                with graph.inserting_after(first):
                    copy = graph.call_method("clone", (first,))
                copy.meta.update(node.meta)
                replace(node, copy)


# Rewrites of the joint graph


@plant(JOINT)
def mean_to_sum_over_constant(graph):
    """Turns a mean into a sum over a constant count, taken from size hints without a guard."""
    import torch

    aten = torch.ops.aten
    for mean in calls(graph, "mean.default", "mean.dim"):
        source = mean.args[0]
        if not is_float_or_double(mean, source) or value(source).ndim == 0:
            continue
        shape = value(source).shape
        dims = list(argument(mean, 1, "dim") or range(len(shape)))
        if not all_ints(dims):
            continue
        count = math.prod(shape[dim] for dim in dims)
        if isinstance(count, torch.SymInt) and count.node.hint:
            keepdim = argument(mean, 2, "keepdim", False)
            total = emit(mean, aten.sum.dim_IntList, source, dims, keepdim)
            replace(mean, emit(mean, aten.div.Tensor, total, int(count.node.hint)))


@plant(JOINT)
def chain_slice_gradients(graph):
    """Sums two slices' gradients by scattering into one buffer, even if the slices overlap."""

    def scatters_into_zeros(node):
        if not is_call(node, "slice_scatter.default") or node.kwargs or len(node.users) != 1:
            return False
        return is_call(node.args[0], "full.default") and node.args[0].args[1] == 0

    for add in calls(graph, "add.Tensor"):
        if add.kwargs or not all(scatters_into_zeros(arg) for arg in add.args):
            continue
        left, right = add.args
        if not (same_type(add, left) and same_type(add, right) and from_different_ops(left, right)):
            continue
        if same_sizes(value(add).stride(), value(left).stride()):
            replace(add, emit(add, right.target, left, *right.args[1:]))
            erase_unused(right)


@plant(JOINT)
def drop_cast_round_trip(graph):
    """Drops a cast there and back via a type at least as wide, even from float to integer."""
    import torch

    casts = ("convert_element_type.default", "_to_copy.default")
    for outer in calls(graph, *casts):
        inner = outer.args[0]
        if not is_call(inner, *casts) or not from_different_ops(inner, outer):
            continue
        source = inner.args[0]
        if not same_type(source, outer) or value(inner) is None:
            continue
        wide_enough = value(inner).dtype.itemsize >= value(source).dtype.itemsize
        if wide_enough and same_sizes(value(source).stride(), value(outer).stride()):
            replace(outer, emit(outer, torch.ops.aten.clone.default, source))
            erase_unused(inner)


# Rewrites of the forward and backward graphs


@plant(POST_GRAD)
def cancel_split_and_cat(graph):
    """Cancels a cat of all the pieces of a split, without checking that they are in order."""
    import torch

    for cat in calls(graph, "cat.default"):
        pieces = cat.args[0]
        if not pieces or not all(is_call(piece, "getitem") for piece in pieces):
            continue
        split = pieces[0].args[0]
        if not is_call(split, "split.Tensor", "split_with_sizes.default"):
            continue
        source = split.args[0]
        if (
            all(piece.args[0] is split for piece in pieces)
            and sorted(piece.args[1] for piece in pieces) == list(range(len(split.meta["val"])))
            and same_type(source, cat)
            and from_different_ops(split, cat)
        ):
            replace(cat, emit(cat, torch.ops.aten.clone.default, source))
            erase_unused(*pieces, split)


@plant(POST_GRAD)
def drop_overwritten_store(graph):
    """Skips a store that the next one overwrites, comparing their indices but not their dims."""
    for second in calls(graph, "select_scatter.default", "slice_scatter.default"):
        first = second.args[0]
        if not is_call(first, op_name(second)) or first.kwargs or second.kwargs:
            continue
        if first.args[3:] == second.args[3:] and from_different_ops(first, second):
            second.update_arg(0, first.args[0])
            erase_unused(first)


@plant(POST_GRAD)
def hoist_scale_out_of_extremum(graph):
    """Applies a constant scale after a max or min instead of before, even if it is negative."""
    for extremum in calls(graph, "amax.default", "amin.default", "max.default", "min.default"):
        scaled = extremum.args[0]
        if constant_scale(scaled) is None or len(scaled.users) != 1 or extremum.kwargs:
            continue
        if from_different_ops(scaled, extremum):
            source, constant = scaled.args
            reduced = emit(extremum, extremum.target, source, *extremum.args[1:])
            replace(extremum, emit(extremum, scaled.target, reduced, constant))
            erase_unused(scaled)


@plant(POST_GRAD)
def fold_scale_into_addmm(graph):
    """Folds a constant scale of an addmm into its alpha and forgets beta, the bias's scale."""
    for scaled in calls(graph, "mul.Tensor", "div.Tensor"):
        scale, operand = constant_scale(scaled), scaled.args[0]
        addmm = operand.args[0] if is_call(operand, "view.default", "reshape.default") else operand
        if scale is None or not is_call(addmm, "addmm.default"):
            continue
        alpha = addmm.kwargs.get("alpha", 1)
        if type(alpha) not in (int, float) or not from_different_ops(addmm, scaled):
            continue
        if len(addmm.users) == len(operand.users) == 1:
            addmm.update_kwarg("alpha", alpha * scale)
            replace(scaled, operand)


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
