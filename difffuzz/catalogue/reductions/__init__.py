"""Dense ops that fold axes away, run along them, or put them in order."""

MODULE_ORDER = ("sums", "extremes", "quantiles", "counts", "scans", "sorting", "sets")
