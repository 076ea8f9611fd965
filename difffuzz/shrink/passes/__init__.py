"""Shrink passes. Each offers simpler cases, and the shrinker keeps those that still fail."""
