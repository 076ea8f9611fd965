"""Call forms: operands that are not contiguous or share memory, `out=`, and contexts."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations

from hypothesis import strategies as st

from difffuzz.generate.values import MAX_DISTINCT, VAST
from difffuzz.model.case import Alias, Case, Dense, Operand, Scalar
from difffuzz.model.dtypes import Shape, kind
from difffuzz.model.views import CONTEXTS, EXPANDED_AXES, OVERWRITTEN, VIEWS, View, fits

_IS_VIEWED = st.sampled_from([False, False, False, True])
_IS_ALIASED = st.sampled_from([False] * 7 + [True])
_OVERLAPS_IF_IT_CAN = st.sampled_from([False] * 4 + [True])
# Most calls are plain. Any other has a target or a context, and never both.
_FORMS = st.sampled_from(
    ["new"] * 26 + ["out", "strided-out", "in-place", "out-is-operand"] * 2 + list(CONTEXTS[1:])
)
_VIEWS = [view for view in VIEWS if view not in ("narrowed", "swapped")]  # those are for kernels
_KINDS = ("bool", "integer", "float", "complex")  # each holds those before it


def draw_form(draw: st.DrawFn, case: Case, *, may_alias: bool) -> Case:
    """It may not be one that the op can take."""
    aliases = list(_possible_aliases(case)) if may_alias else []
    is_aliased = bool(aliases) and draw(_IS_ALIASED)
    if is_aliased:
        # They stay contiguous: torch forbids some overlaps, and can only tell when they are.
        case = replace(case, aliases=(draw(st.sampled_from(aliases)),))
    elif draw(_IS_VIEWED):
        case = replace(case, operands=tuple(_viewed(draw, x) for x in case.operands))

    form = draw(_FORMS)
    if form in CONTEXTS:
        return replace(case, context=form) if case.elements < VAST else case
    if form == "out-is-operand":
        places = [x for x, place in OVERWRITTEN.items() if place < max(case.positional, 1)]
        form = draw(st.sampled_from(places[1:]))
    return replace(case, target=form)  # type: ignore[arg-type]


def draw_overlap(draw: st.DrawFn, case: Case, is_valid: Callable[[Case], bool]) -> Case | None:
    """Now and then, the call with a later operand as its `out`.

    Where shapes differ, as in a product, few operands fit. Each that does is worth more tries.
    """
    is_tried = case.positional > 1 and draw(_OVERLAPS_IF_IT_CAN)
    calls = (replace(case, target=x) for x, place in OVERWRITTEN.items() if is_tried and place)
    fitting = list(filter(is_valid, calls))
    return draw(st.sampled_from(fitting)) if fitting else None


def can_be_overwritten(case: Case, shape: Shape) -> bool:
    """Whether the result fits the operand that its target names, with no promotion."""
    place = OVERWRITTEN[case.target]
    written = case.operands[place] if place < case.positional else None
    if type(written) is not Dense or written.shape != shape or written.view in EXPANDED_AXES:
        return False
    numbers = (x for x in case.operands if isinstance(x, Scalar))
    return (
        "dtype" not in case.options
        and all(x.dtype == written.dtype for x in case.arrays)
        and all(_KINDS.index(kind(x.dtype)) <= _KINDS.index(kind(written.dtype)) for x in numbers)
    )


def _possible_aliases(case: Case) -> Iterator[Alias]:
    arrays = [(place, x) for place, x in enumerate(case.operands) if type(x) is Dense]
    for (base, left), (place, right) in combinations(arrays, 2):
        if left.dtype == right.dtype and 0 < left.size <= MAX_DISTINCT:
            if left.shape == right.shape:
                yield Alias(place, base)
            if len(left.shape) > 1 and left.values.mT.shape == right.shape:
                yield Alias(place, base, "transposed")


def _viewed(draw: st.DrawFn, operand: Operand) -> Operand:
    if not isinstance(operand, Dense) or isinstance(operand, Scalar):
        return operand
    return replace(operand, view=draw_view(draw, operand))


def draw_view(draw: st.DrawFn, array: Dense) -> View:
    # Once expanded, a long array would no longer repeat itself, and could not be saved.
    is_long = array.size > MAX_DISTINCT
    views = [x for x in _VIEWS if fits(x, array.shape) and not (is_long and x in EXPANDED_AXES)]
    return draw(st.sampled_from(views))
