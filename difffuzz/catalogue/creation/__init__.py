"""Ops that make an array from a few numbers: ranges, constants, windows and grids of indices."""

MODULE_ORDER = ("ranges", "constants", "grids", "windows")
