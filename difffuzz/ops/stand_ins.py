"""A user's function in the place of an API, as `--impl torch.softmax=kernels.py:softmax` asks."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from difffuzz.model.case import OPERAND_NAMES, Case, operand_names
from difffuzz.model.derivative import MAX_ORDER
from difffuzz.model.dtype_names import dtype_called
from difffuzz.model.errors import BadInput
from difffuzz.model.source import Source
from difffuzz.model.verdict import PRECISIONS, StandInName
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op
from difffuzz.ops.selection import meant_by
from difffuzz.registry import REGISTRY

_OUT = "out"  # as the name of an option, it stands for every target
_CONSTANTS = ("none", "true", "false")


@dataclass(frozen=True)
class Support:
    """What the function says that it takes. Where a field is empty, that is everything."""

    dtypes: tuple[str, ...] = ()
    ranks: tuple[int, ...] = ()  # of the first operand
    is_contiguous: bool = False
    # By the API's keyword or our own name, the values that it takes. None is "not given".
    options: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    order: int = MAX_ORDER  # of its highest derivative
    has_forward_mode: bool = True

    def admits(self, op: Op, api: Api, case: Case) -> bool:
        dtypes = {case.dtype, *(x.dtype for x in case.arrays if x.dtype != "bool")}  # not a mask's
        return (
            case.order <= self.order
            and (self.has_forward_mode or "forward" not in case.mode)
            and (not self.dtypes or dtypes.issubset(self.dtypes))
            and (not self.ranks or any(len(x.shape) in self.ranks for x in case.operands[:1]))
            and not (self.is_contiguous and (case.views or case.target == "strided-out"))
            and not (self.is_contiguous and any(x.how == "transposed" for x in case.aliases))
            and all(_has(op, case, name, values) for name, values in self._by_our_names(op, api))
        )

    def fitted(self, op: Op, api: Api, case: Case) -> Case:
        """Few drawn cases would be admitted as they are. This one may not be valid."""
        if self.is_contiguous:
            case = replace(case, operands=case.as_plain_call.operands)
        for name, values in self._by_our_names(op, api):
            if not _has(op, case, name, values):
                case = _with(op, case, name, values[case.elements % len(values)])
        case = replace(case, derivatives=case.derivatives[: self.order])
        return case if self.has_forward_mode else case.in_modes(["reverse"] * case.order)

    def _by_our_names(self, op: Op, api: Api) -> Iterator[tuple[str, tuple[Any, ...]]]:
        for keyword, values in self.options.items():
            yield from ((name, values) for name in keywords_of(op, api).get(keyword, ()))


@dataclass(frozen=True)
class StandIn:
    api: str  # its path, as the catalogue has it
    source: Source
    support: Support = Support()
    precision: str = ""  # that it rounds its steps to, if that is coarser than usual
    pickle: bytes = b""  # of a function that cannot be imported by its name

    @property
    def name(self) -> StandInName:
        return StandInName(self.source.name, self.api, self.precision)

    @property
    def library(self) -> str:
        return self.api.partition(".")[0]

    def is_called(self, api: Api) -> bool:
        """An entry is replayed in the precision that it was found in."""
        return api.function == self.source.name and api.path == self.api

    def api_in(self, op: Op) -> Api | None:
        is_its = any(x.name == self.api and x.can_be_replaced for x in op.apis)
        return op.api(str(self.name)) if is_its else None

    def ops(self) -> list[Op]:
        """Where there is a choice: of dense arrays, and whose result is the function's own."""
        apis = {op: api for op in REGISTRY.ops.values() if (api := self.api_in(op))}
        dense = [op for op in apis if not op.is_sparse] or list(apis)
        return [op for op in dense if apis[op].is_bare_call or apis[op].picks_a_result] or dense


def parse_stand_ins(texts: Sequence[str]) -> list[StandIn]:
    """From each `API=FUNCTION`. Of two files with one name, only one can be imported by it."""
    given = list({(x.name, x.source): x for x in map(_parsed, texts)}.values())
    if len({each.name for each in given}) < len(given):
        raise BadInput("two functions for one API have the same name, and so the same entries")
    files = {each.source.module: each.source.file for each in given}
    return [
        x
        if files[x.source.module] == x.source.file
        else replace(x, source=replace(x.source, module=""))
        for x in given
    ]


def _parsed(text: str) -> StandIn:
    api, is_split, function = text.partition("=")
    if not (is_split and api.strip()):
        example = "torch.softmax=kernels.py:softmax"
        raise BadInput(f"--impl takes API=FUNCTION, such as {example}, and not {text[:80]!r}")
    source = Source.of_function(function)
    return StandIn(replaceable_api(api), source)


