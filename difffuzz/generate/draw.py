"""Running Hypothesis as a source of examples."""

import os
import random
from collections.abc import Callable
from typing import TypeVar

import hypothesis
from hypothesis import strategies as st
from platformdirs import user_cache_path

T = TypeVar("T")

# After about ten examples, Hypothesis spends most of a run on variations of earlier ones. Many
# short runs reach over twice as many distinct shapes with as many examples.
RUN_LENGTH = 11


def keep_hypothesis_out_of_the_users_folder() -> None:
    """For a process of our own. In the user's, that would move their own tests' database too."""
    storage = user_cache_path("difffuzz") / "hypothesis"
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(storage))


def examples(strategy: st.SearchStrategy[T], count: int, seed: int) -> list[T]:
    """`count` examples, the same ones for the same seed.

    They are judged outside Hypothesis, which would stop generating at the first failure.
    """
    seeds = random.Random(seed)
    drawn: list[T] = []
    while len(drawn) < count:
        simplest, *others = _run(strategy, seeds.getrandbits(64))
        drawn += others or [simplest]  # every run opens with the same example
    return drawn[:count]


def maximise(
    strategy: st.SearchStrategy[T], score: Callable[[T], float], count: int, seed: int
) -> None:
    """Score up to `count` examples. Hypothesis steers the later half toward a higher score."""
    phases = [hypothesis.Phase.generate, hypothesis.Phase.target]
    _feed(strategy, lambda example: hypothesis.target(score(example)), count, seed, phases)


def _run(strategy: st.SearchStrategy[T], seed: int) -> list[T]:
    drawn: list[T] = []
    _feed(strategy, drawn.append, RUN_LENGTH, seed, [hypothesis.Phase.generate])
    return drawn


def _feed(
    strategy: st.SearchStrategy[T],
    take: Callable[[T], object],
    count: int,
    seed: int,
    phases: list[hypothesis.Phase],
) -> None:
    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        derandomize=False,
        phases=phases,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def feed(example: T) -> None:
        take(example)

    feed()
