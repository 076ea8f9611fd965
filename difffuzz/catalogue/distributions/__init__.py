"""Probability distributions. `declare.py` says how to add one."""
