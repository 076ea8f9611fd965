"""From a real call to the cases of the catalogue that it may be.

A binding can be loose: it may ignore an argument, or guess an option. That raises no false
alarm, as a call is blamed only once its case, run on its own, has gone wrong in the same way.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np

from difffuzz.backends.dialects import dialect_of
from difffuzz.backends.packing import unpacked
from difffuzz.backends.templates import fill
from difffuzz.judge.dependencies import Dependencies
from difffuzz.model.case import OPERAND_NAMES, Case, operand_names
from difffuzz.model.derivative import Mode
from difffuzz.model.errors import InvalidCase, TooLarge
from difffuzz.model.options import Option
from difffuzz.model.outcome import Result
from difffuzz.model.views import OutputMode
from difffuzz.ops.api import ALL_OPERANDS, Api
from difffuzz.ops.op import MAX_LISTED, Op
from difffuzz.usercode.audit.analyse.equivalents import Arguments, equivalents
from difffuzz.usercode.audit.analyse.inversion import solved
from difffuzz.usercode.audit.analyse.operands import cropped, operand_candidates, option_candidates
from difffuzz.usercode.audit.analyse.patterns import Pattern, patterns
from difffuzz.usercode.audit.records import CapturedArray, RecordedCall, Results, Signature

MAX_SAMPLED = 2**16  # of an array, to see how many distinct numbers it has
MAX_CANDIDATES = 64  # of one call's options
GUESSES = (0, 1, 2, 3, 4, True)  # for an option that has no choices
CROPS = (2**18, 2**14, 2**12, 2**10, 2**8)  # elements of each operand, for a case that is too large
_NO_RULE = "the op has no rule for these shapes, dtypes or options"


class CannotJudge(Exception):
    """The message says why, for the report."""


@dataclass(frozen=True)
class Binding:
    """A recorded call as a case of one API."""

    pattern: Pattern
    case: Case
    result: Result | None  # None if the real one is not that of this case
    variables: Mapping[int, Sequence[Mode]]  # by place, the derivatives that are taken by it
    ignored: Sequence[str]  # arguments of the call that the case lacks
    is_guess: bool

    @property
    def op(self) -> Op:
        return self.pattern.op

    @cached_property
    def api(self) -> Api:
        """Only an elementwise or sparse op is known to promote. A norm's weights may be wider."""
        api, is_mixed = self.pattern.api, len({x.dtype for x in self.case.arrays}) > 1
        has_a_rule = not is_mixed or self.op.elementwise or self.op.is_sparse
        return api if has_a_rule else replace(api, promotes=False)

    def result_in(self, results: Results) -> Result | None:
        return _result(self.pattern, self.case, results)

    @property
    def looseness(self) -> tuple[int, bool]:
        return len(self.ignored), self.is_guess

    @property
    def is_strict(self) -> bool:
        return not (self.ignored or self.is_guess)


@dataclass
class _Match:
    operands: dict[int, Any] = field(default_factory=dict)
    options: dict[str, list[Option | None]] = field(default_factory=dict)  # None leaves one out
    defaults: set[str] = field(default_factory=set)  # options that were given their default
    array_options: dict[str, Any] = field(default_factory=dict)
    guesses: dict[str, list[Option | None]] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)
    target: OutputMode = "new"
    is_cropped: bool = False

    def is_same(self, other: "_Match") -> bool:
        """Several overloads often read a call in one way."""
        return self._key == other._key

    @property
    def _key(self) -> object:
        arrays = {name: id(x) for name, x in (*self.operands.items(), *self.array_options.items())}
        return arrays, self.options, self.guesses, self.ignored


