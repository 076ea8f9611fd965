"""Solvers and other functions of `scipy.sparse.linalg`, each against its dense definition."""
