"""Several calls in a row, as data. The corpus can hold these; no search draws them yet."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from difffuzz.model.errors import InvalidCase
from difffuzz.model.options import Option

MAX_STEPS = 64


@dataclass(frozen=True)
class Step:
    """One call. Values are numbered: first the program's inputs, then each step's result."""

    op: str
    api: str
    arguments: tuple[int, ...]
    options: Mapping[str, Option] = field(default_factory=dict)
    array_options: tuple[str, ...] = ()  # the names of its last arguments, as in a `Case`
    updates: tuple[int, ...] = ()  # the values that it overwrites, which later steps then see


@dataclass(frozen=True)
class Program:
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]

    def check(self, inputs: int) -> None:
        """Raises InvalidCase unless each step uses only values that exist by then."""
        if not (0 < len(self.steps) <= MAX_STEPS and self.outputs):
            raise InvalidCase(f"a program has 1 to {MAX_STEPS} steps, and an output")
        for number, step in enumerate(self.steps):
            if not all(0 <= value < inputs + number for value in step.arguments):
                raise InvalidCase(f"step {number + 1} uses a value that does not exist yet")
            is_given = set(step.updates) <= set(step.arguments)
            if not is_given or len(step.array_options) > len(step.arguments):
                raise InvalidCase(f"step {number + 1} updates or names a value that it lacks")
        if not all(0 <= value < inputs + len(self.steps) for value in self.outputs):
            raise InvalidCase("an output of the program does not exist")
