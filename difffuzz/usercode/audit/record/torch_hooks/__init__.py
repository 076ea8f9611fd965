"""The hooks for torch. They are imported only once the program has imported it."""
