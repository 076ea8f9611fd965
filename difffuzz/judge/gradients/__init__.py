"""Judging derivatives, against differences of the op's exact definition."""

from difffuzz.judge.gradients.slopes import Slopes

__all__ = ["Slopes"]
