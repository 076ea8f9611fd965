"""The machine that difffuzz runs on: its limits, its GPU, and what it does to processes."""
