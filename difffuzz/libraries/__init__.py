"""What is particular to each library. The registry reads every module here.

A library's package has its `Library` record, the dialects that write its code, the adapter that
loads and exports its arrays in a worker, and the conventions that it documents.
"""

MODULE_ORDER = ("torch", "jax", "numpy", "scipy")
