"""New contents for a case's shapes, for a library that has just compiled them."""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from math import log2

import numpy as np

from difffuzz.generate.regions import Domain, expand, regions_of, whole
from difffuzz.generate.values import distinct_in
from difffuzz.model.case import Case, Index, Operand, Scalar
from difffuzz.model.dtypes import cast, float_format, repeated
from difffuzz.model.sparse import Sparse, arrange


def refilled(case: Case, source: random.Random, domains: Sequence[Domain] = ()) -> Case:
    """Other values and another pattern, in arrays of the same sizes."""
    pairs = zip_longest(case.operands, domains)
    return replace(case, operands=tuple(_refilled(x, source, domain) for x, domain in pairs))


def rescaled(case: Case, source: random.Random) -> Case:
    """Its first operand times a power of two, which keeps any structure that a matrix has."""
    first, *others = case.operands
    reach = log2(float_format(first.dtype).largest) / source.choice([4, 4, 2])
    factor = 2.0 ** round(source.choice([1, -1]) * reach * source.random() ** 0.5)
    with np.errstate(all="ignore"):
        values = cast(first.values * factor, first.dtype)
    return replace(case, operands=(first.with_values(values), *others))


def _refilled(operand: Operand, source: random.Random, domain: Domain | None) -> Operand:
    if isinstance(operand, Scalar | Index) or operand.values.size == 0:
        return operand
    regions = source.choices(
        regions_of(operand.dtype, varied=domain is not None), k=source.choice([1, 2])
    )
    if isinstance(operand, Sparse):
        operand = _repatterned(operand, np.random.default_rng(source.getrandbits(32)))
        if operand.has_duplicates:
            if operand.dtype == "bool":
                return operand
            regions = [whole]  # duplicates have to add up exactly
    size = distinct_in(operand.values.size)
    values = expand(regions, source.getrandbits(32), size, operand.dtype, domain)
    return operand.with_values(repeated(values, operand.values.shape))


def _repatterned(array: Sparse, rng: np.random.Generator) -> Sparse:
    coords = array.coords.copy()
    for axis, side in enumerate(array.grid):
        coords[:, axis] = rng.permutation(side)[coords[:, axis]]
    moved = arrange(
        array.layout, array.shape, coords, array.values, array.block, sort=array.is_sorted
    )
    # Told that the entries are canonical, the library would compile anew.
    return replace(moved, uncoalesced=array.layout == "coo" and not array.is_coalesced)
