"""What an audit needs to know of each function that torch hands to a mode."""

from enum import Enum, auto
from functools import cache, partial, reduce
from types import FunctionType
from typing import Any, NamedTuple

from difffuzz.usercode.audit.record.capture import capture, signature_of
from difffuzz.usercode.audit.record.recorder import HookedFunction
from difffuzz.usercode.audit.records import HookList, Signature

# Methods and operators whose function has another name.
_FUNCTIONS = {
    **dict.fromkeys(("truediv", "rtruediv", "rdiv", "itruediv", "idiv"), "div"),
    **dict.fromkeys(("floordiv", "rfloordiv", "ifloordiv"), "floor_divide"),
    **dict.fromkeys(("mod", "rmod", "imod"), "remainder"),
    **{f"{x}{name}": name for name in ("add", "sub", "mul", "pow", "matmul") for x in "ri"},
    **{f"{x}{name}": f"bitwise_{name}" for name in ("and", "or", "xor") for x in ("", "r", "i")},
    "invert": "bitwise_not",
    "view": "reshape",
}
_DEFAULTS = {"correction": 1}  # where the schema says only None
_OWN_NAMESPACES = ("aten", "prims", "profiler", "inductor", "c10d", "_c10d_functional")
FOR_EACH = "_foreach_"


class Role(Enum):
    COMPUTES = auto()
    HAS_STEPS = auto()  # it is written in Python and has no op, as multi-head attention is
    IS_CUSTOM = auto()
    RUNS_BACKWARD = auto()
    SHOWS = auto()  # it turns numbers into Python's, or into text
    HANDS_OVER = auto()
    TESTS = auto()
    DISCARDS = auto()  # it deals with the NaNs and infs of its first argument
    IS_UNWATCHED = auto()  # it gives no numbers, or only random ones


_ROLES = {
    name: role
    for role, names in {
        Role.RUNS_BACKWARD: "backward grad",
        Role.SHOWS: "item tolist __float__ __repr__ __format__",
        Role.HANDS_OVER: "numpy __array__",
        Role.TESTS: "isnan isfinite isinf",
        Role.DISCARDS: "_amp_foreach_non_finite_check_and_unscale_",
        Role.IS_UNWATCHED: """
            __get__ __set__ __len__ __hash__ __bool__ __int__ __index__ __deepcopy__ __reduce_ex__
            size dim numel stride data_ptr is_contiguous is_complex is_floating_point requires_grad_
            register_hook untyped_storage element_size _set_grad_enabled share_memory_ _is_view
            _amp_update_scale_ new _make_dual _unpack_dual
            empty empty_like empty_strided new_empty _has_compatible_shallow_copy_type
            uniform_ normal_ random_ bernoulli_ exponential_ rand randn randint randperm
        """,
    }.items()
    for name in names.split()
}


class Function(NamedTuple):
    hooked: HookedFunction
    role: Role
    writes: bool  # to its first argument
    is_for_each: bool  # of the tensors in its lists


class Functions:
    def __init__(self, torch: Any, hook_list: HookList) -> None:
        self._torch, self._paths = torch, hook_list.paths
        self._names = {
            func: name
            for name in sorted(self._paths, key=lambda each: self._paths[each] == each)
            if name.startswith("torch.") and (func := self._resolve(name))
        }
        self.of = cache(self._of)

    def _of(self, func: Any) -> Function:
        name = getattr(func, "__name__", "")
        is_augmented = name.startswith("__i") and name[2:-2] in _FUNCTIONS.keys() - {"invert"}
        writes = is_augmented or (name.endswith("_") and not name.endswith("__"))
        hooked = self._hooked(func, name)
        return Function(hooked, self._role(func, name, hooked), writes, name.startswith(FOR_EACH))

    def _hooked(self, func: Any, name: str) -> HookedFunction:
        """A method, an operator or an in-place form is recorded as the plain function."""
        torch, word = self._torch, name.removeprefix(FOR_EACH).strip("_")
        is_method = getattr(torch.Tensor, name, None) is func or "Tensor" in getattr(
            func, "__qualname__", ""
        )
        own = self._names.get(func) or torch.overrides.resolve_name(func) or f"torch.{name}"
        callee = f".{name}" if is_method else own if self._resolve(own) is func else ""
        plain = f"torch.{_FUNCTIONS.get(word, word)}"
        if not (is_method or name.endswith("_") or name.startswith(FOR_EACH)):
            candidates = [own] if callee else [own, f"torch.nn.functional.{word}"]
        else:
            candidates = [plain, own, f"torch.Tensor.{word}", f"torch.nn.functional.{word}"]
        if not (found := next((x for x in candidates if x in self._paths), None)):
            return HookedFunction(own, callee)
        signatures = cache(partial(self._signatures, self._resolve(found)))
        is_reflected = word in _FUNCTIONS and word.startswith("r")
        return HookedFunction(self._paths[found], callee, signatures, is_reflected)

    def _role(self, func: Any, name: str, hooked: HookedFunction) -> Role:
        if namespace := getattr(func, "_qualified_op_name", "") or getattr(func, "_name", ""):
            is_own = namespace.partition("::")[0] in _OWN_NAMESPACES or "::" not in namespace
            return Role.COMPUTES if is_own else Role.IS_CUSTOM
        is_in_python = isinstance(func, FunctionType) and func.__module__ == "torch.nn.functional"
        can_be_entered = is_in_python and hasattr(self._torch.overrides, "redispatch_function")
        if can_be_entered and (not hooked.signatures or name == "multi_head_attention_forward"):
            return Role.HAS_STEPS
        is_an_initialiser = name in vars(self._torch.nn.init) and name.endswith("_")
        return Role.IS_UNWATCHED if is_an_initialiser else _ROLES.get(name, Role.COMPUTES)

    def _resolve(self, path: str) -> Any:
        names = path.split(".")[1:]
        return reduce(lambda owner, name: getattr(owner, name, None), names, self._torch)

    def _signatures(self, func: Any) -> list[Signature]:
        """A builtin has none of its own, but one for each overload of its ATen operator."""
        if isinstance(func, FunctionType) and (own := signature_of(func)) and own[0].positional:
            return own
        packet = getattr(self._torch.ops.aten, getattr(func, "__name__", "").strip("_"), None)
        found = []
        for overload in packet.overloads() if packet else ():
            arguments = getattr(packet, overload)._schema.arguments
            names = [x.name.replace("self", "input") for x in arguments if not x.kwarg_only]
            defaults = {
                x.name: capture(x.default_value) for x in arguments if x.has_default_value()
            }
            defaults |= {name: x for name, x in _DEFAULTS.items() if name in defaults}
            if (signature := Signature(tuple(names), defaults)) not in found:
                found.append(signature)
        return found
