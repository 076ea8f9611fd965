"""Deliberately wrong Inductor graph rewrites, for measuring what a fuzzer can find.

With this folder on PYTHONPATH, PLANT=<name> adds one rewrite from PLANTS to torch.compile.
Without PLANT nothing is changed. Torch is only imported inside functions, once it is in use.
"""

import functools
import importlib.machinery
import itertools
import os
import sys

PLANTS = {}
PACKING_SITES = itertools.count()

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


# Rewrites of the Dynamo graph


@plant(PRE_GRAD)
def drop_redundant_detach(graph):
    """Drops a detach whose users all require grad anyway, which opens a path for gradients."""
    arithmetic = ("add", "sub", "mul", "div", "truediv", "matmul", "where", "maximum", "minimum")
    for detach in calls(graph, "detach"):
        source = argument(detach, 0, "input")
        if not requires_grad(source) or effects_follow(detach):
            continue
        if all(is_call(user, *arithmetic) and requires_grad(user) for user in detach.users):
            replace(detach, source)


@plant(PRE_GRAD)
def write_to_dead_clone_source(graph):
    """Writes to a temporary rather than to its clone, even if it is a view of a live tensor."""
    for clone in calls(graph, "clone"):
        source = argument(clone, 0, "input")
        if not op_name(source) or len(source.users) != 1 or requires_grad(source):
            continue
        if not same_layout(source, clone) or any(may_write(n) for n in graph.nodes if n < clone):
            continue
        if any(may_write(user) and user.args[:1] == (clone,) for user in clone.users):
            replace(clone, source)


@plant(PRE_GRAD)
def drop_shift_before_softmax(graph):
    """Drops a per-row shift before a softmax, even if the softmax does not run along rows."""
    for softmax in calls(graph, "softmax", "log_softmax"):
        shifted = argument(softmax, 0, "input")
        if not is_call(shifted, "add", "sub") or len(shifted.args) != 2 or effects_follow(shifted):
            continue
        logits, shift = shifted.args
        if not (is_float_or_double(logits, shift) and same_type(logits, shifted)):
            continue
        if value(shift).ndim and known(value(shift).shape[-1] == 1) and not requires_grad(shift):
            softmax.replace_input_with(shifted, logits)
            erase_unused(shifted)


# Rewrites of the joint graph


@plant(JOINT)
def merge_powers(graph):
    """Merges a power of a power into one whole power, even if the first discards the sign."""
    import torch

    def exponent(node):
        if is_call(node, "pow.Tensor_Scalar") and type(node.args[1]) in (int, float):
            return node.args[1]
        return {"sqrt.default": 0.5, "rsqrt.default": -0.5}.get(op_name(node))

    for outer in calls(graph, "pow.Tensor_Scalar", "sqrt.default", "rsqrt.default"):
        inner = outer.args[0]
        if not (exponent(inner) and exponent(outer) and from_different_ops(inner, outer)):
            continue
        base, merged = inner.args[0], exponent(inner) * exponent(outer)
        if is_float_or_double(base, outer) and float(merged).is_integer():
            replace(outer, emit(outer, torch.ops.aten.pow.Tensor_Scalar, base, int(merged)))
            erase_unused(inner)


@plant(JOINT)
def distribute_sum_over_broadcast(graph):
    """Sums each side of a broadcasting add on its own, forgetting how often it is repeated."""
    import torch

    def reduce_like(total, operand):
        while value(operand).ndim < value(total.args[0]).ndim:
            operand = emit(total, torch.ops.aten.unsqueeze.default, operand, 0)
        return emit(total, total.target, operand, *total.args[1:])

    for total in calls(graph, "sum.default", "sum.dim_IntList"):
        add = total.args[0]
        if not is_call(add, "add.Tensor", "sub.Tensor") or add.kwargs or len(add.users) != 1:
            continue
        if not (is_float_or_double(total, *add.args) and from_different_ops(add, total)):
            continue
        if not same_type(*add.args):
            left, right = (reduce_like(total, operand) for operand in add.args)
            replace(total, emit(total, add.target, left, right))
            erase_unused(add)


