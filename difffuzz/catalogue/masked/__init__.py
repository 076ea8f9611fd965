"""NumPy's masked arrays. Each op is a function of the elements that are not masked."""
