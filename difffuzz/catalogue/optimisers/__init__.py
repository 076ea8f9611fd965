"""The optimisers of `torch.optim`, each held to its documented algorithm over several steps."""

LEFT_OUT = {"it is the base class of the optimisers, and has no step": ["torch.optim.Optimizer"]}
