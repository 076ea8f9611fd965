"""The built-in ops. The registry reads the `OPS` of every module here, new ones too."""

MODULE_ORDER = ("sparse", "elementwise", "reductions", "indexing", "linalg", "fourier", "networks")
