"""Programs of several calls: drawing them, running them eagerly and compiled, and shrinking them.

They have no exact truth. The eager run is the oracle, and the referee only vouches for its steps.
"""
