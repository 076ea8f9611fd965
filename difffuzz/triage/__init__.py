"""Which entries share a cause, and in what order they are worth reading."""
