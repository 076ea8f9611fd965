"""The hooks for JAX. They are imported only once the program has imported it."""
