"""What an op is, and how a library spells it. The ops themselves are in `catalogue`."""
