"""The functions of `scipy.ndimage`, each held to its definition."""