def replaceable_api(typed: str) -> str:
    names = meant_by(typed)
    apis = {x.name: x for op in REGISTRY.ops.values() for x in op.apis}
    meant = [name for name in names if name in apis]
    if len(meant) != 1:
        of_ops = (x.name for name in names if name in REGISTRY.ops for x in REGISTRY.ops[name].apis)
        hint = " or ".join(list(dict.fromkeys([*meant, *of_ops]))[:4]) or "torch.softmax"
        raise BadInput(f"{typed.strip()!r} does not name one library's function, as {hint} does")
    if not StandIn(meant[0], Source("", "f")).ops():
        raise BadInput(f"no function can stand in for {meant[0]}, which is not called by its name")
    return meant[0]


def parse_option(text: str) -> tuple[str, Any]:
    """From `NAME=VALUE`. A word needs no quotes."""
    name, is_split, value = (part.strip() for part in text.partition("="))
    if not (is_split and name and value):
        raise BadInput(f"--option takes NAME=VALUE, such as dim=-1, and not {text[:60]!r}")
    with suppress(ValueError, SyntaxError):
        return name, ast.literal_eval(value.capitalize() if value in _CONSTANTS else value)
    return name, value


def narrowed(stand_ins: Sequence[StandIn], typed: Support, precision: str | None) -> list[StandIn]:
    """With what they support, in the words that it was typed in. Raises BadInput."""
    pairs = ((op, each.api_in(op)) for each in stand_ins for op in each.ops())
    known = {name: None for op, api in pairs if api for name in keywords_of(op, api)}
    if unknown := [name for name in typed.options if name not in known]:
        raise BadInput(f"no call has an option {unknown[0][:40]!r}. There are: {', '.join(known)}")
    if not (1 <= typed.order <= MAX_ORDER and all(typed.options.values())):
        raise BadInput(f"the order is from 1 to {MAX_ORDER}, and each option needs a value")
    stated = _precision_called(precision) if precision else ""
    options = {
        x: tuple(_dtype_or_other(x, y) for y in values) for x, values in typed.options.items()
    }
    support = replace(typed, dtypes=tuple(map(dtype_called, typed.dtypes)), options=options)
    return [replace(each, support=support, precision=stated) for each in stand_ins]


def _precision_called(typed: str) -> str:
    name = typed.strip().lower().replace("tensorfloat", "tf")
    with suppress(BadInput):
        name = dtype_called(typed)
    if name not in PRECISIONS:
        raise BadInput(f"the precision is one of {', '.join(PRECISIONS)}, and not {typed[:40]!r}")
    return name


def _dtype_or_other(option: str, value: Any) -> Any:
    return dtype_called(str(value)) if option == "dtype" and value is not None else value


def keywords_of(op: Op, api: Api) -> dict[str, list[str]]:
    """By each word that a user may know it by, our names for an option or an optional operand."""
    ours = [*op.options, *op.array_options]
    pairs = [(keyword, name) for name, keyword in api.options.items() if keyword and name in ours]
    for node in ast.walk(ast.parse(api.template or "")):
        if isinstance(node, ast.keyword) and node.arg:
            names = (x.id for x in ast.walk(node.value) if isinstance(x, ast.Name))
            pairs += [(node.arg, name) for name in names if name in (*ours, *OPERAND_NAMES[1:])]
    renamed = REGISTRY.libraries[api.library].keyword_aliases
    pairs += [(word, name) for name in ours for word in (renamed.get(name, name), name)]
    pairs.append((_OUT, _OUT))
    return {word: [*dict.fromkeys(y for x, y in pairs if x == word)] for word, _ in pairs}


def _has(op: Op, case: Case, name: str, values: tuple[Any, ...]) -> bool:
    if name not in op.options:  # an array, of which one can only say that it is not given
        is_given = case.target != "new" if name == _OUT else name in operand_names(case)
        return not is_given or values != (None,)
    value = case.options.get(name)
    if value is None:
        return None in values or op.defaults.get(name) in values
    rank = len(case.operands[0].shape) if case.operands else 0
    if name.startswith("ax") and isinstance(value, int) and rank:
        return value % rank in values or value % rank - rank in values
    return value in values


def _with(op: Op, case: Case, name: str, value: Any) -> Case:
    if name == _OUT:
        return replace(case, target="new")
    if name in op.options:
        others = {other: x for other, x in case.options.items() if other != name}
        is_left_out = value is None or (name in op.defaults and value == op.defaults[name])
        return replace(case, options=others if is_left_out else {**others, name: value})
    place = operand_names(case).index(name)
    # Later operands go by their place, so they go too.
    for gone in reversed(range(place, max(case.positional, place + 1))):
        case = case.without_operand(gone)
    return case
