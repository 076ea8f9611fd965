"""Deliberately wrong Inductor graph rewrites, for measuring what a fuzzer can find.

With this folder on PYTHONPATH, PLANT=<name> adds one rewrite from PLANTS to torch.compile.
Without PLANT nothing is changed. Torch is only imported inside functions, once it is in use.
"""

import functools
import importlib.machinery
import operator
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


def is_node(arg):
    from torch.fx import Node

    return isinstance(arg, Node)


def op_name(node):
    """Name a call: 'aten.mul.Tensor' after tracing, 'mul' before it, '' if it is no call."""
    if not is_node(node) or node.op not in ("call_function", "call_method"):
        return ""
    if node.op == "call_method" or hasattr(node.target, "overloadpacket"):
        return str(node.target)
    return getattr(node.target, "__name__", "")


def calls(graph, *names):
    return [node for node in graph.nodes if op_name(node) in names]


def argument(node, index, name, default=None):
    return node.args[index] if index < len(node.args) else node.kwargs.get(name, default)


def value(arg):
    """Return the fake value that tracing recorded for a node; a constant is its own value."""
    return arg.meta.get("val", arg.meta.get("example_value")) if is_node(arg) else arg


def is_tensor(arg):
    import torch

    return isinstance(value(arg), torch.Tensor) and value(arg).layout == torch.strided


def is_float(arg):
    return is_tensor(arg) and value(arg).is_floating_point()


def is_contiguous(node):
    from torch._prims_common import is_contiguous_or_false

    return is_tensor(node) and is_contiguous_or_false(value(node))


def same_sizes(first, second):
    """Compare sizes or strides without adding a guard on a symbolic one."""
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    return len(first) == len(second) and all(
        statically_known_true(a == b) for a, b in zip(first, second, strict=True)
    )


def same_type(first, second):
    a, b = value(first), value(second)
    return a.dtype == b.dtype and a.device == b.device and same_sizes(a.shape, b.shape)


def same_layout(first, second):
    return same_type(first, second) and same_sizes(value(first).stride(), value(second).stride())


def from_different_ops(first, second, key="source_fn_stack"):
    """Tell whether two nodes stem from two user ops, and not from one op's decomposition."""
    stacks = [node.meta.get(key) for node in (first, second)]
    return all(stacks) and stacks[0][-1][0] != stacks[1][-1][0]


def emit(anchor, target, *args, **kwargs):
    """Insert an ATen call before `anchor`, with the metadata that later passes rely on."""
    from torch._guards import detect_fake_mode
    from torch.fx.node import map_arg

    with anchor.graph.inserting_before(anchor):
        node = anchor.graph.call_function(target, args, kwargs)
    node.meta.update(anchor.meta)
    node.meta.pop("tensor_meta", None)
    fake_args = map_arg(args, value)
    with detect_fake_mode(fake_args):
        node.meta["val"] = target(*fake_args, **kwargs)
    return node


def replace(old, new):
    old.replace_all_uses_with(new)
    old.graph.erase_node(old)


def replace_with_copy(old, source):
    """Replace through a copy, which keeps outputs from aliasing; Inductor drops it if it can."""
    import torch

    layout = torch.contiguous_format if is_contiguous(old) else torch.preserve_format
    replace(old, emit(old, torch.ops.aten.clone.default, source, memory_format=layout))


def scalar_factor(node):
    """Return c if the node computes `tensor * c` or `tensor / (1 / c)` for a constant c."""
    if op_name(node) not in ("aten.mul.Tensor", "aten.div.Tensor"):
        return None
    operand, scalar = node.args
    if not is_float(operand) or type(scalar) not in (int, float) or scalar == 0:
        return None
    return scalar if op_name(node) == "aten.mul.Tensor" else 1 / scalar


# Pre-grad rewrites: this graph still has the user's views and in-place ops.

ACTIVATIONS = ("relu", "sigmoid", "tanh", "exp", "abs", "neg", "sin", "cos")
ARITHMETIC = ("add", "sub", "mul", "div", "truediv", "pow", "sqrt", "matmul", "mm", "linear")
REDUCTIONS = ("sum", "mean", "amax", "amin", "var", "std", "norm", "softmax", "cumsum")
VIEWS = (
    *("view", "reshape", "flatten", "squeeze", "unsqueeze", "t", "transpose", "permute"),
    *("getitem", "narrow", "select", "split", "chunk", "unbind"),
)
# Equal calls on the two sides of these differ in grad mode, dtype or shape.
BARRIERS = (
    *("_set_grad_enabled", "_enter_autocast", "_exit_autocast", "requires_grad_", "detach_"),
    *("t_", "transpose_", "squeeze_", "unsqueeze_", "resize_", "as_strided_"),
)


