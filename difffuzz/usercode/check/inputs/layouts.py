"""Inputs as kernels meet them: strided, amid poisoned memory, masked, and long."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from difffuzz.generate import blocks
from difffuzz.model.dtypes import Array
from difffuzz.model.vectors import is_complex, is_float
from difffuzz.model.views import View, fits
from difffuzz.usercode.check.inputs.sample import Leaf, Sample

_VIEWS: tuple[View, ...] = ("transposed", "sliced", "narrowed", "swapped", "contiguous")


def laid_out(sample: Sample, rng: Generator) -> Sample:
    """Its cotangent is strided too, as it is after a transpose or a sum."""
    view = _VIEWS[rng.integers(len(_VIEWS))]
    return replace(sample, view=view, is_poisoned=True)


def view_of(array: Array, view: View) -> View:
    """One that suits its rank."""
    fitting: list[View] = [view, "sliced"]
    return next((x for x in fitting if fits(x, array.shape) and array.size), "contiguous")


def masked(sample: Sample, rng: Generator) -> Sample | None:
    """With -inf in a part of each row of one array, if one may hold that."""
    paths = [path for path, leaf in sample.inputs.items() if _takes_a_mask(leaf)]
    if not paths:
        return None
    leaf = sample.leaves[path := paths[0 if rng.random() < 0.5 else rng.integers(len(paths))]]
    axis = -1 if rng.random() < 0.8 else int(rng.integers(leaf.values.ndim))
    is_hidden = blocks.hidden(rng, leaf.values.shape, axis)
    values = np.where(is_hidden, -np.inf, leaf.values).astype(leaf.values.dtype)
    return replace(sample.with_leaf(path, leaf.with_values(values)), stage="extreme")


def masks_of(sample: Sample) -> int:
    """How many of its numbers are -inf."""
    return sum(int(np.sum(x.values == -np.inf)) for x in sample.inputs.values() if _takes_a_mask(x))


def unmasked(sample: Sample, number: float) -> Sample:
    def fill(leaf: Leaf) -> Leaf:
        values = np.where(leaf.values == -np.inf, number, leaf.values)
        return leaf.with_values(values.astype(leaf.values.dtype)) if _takes_a_mask(leaf) else leaf

    return sample.with_inputs(fill)


def mirrored(sample: Sample) -> Sample:
    """A mask that was at the start of each row is then at its end."""

    def mirror(leaf: Leaf) -> Leaf:
        is_masked = _takes_a_mask(leaf) and (leaf.values == -np.inf).any()
        return leaf.with_values(np.flip(leaf.values).copy()) if is_masked else leaf

    return sample.with_inputs(mirror)


def with_long_rows(sample: Sample, rng: Generator) -> Sample:
    """Terms of one sign, whose sum grows; or something that a late block has to cope with."""

    def vary(leaf: Leaf) -> Leaf:
        shape = leaf.values.shape
        if not shape or is_complex(leaf.values):
            return leaf
        if is_positive:
            return leaf.perturbed(lambda numbers: np.abs(numbers))
        axis = int(np.argmax(shape))
        peak = np.linspace(0, 8, shape[axis]).reshape(-1, *(1,) * (len(shape) - axis - 1))
        return leaf.perturbed(lambda numbers: (numbers.reshape(shape) + peak).ravel())

    is_positive = rng.random() < 0.5
    return sample.with_inputs(vary)


def _takes_a_mask(leaf: Leaf) -> bool:
    is_free = leaf.domain.low == -np.inf and not leaf.domain.structure
    return (
        is_free and is_float(leaf.values) and not is_complex(leaf.values) and leaf.values.ndim > 0
    )
