"""A fault in one line, fit to be the title of a bug report."""

import re
from collections.abc import Mapping, Sequence
from math import prod

from difffuzz.backends.dialect import UNWRITTEN
from difffuzz.backends.dialects import dialects
from difffuzz.backends.literals import nested_text
from difffuzz.judge import traits
from difffuzz.model.case import OPERAND_NAMES, Case, Operand
from difffuzz.model.options import Option
from difffuzz.model.verdict import GARBAGE, LIBRARY_TOO, ONLY_ON, USER, Mismatch
from difffuzz.ops.api import Api, Form
from difffuzz.registry import REGISTRY

# Inputs that take more to write down are described by their traits.
MAX_QUOTED_ELEMENTS = 8
MAX_CHARACTERS = 72
_SEEN_IN_INPUTS = {*traits.OF_VALUES, *traits.KINDS, "high-rank"}
_UNWRITTEN = re.compile(rf"{UNWRITTEN}(\.0(\+0\.0j)?)?")


def summary(
    mismatch: Mismatch, case: Case, layouts: Sequence[str] = (), ranks: Sequence[str] = ()
) -> str:
    """`layouts` say in which of them it shows, and `ranks` what it needs of the operands' axes."""
    api, library = (
        REGISTRY.ops[case.op].api(mismatch.key.api),
        REGISTRY.libraries[mismatch.key.host],
    )
    is_described = bool(conditions(mismatch, case) or ranks)
    inputs = _inputs(api, case, is_described)
    name = api.function or library.shown_as(api.name, case)
    subject = f"{name}'s {derivative_name(case)}" if case.derivatives else name
    said = {trait.partition("=")[0] for trait in mismatch.key.traits}
    unsaid = {x: y for x, y in case.options.items() if f"{traits.OPTION}{x}" not in said}
    subject += inputs or _in_brackets(_keywords(api, unsaid))
    subject += f", in {case.mode} mode," if case.derivatives else ""
    if mismatch.key.check == "crash" and (others := sorted(api.paths - {api.path})):
        subject = subject.removesuffix(",")
        subject += f", or the {others[0].rpartition('.')[2]} that goes with it,"
    # The plainest layout goes without saying.
    is_plain = all(array.layout == "coo" for array in case.sparse_operands)
    is_widened = mismatch.key.check == "dtype" and mismatch.got.endswith(("t64", "128"))
    needs = [
        *(() if is_plain else layouts),
        *conditions(mismatch, case, beside_inputs=bool(inputs)),
        *(() if inputs else ranks),
        *([library.wide_mode] if is_widened and library.wide_mode else []),
    ]
    when = f" when {listing(needs, 'and')}" if needs else ""
    shared = f", as {api.path} does" if LIBRARY_TOO in mismatch.key.traits else ""
    return f"{subject} {_symptom(mismatch, case)}{when}{shared}"


def derivative_name(case: Case) -> str:
    name = ("gradient", "second derivative", "third derivative")[case.order - 1]
    by = listing(list(dict.fromkeys(case.wrt)), "and")
    return name if len(case.operands) == 1 else f"{name} by {by}"


def listing(items: Sequence[str], conjunction: str) -> str:
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if items[1:] else items[0]


def conditions(mismatch: Mismatch, case: Case, *, beside_inputs: bool = False) -> list[str]:
    """What the traits that shrinking could not remove say, layouts aside."""
    largest = max((operand.size for operand in case.operands), default=0)
    long = f"an operand has as many as {largest} elements"
    if mismatch.key.library == USER and case.longest_side >= traits.LONG:
        long = f"an axis is as long as {case.longest_side}"
    phrases = {
        **{ONLY_ON + each.variant: each.condition for each in dialects().values()},
        **traits.OF_STRUCTURE,
        **traits.OF_VALUES,
        "zero": traits.OF_VALUES["zero"] + (" (a stored one)" if case.sparse_operands else ""),
        "long": long,
        **{name: f"a dtype is {name}" for name in traits.KINDS},
        "strided": f"an operand is {listing(case.views or ['strided'], 'and')}",
        **{
            f"{traits.OPTION}{name}": f"{name} is given"
            for name in [*case.options, *case.array_options]
        },
        **{
            f"{traits.OPTION}{name}{'' if isinstance(x, bool) else f'={x}'}": f"{name} is {x}"
            for name, x in case.options.items()
        },
    }
    held = set(mismatch.key.traits)
    held -= {trait.partition("=")[0] for trait in held if "=" in trait}
    if beside_inputs:
        held = {x for x in held if not (x in _SEEN_IN_INPUTS or x.startswith(traits.OPTION))}
    if held & {"strided-out", "out-is-input"}:
        held.discard("out")
    if held & {"duplicates", "unsorted"}:
        held.discard("uncoalesced")
    if "huge" in held:
        held.discard("large")
    if "tiny" in held:
        held.discard("small")
    if "empty" in held:
        held.discard("nothing-stored")
    weighted = {
        "cotangent" if each.mode == "reverse" else "tangent": None
        for each in case.derivatives
        if each.direction != (1,)
    }
    return [
        *(phrase for trait, phrase in phrases.items() if trait in held),
        *(f"the {name} is not all ones" for name in weighted),
    ]


