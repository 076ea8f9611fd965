"""From an outcome to a verdict. The numbers are ruled on by oracles, which it is given."""
