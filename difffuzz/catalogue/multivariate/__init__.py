"""Distributions of vectors and matrices, and the transforms of `torch.distributions`."""
