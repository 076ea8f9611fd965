"""The classes of `torch.nn`: those with logic of their own, and those that call a function."""
