"""A case from the words that a person typed."""

import ast
import re
from collections.abc import Sequence

import numpy as np

from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtype_names import dtype_called
from difffuzz.model.dtypes import Array, cast, component, integer_range, kind
from difffuzz.model.errors import BadInput, InvalidCase
from difffuzz.model.options import Option
from difffuzz.ops.op import Op
from difffuzz.ops.options import keywords, signature
from difffuzz.ops.selection import meant_by, select
from difffuzz.registry import REGISTRY

MAX_TYPED_VALUES = 16
_TRUTH_VALUES = {"true": True, "false": False, "1": True, "0": False}


def parse_case(
    name: str, texts: Sequence[str], dtype: str | None, options: Sequence[str]
) -> CaseJudge:
    """Of the ops that the name fits, the first in which it takes these arguments.

    `jax.lax.div` is one op on floats, and another on integers.
    """
    judges, problems = [], []
    for op in dense_ops(name):
        try:
            judges.append(_parse_arguments(op, texts, dtype, options))
        except BadInput as problem:
            problems.append(problem)
    if not judges:
        raise problems[0]
    meant = meant_by(name)
    return max(judges, key=lambda x: any(a.name in meant and a.takes(x.case) for a in x.op.apis))


def dense_ops(name: str) -> list[Op]:
    """A library's name may fit several ops. It then means a call with no keyword added."""
    meant = meant_by(name)
    ops = [REGISTRY.ops[x] for x in meant if x in REGISTRY.ops] or select(meant)
    dense = [op for op in ops if not op.is_sparse]
    if not dense:
        raise BadInput(f"explain takes dense ops, and {name!r} is a sparse one")
    named = [(op, api) for op in dense for api in op.apis if api.name in meant]
    plain = list(dict.fromkeys(op for op, api in named if not (api.fixed or api.is_secondary)))
    is_ambiguous = len(plain) > 1 and len(meant) > 1  # it ends the paths of several functions
    if (len(dense) > 1 and not plain) or is_ambiguous:
        names = ", ".join(op.name for op in dense[:4]) + (", ..." if dense[4:] else "")
        raise BadInput(f"{name!r} fits {len(dense)} ops: {names}")
    return plain or dense


def _parse_arguments(
    op: Op, texts: Sequence[str], dtype: str | None, options: Sequence[str]
) -> CaseJudge:
    dtype = _default_dtype(op, texts) if dtype is None else dtype_called(dtype)
    if dtype not in op.dtypes:
        raise BadInput(f"{op.name} takes {', '.join(op.dtypes)}")
    chosen = dict(map(_option, options))
    if op.elementwise:
        arguments = op.elementwise.operands
        if len(texts) != len(arguments):
            wanted = f"{len(arguments)} values" if arguments[1:] else "one value"
            raise BadInput(f"{op.name} takes {wanted}, not {len(texts)}")
        choices = [each.dtypes(dtype) if each.dtypes else [dtype] for each in arguments]
        operands = [Dense(_first_fit(*each)) for each in zip(texts, choices, strict=True)]
    else:
        if not _takes_one_operand(op):
            raise BadInput(f"explain takes elementwise ops and ops of one array, not {op.name}")
        if len(texts) > MAX_TYPED_VALUES:
            raise BadInput(f"explain takes {MAX_TYPED_VALUES} values at most, not {len(texts):,}")
        operands = [Dense(np.concatenate([_value(text, dtype) for text in texts]))]
        chosen = {"axis": 0, **chosen} if "axis" in op.options else chosen
    if missing := op.options.keys() - op.defaults.keys() - chosen.keys():
        raise BadInput(f"{op.name} needs --option {min(missing)}=N")
    try:
        return CaseJudge(op, Case(op.name, tuple(operands), chosen))
    except InvalidCase as problem:
        raise BadInput(str(problem)) from None


def _takes_one_operand(op: Op) -> bool:
    try:
        signature(op.gather).bind(None, **dict.fromkeys(keywords(op.gather)))
    except TypeError:
        return False
    return True


def _default_dtype(op: Op, texts: Sequence[str]) -> str:
    if any(text.endswith(("j", "j)")) for text in texts):
        return "complex128"
    return "float64" if "float64" in op.dtypes else op.dtypes[0]


def _first_fit(text: str, dtypes: Sequence[str]) -> Array:
    try:
        return _value(text, dtypes[0])
    except BadInput:
        if not dtypes[1:]:
            raise
        return _first_fit(text, dtypes[1:])


def _value(text: str, dtype: str) -> Array:
    """An array of one element."""
    try:
        match kind(dtype):
            case "bool":
                return np.array([_TRUTH_VALUES[text.lower()]])
            case "integer":
                low, high = integer_range(dtype)
                if low <= int(text) <= high:
                    return np.array([int(text)], dtype)
            case "float":
                is_hex = re.match(r"[+-]?0x", text, re.IGNORECASE)
                return _unless_lost(float.fromhex(text) if is_hex else float(text), text, dtype)
            case "complex":
                return _unless_lost(complex(text), text, dtype)
    except (KeyError, ValueError, OverflowError):
        pass
    raise BadInput(f"{text[:40]!r} is not a {dtype} value")


def _unless_lost(number: complex, text: str, dtype: str) -> Array:
    values = cast([number], dtype)
    if np.isinf(values.view(values.real.dtype)).sum() > text.lower().count("inf"):
        raise ValueError(f"too large for {component(dtype)}")
    return values


def _option(text: str) -> tuple[str, Option]:
    name, _, written = text.partition("=")
    if name == "dtype":
        return name, dtype_called(written)
    try:
        value = ast.literal_eval(written[:40].capitalize())
    except (ValueError, SyntaxError):
        value = written or None
    if not isinstance(value, int | float | str):
        raise BadInput(f"--option takes NAME=NUMBER, NAME=WORD or NAME=true, not {text[:60]!r}")
    return name, value
