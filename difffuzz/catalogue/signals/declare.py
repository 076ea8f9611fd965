"""Declaring an op from its definition in NumPy, which also says which cases are valid."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from inspect import Parameter, Signature
from typing import Any

import numpy as np

from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import Array, Shape
from difffuzz.model.options import Option
from difffuzz.ops.api import Api, spelled, when
from difffuzz.ops.gathers import need, reading_everything
from difffuzz.ops.op import Op, ResultDtype, Spelling
from difffuzz.ops.options import SEES_VALUES, passive, signature
from difffuzz.oracles.reference import Reference

DOUBLES = ("float64", "complex128")
MAX_COUNT = 2**10  # of a whole option, which bounds the work of a definition
MAX_SAMPLES = 2**12
_PART = Parameter("part", Parameter.KEYWORD_ONLY)


def defined(
    name: str,
    definition: Callable[..., Any],
    draw: Callable[[Drawing], Drawn],
    *spellings: Spelling,
    parts: Sequence[int] = (),
    handed_on: Sequence[str] = (),
    is_traced: bool = False,
    **details: Any,
) -> Op:
    """A case is valid if the definition gives finite numbers for it, and raises nothing.

    Of several results, the option `part` picks one of `parts`. `handed_on` names the options that
    the definition takes as `**keywords`. JAX traces a call, so the definition of an op that
    `is_traced` may refuse a case only for its shapes and options.
    """

    def result(*operands: Array, part: int | None = None, **options: Any) -> Array:
        whole = (y for x in options.values() if isinstance(x, int | tuple) for y in np.ravel(x))
        need(all(abs(int(x)) <= MAX_COUNT for x in whole), "an option is too large")
        arrays = {key: x for key, x in options.items() if isinstance(x, np.ndarray)}
        sizes = [x.size for x in (*operands, *arrays.values())]
        need(all(0 < x <= MAX_SAMPLES for x in sizes), "an operand is empty or too long")
        options |= {key: _widened(x) for key, x in arrays.items()}
        with np.errstate(all="ignore"):
            found = definition(*map(_widened, operands), **options)
        return np.asarray(found if part is None else found[part])

    def reference(*operands: Array, **options: Any) -> Array | None:
        found = result(*operands, **options)
        return found if np.isfinite(found).all() else None

    def shape_for_values(*places: Array, values: list[Array], **options: Any) -> Shape:
        need(all(np.isfinite(x).all() for x in values), "it takes finite numbers")
        flat = np.concatenate([_widened(x).ravel() for x in values])
        options |= {key: _at(flat, x) for key, x in options.items() if isinstance(x, np.ndarray)}
        found = result(*values[: len(places)], **options)
        need(np.isfinite(found).all(), "it has no finite result")
        return found.shape

    @lru_cache(16)
    def shape_for_shapes(*shapes: Shape, **options: Any) -> Shape:
        return result(*map(np.ones, shapes), **options).shape

    def traced_shape(*places: Array, **options: Any) -> Shape:
        return shape_for_shapes(*(x.shape for x in places), **options)

    own = [x for x in signature(definition).parameters.values() if x.kind is not x.VAR_KEYWORD]
    own += [*map(passive, handed_on), *([_PART] if parts else [])]
    shape_of = traced_shape if is_traced else shape_for_values
    _sign(reference, own)
    _sign(shape_of, own if is_traced else [*own, passive(SEES_VALUES)])
    choices = details.pop("choices", {}) | ({"part": parts} if parts else {})
    return Op(
        name,
        "signal",
        drawing(draw),
        reading_everything(shape_of),
        spellings=spellings,
        oracles=[Reference(reference)],
        choices=choices,
        differentiable=is_traced,
        is_structured=True,
        **{"dtypes": ("float64",), "result_dtype": ResultDtype.UNRULED, **details},
    )


def _sign(function: Any, parameters: Sequence[Parameter]) -> None:
    """The engine reads an op's options from the signatures of its gather and its reference."""
    function.__signature__ = Signature(parameters)


def _widened(x: Array) -> Array:
    return x.astype(complex if np.iscomplexobj(x) else float)


def _at(flat: Array, places: Array) -> Array:
    found = np.asarray(flat[places])
    return found if np.iscomplex(found).any() else found.real


def passing(names: str) -> str:
    """The keywords for options that the library calls by the same names."""
    return ", ".join(f"{name}={name}" for name in names.split())


def or_none(name: str, default: str) -> str:
    """The keyword for a word, where "none" stands for None and the default goes unsaid."""
    return f"{name}=omitted if {name} == {default!r} else None if {name} == 'none' else {name}"


def in_single(template: str, dtype: str = "float32") -> str:
    """Only its leading digits are judged.

    That suits a function that cuts a series short or iterates, and one that goes through the
    coefficients or roots of a polynomial. Neither promises the last digits of float64.
    """
    *before, value = template.split("; ")
    return "; ".join([*before, f"ns.asarray({value}, {dtype!r})"])


def where(template: str, **words: Option) -> list[Api]:
    """The API for the cases with these options, which its name implies."""
    return spelled(template, implies=" ".join(words), takes=when(**words))
