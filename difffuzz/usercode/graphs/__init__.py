"""Compiled graphs, run step by step, so that a compiled result can be held to an eager one."""