def _symptom(mismatch: Mismatch, case: Case) -> str:
    key, got = mismatch.key, GARBAGE if mismatch.key.is_garbage else mismatch.got
    match key.check, key.symptom:
        case "value", _ if case.target.endswith("out") and _UNWRITTEN.fullmatch(got):
            return "leaves an element of the result unwritten"
        case "value", _ if invariant := case.options.get("invariant"):
            return f"fails the check of its {invariant!r}, " + _wrong_number(
                mismatch, f"which gives {got}"
            )
        case "value" | "gradient", _:
            return _wrong_number(mismatch, f"{'is' if case.derivatives else 'gives'} {got}")
        case "shape" | "dtype", _:
            return f"returns {key.check} {mismatch.got} instead of {mismatch.want}"
        case "structure", symptom:
            return f"returns a malformed {mismatch.result_layout} array ({symptom})"
        case "mutation", _:
            return "changes its input"
        case _, "died":
            return f"kills the process ({mismatch.got})"
        case _, "hang":
            return f"gives {mismatch.got}"  # it may only be slow
        case _, "compiler error":
            return "makes the compiler fail"
        case _:
            return "fails an internal assertion"


def _wrong_number(mismatch: Mismatch, got: str) -> str:
    """It claims no more than its oracle can show."""
    if mismatch.oracle == "exact":
        return f"{got} where {mismatch.want} is right"
    if mismatch.is_proven:
        return f"{got} where {mismatch.oracle_name} gives {mismatch.want}"
    return f"differs from {mismatch.oracle_name} (it {got}, and that gives {mismatch.want})"


def _inputs(api: Api, case: Case, is_described: bool) -> str:
    """Such as " of 1.0 and 2.0 (float32, axis=0)". Empty unless they are few.

    Sparse ones are quoted only if no condition describes them, as their storage would not show.
    """
    is_few = all(0 < prod(x.shape) <= MAX_QUOTED_ELEMENTS for x in case.operands)
    if (case.sparse_operands and is_described) or not is_few:
        return ""
    _, by_keyword = case.as_arguments(case.operands)
    keywords = {**case.options, **{name: nested_text(x.values) for name, x in by_keyword.items()}}
    operands, is_elementwise = _as_passed(api, case), bool(REGISTRY.ops[case.op].elementwise)
    numbers = [
        "sparse " * (x in case.sparse_operands)
        + nested_text(x.values.reshape(()) if is_elementwise and x.shape == (1,) else x.to_dense())
        for x in operands
    ]
    dtypes = list(dict.fromkeys(x.dtype for x in operands if x in case.arrays))
    text = f" {'at' if case.derivatives else 'of'} {listing(numbers, 'and')}" if numbers else ""
    text += _in_brackets([*dtypes, *_keywords(api, keywords)])
    return text if len(text) <= MAX_CHARACTERS else ""


def _as_passed(api: Api, case: Case) -> list[Operand]:
    if api.form is Form.REVERSED:
        return list(case.operands[::-1])
    by_name = dict(zip(OPERAND_NAMES, case.operands[: case.positional], strict=False))
    names = dict.fromkeys([*api.passed, *by_name])
    return [by_name[name] for name in names if name in by_name]


def _keywords(api: Api, options: Mapping[str, Option]) -> list[str]:
    """Some options only say what to make of the result."""
    as_they_are = set(api.passed) - api.converted if api.template else options
    passed = {name: x for name, x in options.items() if name in as_they_are}
    item = [] if api.item is None else [f"result [{api.item}]"]
    return [*(f"{name}={x}" for name, x in {**passed, **api.fixed}.items()), *item]


def _in_brackets(items: Sequence[str]) -> str:
    return f" ({', '.join(items)})" if items else ""