@plant(JOINT)
def drop_inner_remainder(graph):
    """Turns x % a % b into x % b whenever b is the smaller, even if it does not divide a."""
    for outer in calls(graph, "remainder.Scalar", "fmod.Scalar"):
        inner = outer.args[0]
        if not is_call(inner, op_name(outer)) or not from_different_ops(inner, outer):
            continue
        (source, first), second = inner.args, outer.args[1]
        if not {type(first), type(second)} <= {int, float}:
            continue
        if 0 < second <= first and same_type(source, inner):
            outer.update_arg(0, source)
            erase_unused(inner)


# Rewrites of the forward and backward graphs


@plant(POST_GRAD)
def merge_slices(graph):
    """Merges a slice of a slice, adding their starts without scaling by the first one's step."""

    def selection(node):
        shape = value(node.args[0]).shape
        dim = argument(node, 1, "dim", 0) % len(shape)
        bounds = argument(node, 2, "start"), argument(node, 3, "end"), argument(node, 4, "step")
        if not all_ints([shape[dim], *(bound for bound in bounds if bound is not None)]):
            return dim, None
        return dim, range(shape[dim])[slice(*bounds)]

    for outer in calls(graph, "slice.Tensor"):
        inner = outer.args[0]
        if not is_call(inner, "slice.Tensor") or not from_different_ops(inner, outer):
            continue
        (dim, first), (outer_dim, second) = selection(inner), selection(outer)
        if dim == outer_dim and first and second:
            start, step = first.start + second.start, first.step * second.step
            end = start + step * (len(second) - 1) + 1
            replace(outer, emit(outer, outer.target, inner.args[0], dim, start, end, step))
            erase_unused(inner)


@plant(POST_GRAD)
def forward_indexed_store(graph):
    """Answers an indexed load with the values just stored there, even if the store adds them."""
    import torch

    for load in calls(graph, "index.Tensor"):
        store, indices = load.args
        if not is_call(store, "index_put.default") or not from_different_ops(store, load):
            continue
        stored = store.args[2]
        if list(store.args[1]) == list(indices) and same_layout(stored, load):
            replace(load, emit(load, torch.ops.aten.clone.default, stored))
            erase_unused(store)


@plant(POST_GRAD)
def drop_shuffle_before_full_reduction(graph):
    """Drops a permute or flip before a reduction of all elements, even one that finds an index."""
    reductions = "sum.default prod.default max.default min.default argmax.default argmin.default"
    for reduction in calls(graph, *reductions.split()):
        shuffle = reduction.args[0]
        if not is_call(shuffle, "permute.default", "flip.default", "rev.default"):
            continue
        if argument(reduction, 1, "dim") is None and from_different_ops(shuffle, reduction):
            reduction.update_arg(0, shuffle.args[0])
            erase_unused(shuffle)


@plant(POST_GRAD)
def prepack_transposed_weight(graph):
    """Transposes a matmul's weight once and keeps it, even if it is updated between calls."""
    for matmul in calls(graph, "mm.default", "addmm.default"):
        transpose = matmul.args[-1]
        if not is_call(transpose, "permute.default") or list(transpose.args[1]) != [1, 0]:
            continue
        weight = transpose.args[0]
        if weight.op == "placeholder" and is_float_or_double(weight):
            packed = emit(matmul, packing_op(), weight, next(PACKING_SITES))
            matmul.update_arg(len(matmul.args) - 1, packed)
            erase_unused(transpose)


@functools.cache
def packing_op():
    """An op that transposes a matrix once for each call site and tensor object."""
    import torch
    from torch.utils.weak import WeakTensorKeyDictionary

    packed = WeakTensorKeyDictionary()

    def transpose(weight, site):
        return weight.t().clone(memory_format=torch.contiguous_format)

    @torch.library.custom_op("rewrites::pack", mutates_args=())
    def pack(weight: torch.Tensor, site: int) -> torch.Tensor:
        by_site = packed.setdefault(weight, {})
        if site not in by_site:
            by_site[site] = transpose(weight.detach(), site)
        # A copy, since Inductor may reuse the buffer that it is given.
        return by_site[site].clone()

    pack.register_fake(transpose)
    return torch.ops.rewrites.pack.default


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
