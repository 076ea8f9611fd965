"""The user's function in the form that the oracles' finite differences take."""

import numpy as np

from difffuzz.model.dtypes import Array
from difffuzz.model.vectors import coarsest_eps, like, reals, typical
from difffuzz.oracles.slopes import Slopes
from difffuzz.usercode.check.checks.observation import Observation, shapes_of
from difffuzz.usercode.check.function.under_test import FunctionRaised, Results
from difffuzz.usercode.check.inputs.trees import KeyPath

TIE_STEP, TIE_TOLERANCE = 2.0**-20, 1e-3


def smooth_results(observed: Observation, variable: KeyPath) -> Results | None:
    """For each result, which of its numbers are differentiable by that array, at its ties.

    A kink shows in a second difference. A median of equal numbers has none, but its slopes along
    two directions do not add up to that along their sum.
    """
    if not (centre := observed.wide):
        return None
    leaf = (sample := observed.sample.wide).leaves[variable]
    point, rng = reals(leaf.values), np.random.default_rng(0)
    scale = TIE_STEP * np.maximum(np.abs(point), typical(point))

    def changes(step: Array) -> dict[KeyPath, Array]:
        moved = sample.with_leaf(variable, leaf.with_values(like(leaf.values, point + step)))
        found = observed.function.results(moved, wide=True)
        if shapes_of(found) != shapes_of(centre):
            raise FunctionRaised("its shapes change")
        return {path: reals(found[path]) - reals(centre[path]) for path in centre}

    smooth = {path: np.ones(reals(result).size, bool) for path, result in centre.items()}
    for first, second in rng.standard_normal((4, 2, point.size)) * scale:
        up, down, other, both = map(changes, (first, -first, second, first + second))
        for path in smooth:
            defect = np.abs(up[path] + down[path]) + np.abs(up[path] + other[path] - both[path])
            smooth[path] &= defect <= TIE_TOLERANCE * (np.abs(up[path]) + np.abs(other[path]))
    return smooth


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
