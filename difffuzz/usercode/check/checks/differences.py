"""The user's function in the form that the oracles' finite differences take."""

import numpy as np

from difffuzz.model.dtypes import Array
from difffuzz.model.vectors import coarsest_eps, like, reals
from difffuzz.oracles.slopes import Slopes
from difffuzz.usercode.check.checks.observation import Observation, shapes_of
from difffuzz.usercode.check.function.under_test import FunctionRaised, Results
from difffuzz.usercode.check.inputs.trees import KeyPath


def slopes_of(observed: Observation, variable: KeyPath, cotangents: Results) -> Slopes:
    """The slopes of `results @ cotangents` by one array, in float64 if the function runs so."""
    is_wide = observed.wide is not None
    sample, results = (
        observed.sample.wide if is_wide else observed.sample,
        observed.wide or observed.results,
    )
    leaf = sample.leaves[variable]

    def vector(results: Results) -> Array:
        return np.concatenate([reals(results[path]) for path in cotangents])

    def function(numbers: Array) -> Array | None:
        moved = sample.with_leaf(variable, leaf.with_values(like(leaf.values, numbers)))
        try:
            found = observed.function.results(moved, wide=is_wide)
        except FunctionRaised:
            return None
        return vector(found) if shapes_of(found) == shapes_of(results) else None

    sizes = [np.full(reals(x).size, observed.size(path)) for path, x in cotangents.items()]
    eps = coarsest_eps(leaf.values, *results.values())
    return Slopes(
        function,
        reals(leaf.values),
        vector(results),
        vector(cotangents),
        np.concatenate(sizes),
        eps,
    )
