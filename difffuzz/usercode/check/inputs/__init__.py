"""The arguments that a function is tried on.

A `Sample` is one set of them, with a `Leaf` of NumPy numbers in place of each array, so it can be
loaded into any library. `sources` makes samples, and `variation` changes their numbers within the
`Domain` that an example or a spec gives each leaf.
"""
