"""The user's own code: checking a function, and auditing a program."""