def bindings(call: RecordedCall, results: Results, max_terms: int) -> list[Binding]:
    """The bindings that ignore and guess the least. Raises CannotJudge if there is none.

    A case is cropped until an element of its result reads `max_terms` distinct inputs at most.
    """
    found: dict[object, Binding] = {}
    problems = []
    tried: list[tuple[Pattern, _Match]] = []
    for form, given in enumerate(equivalents(call, results)):
        arrays = sum(
            isinstance(x, CapturedArray | tuple | int | float)
            for x in (*given.args, *given.kwargs.values())
        )
        candidates = patterns(given.path, min(arrays, len(OPERAND_NAMES)))
        for pattern, signature in product(candidates, [*call.signatures, Signature((), {})]):
            match = _matched(pattern, signature, given)
            if not match or any(x is pattern and y.is_same(match) for x, y in tried):
                continue
            tried.append((pattern, match))
            try:
                is_whole = not (call.is_cropped or match.is_cropped)
                for each in _bound(pattern, match, results if is_whole else {}, max_terms):
                    case = each.case
                    key = form, each.op, pattern.api, len(case.operands), repr(case.options)
                    if key not in found or each.looseness < found[key].looseness:
                        found[key] = each
            except InvalidCase as problem:
                problems.append(str(problem))
    if not found:
        raise CannotJudge(problems[0] if problems else _NO_RULE)
    strictest = min(each.looseness for each in found.values())
    return [each for each in found.values() if each.looseness == strictest]


def _matched(pattern: Pattern, signature: Signature, call: Arguments) -> _Match | None:
    op, match, kwargs = pattern.op, _Match(), dict(call.kwargs)
    args, nodes = list(call.args), list(pattern.call.args)
    if nodes and isinstance(nodes[-1], ast.Starred):
        nodes[-1], args[len(nodes) - 1 :] = nodes[-1].value, [tuple(args[len(nodes) - 1 :])]
    elif 0 <= (last := len(signature.positional or nodes) - 1) < min(len(args) - 1, 2):
        is_a_shape = all(type(x) is int for x in args[last:])  # torch takes it as several numbers
        args[last:] = [tuple(args[last:])] if is_a_shape else args[last:]
    given = _by_name(signature, args) | kwargs
    wanted = _by_name(signature, nodes) | {str(x.arg): x.value for x in pattern.call.keywords}
    if isinstance(out := given.pop("out", None), CapturedArray):
        match.target = "out" if out.view == "contiguous" else "strided-out"

    for name, node in wanted.items():
        value = given.pop(name, signature.defaults.get(name))
        word = node.id if isinstance(node, ast.Name) else ""
        if word in op.options:
            _take_option(op, match, word, name, value)
        elif word in op.array_options:
            match.array_options |= {} if value is None else {word: value}
        elif word == ALL_OPERANDS:
            if not isinstance(value, tuple):
                return None
            match.operands = dict(enumerate(value[: len(OPERAND_NAMES)]))
            match.is_cropped = len(value) > len(OPERAND_NAMES)
        elif len(word) == 1 and word in OPERAND_NAMES:
            match.operands |= {} if value is None else {OPERAND_NAMES.index(word): value}
        elif isinstance(node, ast.Constant) and node.value != value:
            match.ignored.append(name)
        elif not word:
            for option, part in solved(node, value, op.options).items():
                _take_option(op, match, option, name, part)
    match.ignored += [name for name, x in given.items() if x != signature.defaults.get(name)]
    if sorted(match.operands) != list(range(len(match.operands))):
        return None

    # Those that stand in an expression, or that the op cannot do without.
    mentioned = {x.id for x in ast.walk(pattern.call) if isinstance(x, ast.Name)}
    others = [x for each in match.options.values() for x in each if isinstance(x, tuple)]
    for name in op.options.keys() - match.options.keys() - match.defaults:
        is_required, is_known = name not in op.defaults, name in mentioned & _words(wanted)
        if is_required or (name in mentioned and not is_known):
            guesses = op.choices.get(name) or (*others, *GUESSES)
            valid = [x for x in guesses if op.can_have(name, x)]
            match.guesses[name] = [*([] if is_required else [None]), *valid]
    return match


def _words(wanted: Mapping[str, ast.expr]) -> set[str]:
    return {node.id for node in wanted.values() if isinstance(node, ast.Name)}


