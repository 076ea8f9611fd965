"""Special functions that are worked out by series, searches and eigenproblems, or that give tables.

Their definitions are practical only within bounds, so they are not drawn as elementwise ops are.
"""
