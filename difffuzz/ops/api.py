"""How a library spells an op. A spelling is data; backends/ turns it into text."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from difffuzz.model.case import Case, Option

# In `Api.options`, in place of a keyword: the option comes after the operands, or before them.
POSITIONAL = ""
LEADING = "^"


class Form(Enum):
    FUNCTION = auto()  # f(a, b)
    REVERSED = auto()  # f(b, a)
    LIST = auto()  # f([a, b])
    METHOD = auto()  # a.f(b), or an operator where f is the name of one
    IN_PLACE = auto()  # a.f(), on a copy, which is the result
    SPARSIFIED = auto()  # JAX's sparsify(f)(a, b)
    SPARSIFIED_LIST = auto()


@dataclass(frozen=True, eq=False)
class Api:
    path: str
    form: Form = Form.FUNCTION
    # The keyword for each option that it has, or None where its name implies the option.
    # It sits out the cases that have any other.
    options: Mapping[str, str | None] = field(default_factory=dict)
    # Where its docs give it the op's meaning. What it merely refuses needs no mention here.
    takes: Callable[[Case], bool] = lambda case: True
    # The inputs to one element for which its docs promise a result, if fewer than the op's.
    domain: Callable[..., bool] | None = None
    fixed: Mapping[str, Option | str] = field(default_factory=dict)  # keywords that it always gets
    item: int | None = None  # which of its results is the op's
    template: str | None = None  # a last resort: the call, of {f}, {a}, {b}... and the options
    promotes: bool = True  # false where operands of different dtypes have no defined result
    coalesces: bool = False  # its result must have sorted, distinct entries

    @property
    def name(self) -> str:
        if self.form in (Form.SPARSIFIED, Form.SPARSIFIED_LIST):
            return f"jax.experimental.sparse.sparsify({self.path})"
        return self.path

    @property
    def library(self) -> str:
        return self.path.partition(".")[0]

    def spells(self, case: Case) -> bool:
        return case.options.keys() <= self.options.keys() and self.takes(case)
