"""The search: which op to try next, on what cases, and in which process.

A run is a series of short tasks. The coordinator holds all state, and alone touches the corpus. A
runner, here or on a cluster, is told all that it needs for one task and hands back all that came
of it. So losing a runner loses one task, and resuming needs only a little state for each target.
"""
