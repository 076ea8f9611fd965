"""Dense ops that fold axes away, run along them, or put them in order."""

MODULE_ORDER = (
    *("sums", "moments", "covariances", "extremes", "comparisons", "quantiles"),
    *("histograms", "counts", "scans", "differences", "sorting", "searching", "distinct", "sets"),
)
