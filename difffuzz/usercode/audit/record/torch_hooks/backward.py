"""Following NaNs and infs through a backward pass, to the forward call whose derivative made one.

Each node of autograd's graph gets a hook. A dispatch mode would see more, but under one torch uses
other formulas for some gradients, and the program's bits would change.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from difffuzz.usercode.audit.record.callers import Whereabouts, paused
from difffuzz.usercode.audit.record.capture import Call, arrays_in
from difffuzz.usercode.audit.record.finiteness import (
    NAN,
    is_a_view_of,
    is_readable_tensor,
    state_of,
)
from difffuzz.usercode.audit.record.tracker import (
    Origin,
    Origins,
    Tracker,
    merged,
)

_KEY = "difffuzz"  # in a node's metadata
MAX_KEPT_ELEMENTS = 2**22  # of each input, until the backward pass
# Their derivatives are finite, and autograd keeps few of their inputs. Keeping those would add much
# to a program's memory.
_LINEAR_NAMES = """
    add sub neg cat stack sum mean reshape transpose permute flatten Tensor.expand masked_fill where
    Tensor.contiguous Tensor.to Tensor.float Tensor.__getitem__ Tensor.__setitem__
    nn.functional.dropout
"""
_LINEAR = frozenset(f"torch.{name}" for name in _LINEAR_NAMES.split())


class ForwardCall:
    """What a node needs to remember of the call that made it."""

    __slots__ = ("call", "origins", "path", "trace_backward", "whereabouts")

    def __init__(self, call: Call, whereabouts: Callable[[], Whereabouts], origins: Origins):
        self.path, self.whereabouts = call.path, whereabouts
        self.origins = origins  # of its inputs that were not finite
        is_kept = call.path not in _LINEAR and all(
            x.numel() <= MAX_KEPT_ELEMENTS for x in call.arrays if hasattr(x, "numel")
        )
        # Detached, as an input that it writes to would lead back to the node, and never be freed.
        self.call = None
        if is_kept:
            tensors = [x for x in call.arrays if getattr(x, "requires_grad", False)]
            self.call = call.replaced({id(x): x.detach() for x in tensors})
            self.call.variables = [
                place
                for place, x in enumerate(call.args)
                if getattr(x, "requires_grad", False)
                or (call.writes and x is call.args[0] and is_readable_tensor(x))
            ]
        # For a compiled graph: finds the origins within it, from its results' gradients.
        self.trace_backward: Callable[[Sequence[Any]], Origins] | None = None

    def label(self, results: Iterable[Any]) -> None:
        for result in results:
            result.grad_fn.metadata.setdefault(_KEY, self)


class BackwardPass:
    def __init__(self, tracker: Tracker, whereabouts: Callable[[], Whereabouts]) -> None:
        self._tracker = tracker
        self._unknown = ForwardCall(Call("torch.autograd.backward", "", (), {}), whereabouts, ())
        self._arriving: dict[Any, Origins] = defaultdict(tuple)  # by node

    def run(self, roots: Sequence[Any], make: Callable[[], Any]) -> Any:
        """`make` the call of `backward` or `grad`, and return its result."""
        owners = self._owners(roots)
        hooks = [node.register_hook(partial(self._after, node, x)) for node, x in owners.items()]
        try:
            result = make()
        finally:
            for hook in hooks:
                hook.remove()
        for owner in owners.values():
            # A loss that the program keeps would keep them all.
            owner.call = owner.trace_backward = None
        self._mark_gradients(arrays_in([result]))
        return result

    def _owners(self, roots: Sequence[Any]) -> dict[Any, ForwardCall]:
        """A node with no label is a step within the call whose node it leads to."""
        owners: dict[Any, ForwardCall] = {}
        waiting = [(x.grad_fn, self._unknown) for x in roots]
        while waiting:
            node, outer = waiting.pop()
            if node is not None and node not in owners and (edges := node.next_functions):
                owners[node] = owner = node.metadata.get(_KEY, outer)
                waiting += [(earlier, owner) for earlier, _ in edges]
        return owners

    def _after(self, node: Any, owner: ForwardCall, given: Any, arrived: Any) -> None:
        gradients = {place: x for place, x in enumerate(given) if x is not None}
        owner.label(x for x in gradients.values() if x.grad_fn)  # of a second derivative
        nonfinite = [
            (place, state)
            for place, x in gradients.items()
            if (self._arriving or not is_a_view_of(x, arrived)) and (state := state_of(x))
        ]
        if not nonfinite:
            return
        with paused():
            is_passed_on = any(map(state_of, arrived))
            origins = self._arriving[node] if is_passed_on else owner.origins
            if not origins and owner.trace_backward and not is_passed_on:
                origins = owner.trace_backward(arrived)
            origins = origins or self._new(owner, given[nonfinite[0][0]], nonfinite[0][1], arrived)
        for place, _ in nonfinite:
            earlier = node.next_functions[place][0]
            self._arriving[earlier] = merged([self._arriving[earlier], origins])

    def _new(self, owner: ForwardCall, gradient: Any, state: int, arrived: Any) -> Origins:
        sizes = (x.detach().abs().max().item() for x in arrived if _is_dense(x))
        origin = Origin(
            owner.path,
            *owner.whereabouts(),
            kind="computed",
            dtype=str(gradient.dtype).removeprefix("torch."),
            is_nan=state == NAN,
            calls=[owner.call.frozen()] if owner.call else [],
            phase="backward",
            largest_gradient=max(sizes, default=1),
            backward_passes=self._tracker.backward_passes,
        )
        return (origin,)

    def _mark_gradients(self, returned: Sequence[Any]) -> None:
        if not self._arriving:
            return
        of_all = merged(self._arriving.values())
        gradients = [(x, of_all) for x in returned] + [
            (node.variable.grad, origins)
            for node, origins in self._arriving.items()
            if hasattr(node, "variable")
        ]
        for gradient, origins in gradients:
            if state := state_of(gradient):
                self._tracker.mark(gradient, origins, state)


def _is_dense(gradient: Any) -> bool:
    return is_readable_tensor(gradient) and not gradient.is_sparse and gradient.numel() > 0