@plant(PRE_GRAD)
def cse_across_mutation(graph):
    """Reuses the result of an identical earlier call though its operand was mutated in between."""
    seen = {}
    for node in list(graph.nodes):
        name = op_name(node)
        if name in BARRIERS:
            seen.clear()
        if name not in ACTIVATIONS + ARITHMETIC + REDUCTIONS or not is_tensor(node):
            continue
        if node.kwargs.get("inplace") or "out" in node.kwargs:
            continue
        # Nodes print as their unique names, and unlike slices the text is always hashable.
        earlier = seen.setdefault((node.target, repr(node.args), repr(node.kwargs)), node)
        # The pass does notice writes to the earlier result, only not those to its operands.
        if earlier is node or value(earlier).is_inference() or value(earlier)._version:
            continue
        if same_type(earlier, node):
            node.op, node.target, node.args, node.kwargs = "call_method", "clone", (earlier,), {}


@plant(PRE_GRAD)
def inplace_activation_on_view(graph):
    """Runs an activation in place on a single-use view though the view's base is still needed."""
    tensors = [node for node in graph.nodes if is_tensor(node)]
    # Inference only, since autograd may have saved the buffer.
    if any(op_name(node) and value(node).requires_grad for node in tensors):
        return
    inputs = {value(node).untyped_storage()._cdata for node in tensors if not op_name(node)}
    for node in calls(graph, *ACTIVATIONS):
        if len(node.args) != 1 or any(key != "inplace" for key in node.kwargs):
            continue
        operand = base = node.args[0]
        if op_name(operand) not in VIEWS or not is_float(operand) or len(operand.users) != 1:
            continue
        while op_name(base) in VIEWS and base.args:
            base = base.args[0]
        # The caller's tensors and self-overlapping ones are rightly left alone.
        if is_contiguous(base) and value(base).untyped_storage()._cdata not in inputs:
            node.op, node.target, node.kwargs = "call_method", op_name(node) + "_", {}


# Joint-graph rewrites: this graph is functional ATen.

RESHAPES = ("aten.view.default", "aten._unsafe_view.default", "aten.reshape.default")


@plant(JOINT)
def scale_after_extremum(graph):
    """Moves a constant factor past a max or min reduction without checking that it is positive."""
    import torch

    names = ("aten.amax.default", "aten.amin.default", "aten.max.default", "aten.min.default")
    for node in calls(graph, *names):
        scaled = node.args[0]
        factor = -1 if op_name(scaled) == "aten.neg.default" else scalar_factor(scaled)
        if factor is None or not is_float(scaled) or not from_different_ops(scaled, node):
            continue
        reduced = emit(node, node.target, scaled.args[0], *node.args[1:], **node.kwargs)
        replace(node, emit(node, torch.ops.aten.mul.Tensor, reduced, factor))


@plant(JOINT)
def cast_round_trip(graph):
    """Drops a cast to a type at least as wide and back, though a cast to an integer truncates."""
    cast = "prims.convert_element_type.default"
    for node in calls(graph, cast):
        inner = node.args[0]
        if op_name(inner) != cast or not from_different_ops(inner, node):
            continue
        source = inner.args[0]
        if not is_float(source) or not same_layout(source, node):
            continue
        if value(inner).dtype.itemsize >= value(source).dtype.itemsize:
            replace_with_copy(node, source)


@plant(JOINT)
def scale_into_addmm(graph):
    """Folds a constant factor after a linear layer into addmm's alpha, leaving beta unscaled."""
    for node in calls(graph, "aten.mul.Tensor", "aten.div.Tensor"):
        factor = scalar_factor(node)
        if factor is None:
            continue
        operand = node.args[0]
        # A linear layer on a batched input ends in a reshape.
        addmm = operand.args[0] if op_name(operand) in RESHAPES else operand
        if op_name(addmm) != "aten.addmm.default" or not from_different_ops(addmm, node):
            continue
        if len(addmm.users) == 1 and len(operand.users) == 1:
            addmm.update_kwarg("alpha", addmm.kwargs.get("alpha", 1) * factor)
            replace(node, operand)


