"""The source of the functions by which `check` reaches second derivatives and forward mode."""

_GRADIENT = """def gradient_of(f):
    from torch.utils._pytree import tree_leaves, tree_map_only
    def gradient(*args):
        track = lambda x: x.requires_grad_() if x.is_floating_point() else x
        args = tree_map_only(torch.Tensor, track, args)
        tracked = lambda tree: [x for x in tree_leaves(tree) if getattr(x, "requires_grad", False)]
        total = sum(y.sin().sum() for y in tracked(f(*args)))
        return torch.autograd.grad(total, tracked(args), create_graph=True, materialize_grads=True)
    return gradient"""

_REVERSE = """def reverse_slope_of(f):
    from torch.utils._pytree import tree_leaves, tree_map_only
    def slope(*args):
        track = lambda x: x.requires_grad_() if x.is_floating_point() else x
        args = tree_map_only(torch.Tensor, track, args)
        tracked = lambda tree: [x for x in tree_leaves(tree) if getattr(x, "requires_grad", False)]
        total = sum(y.sin().sum() for y in tracked(f(*args)))
        gradients = torch.autograd.grad(total, tracked(args), materialize_grads=True)
        return sum((g * x.cos()).sum() for g, x in zip(gradients, tracked(args))).detach()
    return slope"""

_FORWARD = """def forward_slope_of(f):
    from torch.autograd import forward_ad
    from torch.utils._pytree import tree_leaves, tree_map_only
    def slope(*args):
        with forward_ad.dual_level():
            track = lambda x: forward_ad.make_dual(x, x.cos()) if x.is_floating_point() else x
            results = tree_leaves(f(*tree_map_only(torch.Tensor, track, args)))
            total = sum(y.sin().sum() for y in results if torch.is_tensor(y))
            return forward_ad.unpack_dual(total).tangent.detach()
    return slope"""

MAKERS = {"gradient_of": _GRADIENT, "reverse_slope_of": _REVERSE, "forward_slope_of": _FORWARD}
