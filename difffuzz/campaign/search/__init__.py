"""A search is a series of short turns.

The coordinator holds all state, and alone touches the corpus. A job, here or on a cluster, is told
all that it needs for one turn and hands back all that came of it, so losing one loses a turn.
"""