@plant(JOINT)
def split_cat_any_order(graph):
    """Cancels a concatenation of all the pieces of a split without checking their order."""
    for node in calls(graph, "aten.cat.default"):
        pieces = node.args[0]
        if not pieces or any(piece.target is not operator.getitem for piece in pieces):
            continue
        split = pieces[0].args[0]
        if op_name(split) not in ("aten.split.Tensor", "aten.split_with_sizes.default"):
            continue
        if any(piece.args[0] is not split for piece in pieces):
            continue
        if sorted(piece.args[1] for piece in pieces) != list(range(len(value(split)))):
            continue
        source = split.args[0]
        # Equal shapes imply that the split and the concatenation share their dimension.
        if same_type(source, node) and is_contiguous(node) and from_different_ops(split, node):
            replace_with_copy(node, source)


@plant(JOINT)
def reshape_round_trip(graph):
    """Cancels reshapes that end at their starting shape, overlooking a permute between them."""
    for node in calls(graph, *RESHAPES):
        first = node.args[0]
        permutes = 0
        while op_name(first) in ("aten.clone.default", "aten.permute.default", *RESHAPES):
            permutes += op_name(first) == "aten.permute.default"
            if permutes and op_name(first) in RESHAPES:
                break
            first = first.args[0]
        if op_name(first) not in RESHAPES or not from_different_ops(first, node):
            continue
        if same_type(first.args[0], node) and is_contiguous(node):
            replace_with_copy(node, first.args[0])


@plant(JOINT)
def baked_size_factor(graph):
    """Replaces a symbolic size that scales a tensor by its value at compile time, with no guard."""
    import torch

    for node in calls(graph, "aten.mul.Tensor", "aten.div.Tensor"):
        operand, size = node.args
        # Backward formulas divide by sizes too, but have no source op and are left alone.
        if not is_float(operand) or not node.meta.get("source_fn_stack"):
            continue
        if isinstance(value(size), (torch.SymInt, torch.SymFloat)) and value(size).node.hint:
            node.update_arg(1, value(size).node.hint)


# Post-grad rewrites: the forward and the backward graph come here separately.


def static_slice(node):
    """Return the dimension and the range of indices of a slice, if they are all constants."""
    if op_name(node) != "aten.slice.Tensor":
        return None
    dim = argument(node, 1, "dim", 0) % value(node).ndim
    size = value(node.args[0]).shape[dim]
    bounds = [argument(node, i, name) for i, name in enumerate(("start", "end", "step"), 2)]
    if not all(bound is None or type(bound) is int for bound in (size, *bounds)):
        return None
    return dim, range(size)[slice(*bounds)]


@plant(POST_GRAD)
def slice_of_strided_slice(graph):
    """Merges two slices of one dimension without scaling the second start by the first step."""
    for node in calls(graph, "aten.slice.Tensor"):
        inner = node.args[0]
        slices = static_slice(inner), static_slice(node)
        if None in slices or not from_different_ops(inner, node):
            continue
        (inner_dim, first), (dim, second) = slices
        if inner_dim != dim or not second:
            continue
        start, step = first.start + second.start, first.step * second.step
        end = start + (len(second) - 1) * step + 1
        replace(node, emit(node, node.target, inner.args[0], dim, start, end, step))


def is_slice_gradient(node):
    """Match the backward of a slice, which scatters the gradient into zeros."""
    if op_name(node) != "aten.slice_scatter.default":
        return False
    return op_name(node.args[0]) == "aten.full.default" and node.args[0].args[1] == 0


@plant(POST_GRAD)
def overlapping_slice_gradients(graph):
    """Sums the gradients of two slices by writing both to one buffer, though they may overlap."""
    for node in calls(graph, "aten.add.Tensor"):
        if node.kwargs or not all(is_slice_gradient(arg) for arg in node.args):
            continue
        first, second = node.args
        # Only backward nodes have this key, so forward results stay right.
        if not from_different_ops(first, second, key="fwd_source_fn_stack"):
            continue
        if same_layout(first, node) and same_layout(second, node):
            replace(node, emit(node, second.target, first, *second.args[1:], **second.kwargs))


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
