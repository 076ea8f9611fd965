"""The exact oracle: an op's formula, worked out in ball arithmetic."""
