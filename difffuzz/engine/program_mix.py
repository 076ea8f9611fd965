"""What sort of programs the next task draws."""

import random
from collections.abc import Collection
from dataclasses import dataclass

from difffuzz.backends.compiler import Compiler
from difffuzz.programs.draw import LENGTHS, THEMES, Calling, ProgramScope
from difffuzz.programs.motif import Theme

# The screen tries several times as many programs, but meets only some faults, and those soon. So
# its share of the time falls from the first of these to the second, half of the way in so long.
FIRST_SCREENED_SHARE, LAST_SCREENED_SHARE = 0.9, 0.15
HALFWAY_SECONDS = 700
GRADIENT_SHARE = 0.3  # of the time, beside 1 for programs with no gradients


@dataclass(frozen=True)
class Batch:
    """Each is of a size that takes Inductor about as long."""

    calling: Calling
    size: int
    weight: int
    themes: tuple[Theme | None, ...] = THEMES
    lengths: tuple[int, ...] = LENGTHS

    def scope(
        self, ops: Collection[str], dtypes: tuple[str, ...], has_gradients: bool
    ) -> ProgramScope:
        return ProgramScope(ops, dtypes, self.calling, has_gradients, self.lengths, self.themes)


_SHORT = (2, 3, 3, 4, 5)  # symbolic sizes make a long program very slow
_REWRITES: tuple[Theme | None, ...] = ("rewrites",) * 6 + ("memory", None)
_SYMBOLS: tuple[Theme | None, ...] = ("symbols", "symbols", "symbols", "loops", "memory", None)
_BOTH: tuple[Theme | None, ...] = ("rewrites", "rewrites", "symbols")

_SCREENED = (
    Batch("other values", 50, 10, _REWRITES, (4, 5, 6, 7)),
    Batch("dynamic", 30, 1, _BOTH, _SHORT),
    Batch("other sizes", 20, 1, _BOTH, _SHORT),
)
_IN_FULL = (
    Batch("other values", 30, 8),
    Batch("dynamic", 10, 2, _SYMBOLS, _SHORT),
    Batch("other sizes", 10, 1, _SYMBOLS, _SHORT),
)
_OF_FIXED_SIZES = Batch("other values", 20, 1, ("rewrites", "rewrites", "loops", "memory", None))


def share_of(check: str) -> float:
    return 1 if check == "value" else GRADIENT_SHARE


def screened_share(check: str, seconds_spent: float) -> float:
    progress = 1 - 1 / (1 + (seconds_spent / share_of(check) / HALFWAY_SECONDS) ** 2)
    return FIRST_SCREENED_SHARE + (LAST_SCREENED_SHARE - FIRST_SCREENED_SHARE) * progress


def draw_batch(source: random.Random, compiler: Compiler, is_screened: bool) -> Batch:
    if not compiler.has_dynamic_shapes:
        return _OF_FIXED_SIZES
    batches = _SCREENED if is_screened else _IN_FULL
    return source.choices(batches, [each.weight for each in batches])[0]
