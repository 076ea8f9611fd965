"""What a library's way of transforming a whole program provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from difffuzz.model.errors import InvalidCase
from difffuzz.model.program import Step, StepForm
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op

if TYPE_CHECKING:
    from difffuzz.backends.dialect import Dialect
    from difffuzz.backends.library import IssueForm


class Compiler(ABC):
    """How to write a program for `torch.compile`, `jax.jit` or the like. Like a dialect, it only
    returns source text. To us `vmap` is one too: it turns a function into another that should
    give the same results."""

    api: ClassVar[str]
    # The stages at which it can be stopped. Each includes those before it; the last is the whole.
    layers: ClassVar[tuple[str, ...]]
    # A further one, just short of the whole and several times as quick. Only a worker can run it.
    screen: ClassVar[str | None] = None
    forms: ClassVar[tuple[StepForm, ...]]
    issue_form: ClassVar["IssueForm | None"] = None  # if not its library's

    keeps_memory: ClassVar[bool] = False  # writes to inputs, and what shares memory with what
    has_dynamic_shapes: ClassVar[bool] = False
    has_tape: ClassVar[bool] = False  # inputs are marked before the call, for their gradients

    sketches: ClassVar[bool] = False  # eager steps are so slow that it pays to estimate them
    share: ClassVar[float] = 1  # of a run's time, beside the other compilers
    pack_size: ClassVar[int] = 1  # how many programs are worth compiling as one function
    screened_pack_size: ClassVar[int] = 1  # one program that it refuses costs the pack again
    resized_pack_size: ClassVar[int] = 1  # symbolic sizes make a large graph very slow
    typical_seconds: ClassVar[float]  # for each of them
    max_seconds: ClassVar[float]  # after which a compile counts as a hang
    start: ClassVar[
        Sequence[str]
    ] = ()  # lines that forget earlier programs, and raise if it is off

    @abstractmethod
    def wrapping(self, layer: str, *, is_dynamic: bool) -> list[str]:
        """Lines that make `compiled` of the function `program`."""

    @abstractmethod
    def takes(self, api: Api) -> bool:
        """Whether a program may call it."""

    @abstractmethod
    def line(self, dialect: "Dialect", step: Step, api: Api, call: str) -> str | None:
        """The step in its form, given the plain call. None if the API has no such form."""

    @abstractmethod
    def with_gradients(self, call: str, loss: str, by: Sequence[str]) -> list[str]:
        """Lines that set `results` to the call, and `gradients` to those of the loss."""

    def eagerly(self, steps: Sequence[Step], lines: list[str]) -> list[str]:
        """The lines, made to run with no compiler at all."""
        return lines

    def abstractly(self, line: str, reads: Sequence[str], result: str) -> list[str]:
        """Only where it `sketches`: lines that keep any array of the result's shape and dtype."""
        raise NotImplementedError

    def unoptimised(self, lines: Sequence[str], results: Sequence[str]) -> list[str]:
        """Only where it `sketches`: lines that keep these results, as quickly as may be."""
        raise NotImplementedError

    def updating(self, name: str, values: str) -> list[str]:
        """Only where it `keeps_memory`: lines that overwrite an input, as an optimiser would."""
        raise NotImplementedError

    def added_in_place(self, name: str, addend: str) -> str:
        """Only where arrays can be written to: a statement that autograd does not see."""
        raise NotImplementedError


def compiler_of(dialect: "Dialect") -> Compiler:
    if not dialect.compiler:
        raise InvalidCase(f"{dialect.full_name} runs no programs")
    return dialect.compiler


def apis_for_programs(dialect: "Dialect", op: Op) -> list[Api]:
    compiler = compiler_of(dialect)
    return [api for api in op.apis if api.library in dialect.libraries and compiler.takes(api)]
