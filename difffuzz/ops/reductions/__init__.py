"""Dense ops that fold axes away, run along them, or put them in order."""

from difffuzz.ops.reductions import counts, extremes, quantiles, scans, sets, sorting, sums

_MODULES = (sums, extremes, quantiles, counts, scans, sorting, sets)

OPS = [op for module in _MODULES for op in module.OPS]