def _by_name(signature: Signature, arguments: Sequence[Any]) -> dict[str, Any]:
    names = (
        *signature.positional,
        *(f"argument {i}" for i in range(len(signature.positional), 64)),
    )
    return dict(zip(names, arguments, strict=False))


def _take_option(op: Op, match: _Match, option: str, keyword: str, value: Any) -> None:
    is_empty = value == () and option != "axis"  # to torch, no axes are all of them
    candidates = [()] if is_empty else option_candidates(value)
    if option in op.defaults and op.defaults[option] in (value, *candidates[:1]):
        match.defaults.add(option)
        return
    valid = [x for x in candidates if op.can_have(option, x)]
    if valid:
        match.options[option] = list(valid)
    elif candidates or value == ():
        match.ignored.append(keyword)


def _bound(pattern: Pattern, match: _Match, results: Results, max_terms: int) -> Iterator[Binding]:
    """One for each guess. Raises InvalidCase if there is none."""
    op, api = pattern.op, pattern.api
    arguments = [match.operands[place] for place in sorted(match.operands)]
    arguments += match.array_options.values()
    candidates = list(operand_candidates(op, arguments))
    variables = {i: x.modes for i, x in enumerate(arguments) if getattr(x, "modes", ())}
    problem, is_any_bound = None, False
    for guess in islice(_combinations(match.guesses), MAX_CANDIDATES):
        for operands, options in islice(
            product(candidates, _combinations(match.options)), MAX_CANDIDATES
        ):
            whole = Case(
                op.name, operands, options | guess, array_options=tuple(match.array_options)
            )
            try:
                case = _fitted(op, api, whole, match.target, max_terms)
            except InvalidCase as error:
                problem = problem or error
                continue
            is_whole = case.operands is operands
            result = _result(pattern, case, results) if is_whole else None
            yield Binding(pattern, case, result, variables, match.ignored, bool(match.guesses))
            is_any_bound = True
            break
    if problem and not is_any_bound:
        raise problem


def _combinations(options: Mapping[str, Sequence[Option | None]]) -> Iterator[dict[str, Option]]:
    for values in product(*options.values()):
        yield {name: x for name, x in zip(options, values, strict=True) if x is not None}


def _fitted(op: Op, api: Api, whole: Case, target: OutputMode, max_terms: int) -> Case:
    """The case, cropped until the op can judge it. Raises InvalidCase."""
    for max_elements in (None, *CROPS):
        case = cropped(whole, max_elements) if max_elements else whole
        try:
            if _terms(op, case) <= max_terms:
                break
        except TooLarge:
            continue
        except InvalidCase:
            raise InvalidCase(_NO_RULE) from None
    else:
        raise InvalidCase("it is too large")
    if not (api.spells(case) and dialect_of(api.library).expresses(case)):
        raise InvalidCase(_NO_RULE)
    try:
        fill(api.template or "", dialect_of(api.library), case, operand_names(case))
    except (
        TypeError,
        ValueError,
        LookupError,
        ArithmeticError,
    ):  # as for an int where a tuple goes
        raise InvalidCase(_NO_RULE) from None
    with_target = replace(case, target=target)
    return with_target if op.is_valid(with_target) and api.spells(with_target) else case


def _terms(op: Op, case: Case) -> int:
    """That one element reads. Raises InvalidCase."""
    terms = Dependencies(op, case).inputs_per_element
    if op.is_sparse or not op.has_exact():
        return 0
    if op.is_order_free and terms > MAX_LISTED:
        return sum(np.unique(x.values.ravel()[:MAX_SAMPLED]).size for x in case.arrays)
    return terms


def _result(pattern: Pattern, case: Case, results: Results) -> Result | None:
    match pattern.item:
        case ast.Constant(int() | str() as key):
            captured = results.get(key)
        case ast.Name(name) if isinstance(part := case.options.get(name, 0), int):
            captured = results.get(part)
        case item:
            captured = None if item else results.get(None)
    return unpacked(captured.exported) if captured and pattern.is_direct else None
