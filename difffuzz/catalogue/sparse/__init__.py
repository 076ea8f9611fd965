"""Ops on sparse arrays. The truth is the exact result on the same numbers, held densely."""

MODULE_ORDER = ("arithmetic", "products", "rearrangements", "unary")
