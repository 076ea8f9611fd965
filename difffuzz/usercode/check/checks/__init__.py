"""The checks, each of which takes one sample and yields a `Failure` for what it finds wrong.

`run` decides which of `mutation`, `values` and `gradients` suit a function, and runs them. They
share one `Observation` of its results. `diagnosis` words the cause once a failure has been shrunk.
"""
