"""What is particular to SciPy, which runs in NumPy's backend."""
