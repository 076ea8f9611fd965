"""Probability distributions. `declare.py` says how to add one."""

# The newer classes build on these.
MODULE_ORDER = ("bells", "gamma_like", "bounded", "counts")
