"""`difffuzz check`: testing a function of the user's, which has no formula to be held to.

    inputs/    makes samples, each one set of arguments, from an example, specs or strategies
    function/  finds the function and its library, and calls it on a sample
    checks/    compares its results with another function's, a float64 run and finite differences

`search` gives sample after sample to the checks. When one fails, `shrink` simplifies the sample,
`snippet` writes a script that reproduces it, and it becomes a finding in the `result`.

`api` searches in the caller's process. The command searches in a child, under `supervisor`.
"""
