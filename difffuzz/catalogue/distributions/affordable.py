"""Keeping SciPy from the calls for which its generic methods take many seconds, or gigabytes."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

import numpy as np

from difffuzz.catalogue.distributions.formulas import QUANTILES, TAILS
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op

_FAR = 10**4


def _only(ops: list[Op], takes: Callable[[Case], bool]) -> list[Op]:
    def limited(api: Api) -> Api:
        return replace(api, takes=lambda case: api.takes(case) and takes(case))

    return [replace(op, spellings=[limited(api) for api in op.apis]) for op in ops]


def up_to_the_fourth_moment(ops: list[Op]) -> list[Op]:
    """For a higher one, SciPy integrates a quantile that it has to search for at each node."""
    of_a_point, summary = ops
    return [of_a_point, *_only([summary], lambda case: case.options.get("order", 0) in range(5))]


def not_far_out(ops: list[Op], quantile: Callable[..., Array]) -> list[Op]:
    """For want of a CDF, SciPy puts all the masses up to a point in one array, of any size.

    `quantile` says roughly where the upper tail is `p`, from `p` and the parameters.
    """

    def is_near(case: Case) -> bool:
        quantity, values = case.options["quantity"], [x.values for x in case.operands]
        with np.errstate(all="ignore"):
            if quantity in QUANTILES:
                p = values[0] if quantity == "isf" else (1 - values[0]) / 2
                far = quantile(np.where(p > 0, p, 1), *values[1:])
            elif quantity == "median":
                far = quantile(0.5, *values)
            else:
                return quantity not in TAILS or not np.any((values[0] > _FAR) & (values[0] < inf))
        return not np.any(far > _FAR)

    return _only(ops, is_near)
