"""What is particular to NumPy."""
