"""The exact derivative: differences of the op's formula, in ball arithmetic."""
