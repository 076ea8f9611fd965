"""Why a call gave a NaN or inf, by experiment, and the fewest numbers on which it does."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from difffuzz.backends.packing import packed
from difffuzz.model.dtypes import Array, dtype_name
from difffuzz.model.vectors import is_float, reals, size_of, widened
from difffuzz.usercode.audit.analyse.clean.expression import Expression
from difffuzz.usercode.audit.analyse.clean.reasons import Evidence, reason, reason_without_evidence
from difffuzz.usercode.audit.records import CapturedArray, LiteralCall, RecordedOrigin

MAX_TRIALS = 400
MAX_WRITTEN = 256  # elements in a snippet


class Explanation(NamedTuple):
    api: str
    why: str
    inputs: Sequence[str] = ()  # as they were, in words
    snippet: str = ""
    shrunk: LiteralCall | None = None  # a forward call that the referee may have a word on


@dataclass(frozen=True)
class _Trial:
    expression: Expression
    arrays: Sequence[Array]
    variable: int | None = None  # the place of the array whose gradient it gives
    cotangent: float = 1

    def numbers(self, *, wide: bool = False) -> Array:
        """Of all of its results, or of that gradient."""
        expression, runtime, place = self.expression, self.expression.runtime, self.variable
        arrays = [widened(x) if wide else x for x in self.arrays]
        with expression.running(arrays, wide=wide) as loaded:
            if place is None:
                results = _floats_in(expression.evaluate(loaded), loaded)
                return np.concatenate([reals(runtime.unload(x)) for x in results])

            def of_variable(x: Any) -> dict[int, Any]:
                given = [*loaded[:place], x, *loaded[place + 1 :]]
                return {0: _floats_in(expression.evaluate(given), given)[0]}

            result, pull = runtime.pullback(of_variable, [loaded[place]])
            cotangent = np.full_like(runtime.unload(result[0]), self.cotangent)
            return reals(runtime.unload(pull([runtime.load(cotangent)])[0]))

    def evidence(self) -> Evidence | None:
        """None unless it gives a NaN or inf."""
        try:
            numbers = self.numbers()
        except Exception:
            return None
        if not (is_nonfinite := ~np.isfinite(numbers)).any():
            return None
        in_float64 = np.full(1, np.nan)
        with suppress(Exception):
            in_float64 = self.numbers(wide=True)[is_nonfinite]
        is_defined = (
            self.variable is None or np.isfinite(replace(self, variable=None).numbers()).all()
        )
        return Evidence(
            is_nan=bool(np.isnan(numbers).any()),
            in_float64=size_of(in_float64) if np.isfinite(in_float64).all() else None,
            has_finite_value=bool(is_defined),
            needs_a_large_gradient=self.cotangent > 1,
        )


def explained(origin: RecordedOrigin) -> Explanation:
    with np.errstate(all="ignore"):
        trials = list(_trials(origin))
        repeating = [(x, y) for x in trials if origin.kind != "given" and (y := x.evidence())]
        if not repeating:
            why = str(reason_without_evidence(origin, was_tried=any(map(_runs, trials))))
            return Explanation(origin.api, why, _described(trials[0]) if trials else ())
        # A step of a derivative has an infinite slope too, and no finite value to go with it.
        trial, evidence = max(repeating, key=lambda each: _is_a_slope(*each))
        small = _shrunk(trial, evidence, origin)
        evidence = replace(small.evidence() or evidence, is_at_a_pole=_is_at_a_pole(small))
        is_forward = origin.phase == "forward" and origin.kind == "computed"
        return Explanation(
            trial.expression.call.path,
            str(reason(origin, evidence)),
            _described(trial),
            _snippet(small),
            _literal(small) if is_forward else None,
        )


def _runs(trial: _Trial) -> bool:
    with suppress(Exception):
        return trial.numbers() is not None
    return False


def _is_a_slope(trial: _Trial, evidence: Evidence) -> bool:
    return trial.variable is not None and evidence.has_finite_value


def _trials(origin: RecordedOrigin) -> Iterator[_Trial]:
    expressions = []
    for call in origin.calls:
        with suppress(Exception):
            expressions.append(Expression(call))
    if origin.phase == "forward":
        yield from (_Trial(each, each.arrays) for each in expressions)
        return
    for cotangent in dict.fromkeys([int(not origin.is_nan), 1, origin.largest_gradient]):
        for each in expressions:
            marked = [i for i, x in enumerate(each.captured) if x.modes]
            floats = [i for i, x in enumerate(each.arrays) if is_float(x)]
            yield from (_Trial(each, each.arrays, x, cotangent) for x in marked or floats)
    if origin.api.startswith("jax."):  # the step of the backward pass itself
        yield from (_Trial(each, each.arrays) for each in expressions[-1:])


def _shrunk(trial: _Trial, evidence: Evidence, origin: RecordedOrigin) -> _Trial:
    """Axes are halved, for as long as the reason stays the same."""
    why, trials, is_smaller = reason(origin, evidence).kind, 0, True
    while is_smaller and trials < MAX_TRIALS:
        is_smaller = False
        for arrays in _halves(trial.arrays):
            trials += 1
            found = (smaller := replace(trial, arrays=arrays)).evidence()
            if is_smaller := bool(found and reason(origin, found).kind == why):
                trial = smaller
                break
    return trial


def _halves(arrays: Sequence[Array]) -> Iterator[list[Array]]:
    """Axes that may belong together are cut together: by their place from the end, or by length."""
    axes = [(i, axis, n) for i, x in enumerate(arrays) for axis, n in enumerate(x.shape) if n > 1]
    groups = {}
    for place, axis, length in axes:
        alike = [(i, other) for i, other, n in axes if n == length]
        from_end = axis - arrays[place].ndim
        for group in (
            [(i, other) for i, other in alike if other - arrays[i].ndim == from_end],
            [(i, other) for i, other in alike if other == axis],
            alike,
            [(place, axis)],
        ):
            groups[frozenset(group)] = length
    for cut, length in groups.items():
        for half in (slice(length // 2), slice(length // 2, None)):
            yield [
                np.array(x[tuple(half if (i, k) in cut else slice(None) for k in range(x.ndim))])
                for i, x in enumerate(arrays)
            ]


def _floats_in(result: Any, loaded: Sequence[Any]) -> list[Any]:
    items = (
        loaded[:1] if result is None else result if isinstance(result, tuple | list) else [result]
    )
    return [x for x in items if "float" in str(x.dtype) or "complex" in str(x.dtype)]


def _is_at_a_pole(trial: _Trial) -> bool:
    """An overflow that float64 shares takes a large number, and a division by zero does not."""
    numbers = [x for x in trial.expression.call.args if type(x) in (int, float)]
    sizes = np.abs(np.concatenate([numbers, *map(reals, trial.arrays)]))
    return bool(sizes.min(initial=1) == 0 or sizes.max(initial=0) < 100)


def _described(trial: _Trial) -> list[str]:
    lines = []
    for name, array in zip(trial.expression.names, trial.arrays, strict=True):
        numbers = reals(array)
        finite = numbers[np.isfinite(numbers)]
        facts = [f"from {finite.min():.4g} to {finite.max():.4g}"] if finite.size > 1 else []
        facts += [f"{numbers[0]:.4g}"] if numbers.size == 1 else []
        specials = {"0": numbers == 0, "-inf": numbers == -np.inf, "inf": numbers == np.inf}
        for word, places in (specials | {"NaN": np.isnan(numbers)}).items():
            facts += [f"{places.sum():,} at {word}"] if places.any() and numbers.size > 1 else []
        lines.append(f"{name}: {dtype_name(array.dtype)}{list(array.shape)}, {', '.join(facts)}")
    return lines


def _snippet(trial: _Trial) -> str:
    expression, dialect = trial.expression, trial.expression.dialect
    if sum(x.size for x in trial.arrays) > MAX_WRITTEN:
        return ""
    pairs = zip(expression.names, trial.arrays, strict=True)
    lines, shown = [f"{name} = {dialect.literal(x)}" for name, x in pairs], expression.text
    if trial.variable is not None:
        name = expression.names[trial.variable]
        with expression.running(trial.arrays) as loaded:
            shown += "[0]" * isinstance(expression.evaluate(loaded), tuple | list)
        if dialect.has_tape:
            lines.append(dialect.put_on_tape(name))
            # A leaf cannot be written to.
            shown = shown.replace(f"{name}.", f"{name}.clone().", shown.split("(")[0].endswith("_"))
        lines.append(f"{expression.context} result = {shown}".strip())
        cotangent = f"{dialect.namespace}.full_like(result, {trial.cotangent!r})"
        shown = expression.runtime.gradient_text(
            "result" if dialect.has_tape else shown, name, cotangent
        )
    context = expression.context if trial.variable is None else ""
    lines.append(f"{context} print({shown})".strip())
    is_wide = any(x.dtype.itemsize == 8 for x in trial.arrays)
    lines[:0] = [*expression.imports(lines), *(dialect.settings if is_wide else ())]
    numbers = trial.numbers()
    return "\n".join(lines) + f"  # {numbers[~np.isfinite(numbers)][0]}"


def _literal(trial: _Trial) -> LiteralCall:
    call = trial.expression.call
    pairs = zip(trial.expression.captured, trial.arrays, strict=True)
    small = {id(whole): CapturedArray(packed(part)) for whole, part in pairs}

    def shrunk(item: Any) -> Any:
        return tuple(map(shrunk, item)) if type(item) is tuple else small.get(id(item), item)

    kwargs = {name: shrunk(item) for name, item in call.kwargs.items()}
    return replace(call, args=shrunk(call.args), kwargs=kwargs)
