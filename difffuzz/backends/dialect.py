"""What every dialect provides."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from difffuzz.backends.compiler import Compiler
from difffuzz.backends.contexts import InContext
from difffuzz.backends.literals import nested_text
from difffuzz.machine.gpu import NO_GPU
from difffuzz.model import numerals
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import DTYPES, Array, Shape, dtype_name
from difffuzz.model.sparse import Sparse
from difffuzz.model.views import Context, View
from difffuzz.ops.api import Api
from difffuzz.ops.op import Accuracy, Op
from difffuzz.registry import REGISTRY

Write = Callable[[Array], str]

# Past this many elements, an array that repeats itself is written as a formula.
MAX_LITERAL_ELEMENTS = 12
POISONED = "poisoned"  # the function that `Dialect.poisoning` defines
UNWRITTEN = 77  # what an `out=` buffer holds before the call
# cuBLAS, cuSolver and their kin allocate for themselves. When they cannot, they seldom say why:
# making a handle fails, or cuSolver has an "internal error". See jax-ml/jax#23410.
CUDA_MEMORY_MARKERS = (
    *("out_of_memory", "alloc_failed", "allocation failed", "create(&handle)", "create(handle)"),
    *("cusolver internal error", "failed to initialize blas", "library initialization failed"),
)


class Import(NamedTuple):
    module: str
    name: str  # what scripts call it
    line: str


class Parts(NamedTuple):
    """Expressions for the parts of the sparse array `result`."""

    indices: str
    starts: str
    claims_sorted: str  # empty where the layout always claims it
    claims_unique: str


class Compiles(NamedTuple):
    """What compiling each new shape means for a search."""

    typical_seconds: float
    max_seconds: float  # after which a compile counts as a hang
    refills: int  # further contents for each shape: about a tenth of the time that a compile takes
    patience: int = 1  # how many times as long a shrink may take


class Gpu(NamedTuple):
    """A device cannot be shared with a fork, so each child of the worker starts it anew."""

    start: Sequence[str]  # lines that raise, with the reason, unless it can be used
    name: str  # an expression for the device's name
    probe: Sequence[str]  # lines that raise once an error has poisoned the process's context
    poison: str  # in the text of an error after which the context is not to be trusted anyway


class Dialect(ABC):
    """How to write code for one backend: `torch.tensor([1.0])` here, `np.array([1.0])` there.

    Every method returns source text. The worker runs that text, and a snippet prints it, so what
    is reported is what was run. A subclass with a `variant`, such as "cuda" or "compile", runs the
    same library in another way.
    """

    name: ClassVar[str]
    variant: ClassVar[str] = ""
    condition: ClassVar[str] = ""  # how a title says that a fault needs this variant
    own_libraries: ClassVar[tuple[str, ...]]
    adapter: ClassVar[str]  # the module whose `Adapter` loads and exports arrays in the worker
    imports: ClassVar[Sequence[Import]]
    settings: ClassVar[Sequence[str]] = ()  # lines that every script needs after its imports
    layouts: ClassVar[tuple[str, ...]]
    on_the_cpu: ClassVar[Sequence[str]] = ()  # lines that keep a snippet off a GPU, as a worker is
    one_thread: ClassVar[Sequence[str]] = ()  # lines that make a snippet add up as a worker does
    dtypes: ClassVar[tuple[str, ...]] = DTYPES
    namespace: ClassVar[str]  # where its dtypes, `zeros`, `full` and `result_type` live

    has_strides: ClassVar[bool] = True  # and arrays that can be written to
    contexts: ClassVar[Mapping[Context, InContext]] = {}
    # For a user's function: lines that define `poisoned`, which puts an array amid NaNs, and that
    # fill fresh arrays with NaN where that can be done. Then a stray or missing access shows.
    poisoning: ClassVar[Sequence[str]] = ()
    poisoning_needs: ClassVar[tuple[str, ...]] = ()  # slow imports that those make
    versioned: ClassVar[tuple[str, ...]] = ()  # packages whose version its adapter does not give

    # What in an exception's text, besides an AssertionError, marks a failed internal assertion.
    internal_markers: ClassVar[tuple[str, ...]] = ()
    # And what says that memory ran out, whatever else it says. In lower case.
    memory_markers: ClassVar[tuple[str, ...]] = ("out of memory", "bad_alloc", "cannot allocate")
    asserts_arguments: ClassVar[bool] = False  # so an AssertionError with a message is a refusal
    # By API, the release from which its docs give it the op's meaning.
    meanings_since: ClassVar[Mapping[str, str]] = {}

    # Running it. A library that compiles each new shape is too slow to try every case.
    compiles: ClassVar[Compiles | None] = None
    cache_off: ClassVar[str] = ""  # a line that undoes its adapter's `cache_in`
    environment: ClassVar[Mapping[str, str]] = {}  # defaults; the user's own settings win
    required_env: ClassVar[
        Mapping[str, str]
    ] = {}  # what makes it this variant, so snippets set it too
    # Lines that its worker runs once, before it forks. They raise if it cannot work here.
    warm_up: ClassVar[Sequence[str]] = ()
    gpu: ClassVar[Gpu | None] = None
    # At its first call and not on import, so that a fork can still do without them.
    chooses_vectors_late: ClassVar[bool] = False

    # Of a variant that compiles the whole call: the dialect that makes the same call without it,
    uncompiled: ClassVar["Dialect | None"] = None
    compiler_errors: ClassVar[tuple[str, ...]] = ()  # and the exceptions that are its own failures
    compiler_refusal: ClassVar[str] = "^$"  # unless they match this, and so are raised on purpose
    compiler_probe: ClassVar[str] = ""  # a line that compiles {}, a new number, past any cache

    compiler: ClassVar[Compiler | None] = None  # that it gives programs to
    takes_single_calls: ClassVar[bool] = True

    transforms: ClassVar[str | None] = None  # where its `vjp` and `jvp` live, if it has them
    has_tape: ClassVar[bool] = False  # reverse mode is recorded as the call runs
    # What in the tape's error says that an op has no derivative.
    no_derivative_markers: ClassVar[tuple[str, ...]] = ()
    conjugates_gradients: ClassVar[bool] = False  # its complex ones are the conjugates of torch's
    # Imports that these make on first use, and that take so long as to look like a hang.
    tape_needs: ClassVar[tuple[str, ...]] = ()
    transforms_need: ClassVar[tuple[str, ...]] = ()

    @property
    def full_name(self) -> str:
        return f"{self.name}:{self.variant}" if self.variant else self.name

    @property
    def libraries(self) -> tuple[str, ...]:
        """Its own, and those of plug-ins whose functions take its arrays."""
        guests = (x.name for x in REGISTRY.libraries.values() if x.host in self.own_libraries)
        return (*self.own_libraries, *guests)

    def without_gpu(self, environment: Mapping[str, str]) -> Mapping[str, str]:
        """What to change in the user's environment, so that the library never touches a GPU."""
        return NO_GPU

    def has_kernels_by_cpu(self, op: Op, case: Case) -> bool:
        """Whether the call may run in a library such as BLAS, which picks kernels for itself."""
        return not op.is_sparse and op.accuracy_on(case) in (Accuracy.PRODUCTS, Accuracy.NORMWISE)

    @abstractmethod
    def without_vectors(self, vectors: str) -> Mapping[str, str]:
        """The environment that turns off the vector instructions that the worker reported."""

    @abstractmethod
    def sparse(self, array: Sparse, write: Write) -> str: ...

    @abstractmethod
    def to_dense(self, name: str) -> str: ...

    @abstractmethod
    def parts(self, layout: str) -> Parts: ...

    @abstractmethod
    def validation(self, layout: str) -> str:
        """A statement in which the library checks the sparse array `result`, and raises."""

    @abstractmethod
    def listed(self, numbers: str, dtype: str) -> str:
        """An array of these nested lists."""

    def loaded(self, index: int) -> str:
        """An array that has travelled beside the text."""
        return f"load(arrays[{index}])"

    def enclosed(self, call: list[str], arrays: Sequence[str]) -> tuple[list[str], list[str]]:
        """Lines that define the function `compiled`, if any, and lines that set `result`."""
        return [], call

    def repeated(self, pattern: str, length: int, shape: Shape) -> str:
        """An array filled by repeating a 1-d array of this length."""
        return f"{self.namespace}.resize({pattern}, {shape})"

    def restrided(self, name: str, view: View, rank: int) -> str:
        """The same numbers, laid out in memory as the view says."""
        if view == "sliced":
            return (
                f"{self.namespace}.stack([{name}, {self.namespace}.ones_like({name})], -1)[..., 0]"
            )
        if view == "narrowed":
            wider = (
                f"{self.namespace}.concatenate([{name}, {self.namespace}.ones_like({name})], -1)"
            )
            return f"{wider}[..., : {name}.shape[-1]]"
        if view == "swapped":  # as the heads of attention are
            return f"{self.packed(f'{name}.swapaxes(-3, -2)')}.swapaxes(-3, -2)"
        if view == "transposed":
            return f"{self.packed(f'{name}.mT')}.mT"
        axes = tuple(range(rank))
        there, back = (1, -1) if view == "channels-last" else (axes, axes[::-1])
        moved = self.packed(f"{self.namespace}.moveaxis({name}, {there}, {back})")
        return f"{self.namespace}.moveaxis({moved}, {back}, {there})"

    def packed(self, expression: str) -> str:
        """A contiguous copy."""
        return f"{expression}.copy()"

    def buffer(self, like: str, *, strided: bool) -> str:
        """An array to give as `out=`."""
        space = self.namespace
        if strided:
            return f"{space}.full_like({space}.stack([{like}] * 2, -1), {UNWRITTEN})[..., 0]"
        return f"{space}.full_like({like}, {UNWRITTEN})"

    def in_place(self, call: str, name: str) -> str:
        """The call, made to overwrite its first operand."""
        return f"{call[:-1]}, out={name})"

    def works_in_place(self, api: Api, *, is_elementwise: bool) -> bool:
        """Whether `in_place` gives a call that has a defined result, if it is accepted."""
        return is_elementwise

    def function_of(self, path: str) -> str:
        """Of a method, the function that it is another form of. Else the path itself."""
        return path

    def answers_for(self, op: Op, api: Api, case: Case) -> bool:
        """False where its docs allow it even to crash."""
        return True

    def needs(self, api: Api) -> tuple[str, ...]:
        """Modules that it imports on first use, which takes so long as to look like a hang."""
        return ()

    def densified(self, expression: str) -> str:
        """A dense array, whether or not this one is sparse."""
        return self.to_dense(expression)

    def converted(self, name: str, like: str) -> str:
        return f"{name}.astype({like}.dtype)"

    def with_values(self, name: str, values: str) -> str | None:
        """A sparse array with other values. None where the transforms take sparse arrays whole."""
        return None

    def sparse_tangent(self, tangent: Sparse, write: Write) -> str:
        return self.sparse(tangent, write)

    def has(self, op: Op) -> bool:
        has_arrays = bool(self.layouts) or not op.is_sparse
        # A compiler has to know the result's shape.
        is_shaped = not (self.uncompiled and op.has_data_dependent_shape)
        is_spelled = any(api.library in self.libraries for api in op.apis)
        return self.takes_single_calls and has_arrays and is_shaped and is_spelled

    def holds(self, array: Sparse) -> bool:
        return array.layout in self.layouts

    def expresses(self, case: Case) -> bool:
        if case.derivatives and not self.transforms:
            return False
        if case.target != "new" and not self.has_strides:
            return False
        dtypes = {case.options.get("dtype", case.dtype), *(x.dtype for x in case.operands)}
        return dtypes <= set(self.dtypes) and all(map(self.holds, case.sparse_operands))

    def dtype(self, dtype: str) -> str:
        return f"{self.namespace}.{dtype}"

    def literal(self, array: Array) -> str:
        dtype = dtype_name(array.dtype)
        if array.size == 0:
            return f"{self.namespace}.zeros({array.shape}, dtype={self.dtype(dtype)})"
        period = numerals.period(array)
        if array.size <= MAX_LITERAL_ELEMENTS or 2 * period > array.size:
            return self.listed(nested_text(array), dtype)
        pattern = array.ravel()[:period]
        if period == 1 and dtype != "uint64":  # torch.full cannot take its upper half
            value = nested_text(pattern.reshape(()))
            return f"{self.namespace}.full({array.shape}, {value}, dtype={self.dtype(dtype)})"
        return self.repeated(self.listed(nested_text(pattern), dtype), period, array.shape)

    def common_dtype(self, operands: Mapping[str, Dense]) -> str:
        """An array in the dtype that the library's own rules give these dense operands."""
        space = self.namespace
        return f"{space}.zeros((), dtype={space}.result_type({', '.join(operands)}))"

    def put_on_tape(self, name: str) -> str:
        """Only where `has_tape`: a statement that starts recording what is done with an array."""
        raise NotImplementedError

    def gradient_on_tape(self, value: str, by: str, cotangent: str, *, is_last: bool) -> str:
        """Only where `has_tape`. Unless it `is_last`, it has to be differentiable again."""
        raise NotImplementedError

    def shorten(self, path: str) -> str:
        for module, name, _ in sorted(self.imports, key=lambda each: -len(each.module)):
            if path.startswith(f"{module}."):
                return name + path.removeprefix(module)
        return path

    def preamble(self, body: Sequence[str] | None = None) -> list[str]:
        """The imports and settings for these lines, or for any script."""
        return [*self.import_lines(body), *self.settings]

    def import_lines(self, body: Sequence[str] | None = None) -> list[str]:
        text = "\n".join([*self.settings, *(body or ())])

        def is_used(pattern: str) -> bool:
            return body is None or re.search(rf"(?<![\w.]){pattern}", text) is not None

        constants = [name for name in ("inf", "nan") if is_used(rf"{name}\b")]
        return [
            *(f'import os; os.environ["{name}"] = "{x}"' for name, x in self.required_env.items()),
            *([f"from math import {', '.join(constants)}"] if constants else []),
            *(each.line for each in self.imports if is_used(rf"{each.name}\.")),
        ]


def function_lines(
    decorator: str, arrays: Sequence[str], body: list[str], more: str = ""
) -> list[str]:
    """The function `compiled`. Python numbers are not among its arguments, and so are constants."""
    *steps, last = body
    lines = [*steps, f"return {last.removeprefix('result = ')}{more}"]
    return [f"@{decorator}", f"def compiled({', '.join(arrays)}):", *(f"    {x}" for x in lines)]


def is_plain(array: Sparse) -> bool:
    """Whether converting the dense array gives this very one, as a person would write it."""
    return (
        array.is_coalesced
        and not (array.dense_shape or array.batch_shape or array.block)
        and array.size <= 4 * MAX_LITERAL_ELEMENTS
        and bool((array.values != 0).all())
    )
