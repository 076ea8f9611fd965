"""Random samplers, each against the CDF of its distribution."""
