"""Answers to one question each: who is right here, does this machine work, what has no op."""
