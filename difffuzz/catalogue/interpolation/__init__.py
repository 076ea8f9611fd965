"""The functions and classes of `scipy.interpolate`, each held to its definition."""
