"""Calling one API on one backend, and the failures that come of it."""
