"""The masks of attention. Each is an operand, and the option `masking` says how it is passed."""

from math import inf

import numpy as np

from difffuzz.catalogue.layers.declare import ordinary
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import Array, Shape, cast
from difffuzz.ops.gathers import need

# A positive number hides a key, by True or by -inf. Or else the numbers are added to the scores.
MASKING = {"masking": ("bool", "infinite", "added")}


def passed(name: str) -> str:
    """For a template: the mask as torch gets it."""
    infinite = f"torch.zeros_like({name}).masked_fill({name} > 0, -torch.inf)"
    return (
        f'(omitted if {name} is None else {name} if masking == "added" '
        f'else {infinite} if masking == "infinite" else {name} > 0)'
    )


def added_to_scores(masking: str, heads: int, mask: Array | None, padding: Array | None) -> Array:
    """Of both masks together. It broadcasts to (batch, heads, queries, keys)."""
    total = np.zeros((1, 1, 1, 1))
    if mask is not None:
        by_head = mask if mask.ndim == 2 else mask.reshape(-1, heads, *mask.shape[1:])
        total = total + _additive(by_head, masking)
    if padding is not None:
        total = total + _additive(padding[..., None, None, :], masking)
    return total


def _additive(mask: Array, masking: str) -> Array:
    return mask if masking == "added" else np.where(mask > 0, -inf, 0)


def check_masks(
    mask: Array | None, padding: Array | None, batch: Shape, heads: int, queries: int, keys: int
) -> None:
    shapes = ((queries, keys), (heads * (batch or (1,))[0], queries, keys))
    need(mask is None or mask.shape in shapes, "the mask has the wrong shape")
    need(padding is None or padding.shape == (*batch, keys), "the padding has the wrong shape")


def causal(queries: int, keys: int) -> Array:
    return np.triu(np.ones((queries, keys), bool), 1)


def hidden_by(case: Case, name: str) -> Array | None:
    """Where the mask of this name is positive. None if the case lacks it."""
    mask = case.as_arguments(case.operands)[1].get(name)
    return None if mask is None else np.asarray(cast(mask.values, "float64") > 0)


def is_true_hint(case: Case, hint: str, name: str) -> bool:
    """torch promises nothing if a mask is said to be causal and is not."""
    if not case.options.get(hint):
        return True
    if (hidden := hidden_by(case, name)) is None or case.options.get("masking") == "added":
        return False
    return bool((hidden == causal(*hidden.shape[-2:])).all())


def are_constant_unless_added(case: Case) -> bool:
    """A mask that only hides keys has no derivative."""
    is_varied = any(name.endswith(("mask", "padding")) for name in case.wrt)
    return not is_varied or case.options.get("masking") == "added"


def draw_masks(
    d: Drawing, names: tuple[str, str, str], batch: Shape, heads: int, queries: int, keys: int
) -> dict[str, Dense | bool]:
    """`names` are those of the mask, the padding and the hint. The first key is never hidden."""
    mask, padding, hint = names
    drawn: dict[str, Dense | bool] = {}
    match d.pick("", "", "", "any", "by head", "causal"):
        case "causal":
            drawn = {mask: _hiding(d, causal(queries, keys))} | ({hint: True} if d.flip() else {})
        case "any" | "by head" as how:
            shape = (heads * (batch or (1,))[0], queries, keys)[how == "any" :]
            drawn[mask] = _hiding(d, (d.rng().random(shape) < 0.4) & (np.arange(keys) > 0))
    match d.pick("", "", "", "at the end", "at the end", "anywhere"):
        case "at the end":
            drawn[padding] = _hiding(
                d, np.arange(keys) >= d.rng().integers(1, keys + 1, (*batch, 1))
            )
        case "anywhere":
            hidden = d.rng().random((*batch, keys)) < 0.4
            drawn[padding] = _hiding(d, hidden & (np.arange(keys) > 0))
    return drawn


def _hiding(d: Drawing, hidden: Array) -> Dense:
    sizes = np.abs(cast(ordinary(d, hidden.shape).values, "float64"))
    return d.holding(np.where(hidden, sizes, -sizes))
