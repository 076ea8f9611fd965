"""Checking a function of the user's: its values, its gradients, and its inputs."""
