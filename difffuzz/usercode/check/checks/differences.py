"""Finite differences of the user's function."""

import numpy as np

from difffuzz.model.dtypes import Array
from difffuzz.model.vectors import coarsest_eps, like, reals
from difffuzz.oracles.slopes import Slopes
from difffuzz.usercode.check.checks.observation import Observation, shapes_of
from difffuzz.usercode.check.function.under_test import Raised, Results
from difffuzz.usercode.check.inputs.trees import Path


def slopes_of(seen: Observation, variable: Path, cotangents: Results) -> Slopes:
    """Of the results' product with the cotangents, by one array. In float64 where that runs."""
    is_wide = seen.wide is not None
    sample, results = seen.sample.wide if is_wide else seen.sample, seen.wide or seen.results
    leaf = sample.leaves[variable]

    def vector(results: Results) -> Array:
        return np.concatenate([reals(results[path]) for path in cotangents])

    def function(numbers: Array) -> Array | None:
        moved = sample.with_leaf(variable, leaf.holding(like(leaf.values, numbers)))
        try:
            found = seen.subject.results(moved, wide=is_wide)
        except Raised:
            return None
        return vector(found) if shapes_of(found) == shapes_of(results) else None

    usual = [np.full(reals(x).size, seen.size(path)) for path, x in cotangents.items()]
    eps = coarsest_eps(leaf.values, *results.values())
    return Slopes(
        function,
        reals(leaf.values),
        vector(results),
        vector(cotangents),
        np.concatenate(usual),
        eps,
    )
