"""What a run is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf

from difffuzz.backends.dialect import Dialect
from difffuzz.backends.dialects import compiled_backends, default_backends, dialects
from difffuzz.backends.spec import Spec, chosen
from difffuzz.engine.budget import Budget, CaseBudget, TimeBudget
from difffuzz.generate.edge_cases import EXHAUSTIBLE
from difffuzz.model.dtype_names import dtype_called
from difffuzz.model.dtypes import DTYPES, ORDERED, float_format, is_inexact
from difffuzz.model.errors import BadInput
from difffuzz.model.source import Source
from difffuzz.model.verdict import CHECKS
from difffuzz.ops.op import Op
from difffuzz.ops.selection import functions_named, meant_by
from difffuzz.ops.stand_ins import StandIn
from difffuzz.programs.draw import ops_for
from difffuzz.registry import REGISTRY

SECONDS_PER_CHECK = 5  # of one op
MIN_SECONDS = 20
MAX_OPS_TIMED = 500  # more share the time of so many, so that `--all` does not grow with them
MIN_OPS_SURVEYED = 100
PROGRAM_SECONDS = 300
# torch has next to no kernels for the wide unsigned ones.
PROGRAM_DTYPES = tuple(x for x in ORDERED if x not in ("uint16", "uint32", "uint64"))


@dataclass(frozen=True)
class Plan:
    ops: tuple[str, ...]
    backends: tuple[str, ...]
    dtypes: tuple[str, ...]
    seed: int
    seconds: float | None = None  # either this,
    cases: int | None = None  # or this
    exhaustive: bool = False  # every value of the dtypes; `seconds` may cut that short
    share: tuple[int, int] = (0, 1)  # of the edge cases: the i-th of every n
    checks: tuple[str, ...] = CHECKS
    on_any_gpu: bool = False  # its CUDA backends are for the machines that have a device
    programs: bool = False  # it runs programs that are built from its ops, and no single calls
    functions: dict[str, list[str]] = field(default_factory=dict)  # by op, if not all that it holds
    favours_compiled: bool = False  # it was asked for by the APIs of a library that compiles
    baseline: str = ""  # a backend whose own faults are of no interest
    stand_ins: tuple[StandIn, ...] = ()
    plugins: tuple[Source, ...] = field(default_factory=lambda: tuple(REGISTRY.plugins))
    folders: tuple[str, ...] = ()  # in which workers have to look for modules too

    @property
    def budget(self) -> Budget:
        if self.cases:
            return CaseBudget(self.cases)
        return TimeBudget(self.seconds or inf, self.favours_compiled)

    @property
    def is_a_survey(self) -> bool:
        """Whether its ops are so many that time has to go where it is likeliest to pay."""
        return self._is_timed_on_libraries and len(self.ops) >= MIN_OPS_SURVEYED

    @property
    def may_start_early(self) -> bool:
        """With some of its libraries. That saves seconds, and makes its cases depend on timing."""
        return self._is_timed_on_libraries and not self.is_a_survey

    @property
    def _is_timed_on_libraries(self) -> bool:
        return not (self.cases or self.exhaustive or self.programs or self.stand_ins)

    @cached_property
    def dialects(self) -> dict[str, Dialect]:
        return {name: Spec.parse(name).dialect for name in self.backends}

    def __getstate__(self) -> dict[str, object]:
        """A plug-in's dialect exists only once that has been loaded."""
        return {name: x for name, x in vars(self).items() if name != "dialects"}

    def dtypes_of(self, op: Op, check: str) -> tuple[str, ...]:
        own = (dtype for dtype in self.dtypes if dtype in op.dtypes)
        return tuple(dtype for dtype in own if check == "value" or is_inexact(dtype))

    def searches(self, dialect: Dialect, op: Op) -> bool:
        """Of an op that has stand-ins, only those are searched."""
        stand_ins = [api for each in self.stand_ins if (api := each.api_in(op))]
        is_its = not stand_ins or any(api.library in dialect.libraries for api in stand_ins)
        return is_its and dialect.has(op)

    def checks_of(self, op: Op) -> list[str]:
        """Those that it has the dtypes and the backends for."""
        has_gradients = (
            op.is_differentiable
            and self.dtypes_of(op, "gradient")
            and any(x.transforms and self.searches(x, op) for x in self.dialects.values())
        )
        return [check for check in self.checks if check == "value" or has_gradients]


def make_plan(
    ops: Sequence[Op],
    backends: Sequence[str],
    dtypes: Sequence[str],
    seed: int,
    seconds: float | None = None,
    cases: int | None = None,
    exhaustive: bool = False,
    checks: Sequence[str] = (),
) -> Plan:
    """No backends, dtypes or checks means all. Ops that have none of those given are left out."""
    dtypes = [dtype_called(typed) for typed in dtypes]
    seconds_each = SECONDS_PER_CHECK * min(MAX_OPS_TIMED / len(ops), 1)
    if exhaustive:
        ops, dtypes = _exhaustible(ops, dtypes)
    on_any_gpu = not backends
    by_name = {spec.name: spec.dialect for spec in chosen(backends or default_backends())}
    backends, dtypes = list(by_name), tuple(dict.fromkeys(dtypes or DTYPES))
    subject = ops[0].name if len(ops) == 1 else "any of these ops"
    ops = [op for op in ops if set(dtypes) & set(op.dtypes)]
    if not ops:
        raise BadInput(f"{' or '.join(dtypes)} is not a dtype of {subject}")

    def has(backend: str, op: Op) -> bool:
        return by_name[backend].has(op)

    ops = [op for op in ops if any(has(backend, op) for backend in backends)]
    if not ops:
        raise BadInput(f"{' or '.join(backends)} does not have {subject}")
    checks = tuple(x for x in CHECKS if x in (checks or (["value"] if exhaustive else CHECKS)))
    plan = Plan((), tuple(backends), dtypes, seed, seconds, cases, exhaustive, checks=checks)
    ops = [op for op in ops if plan.checks_of(op)]
    if not ops:
        raise BadInput(
            f"there is no gradient of {subject} to check: that takes a differentiable op, "
            "a float or complex dtype, and a library with gradients"
        )
    if seconds is None and cases is None and not exhaustive:
        seconds = max(round(seconds_each * sum(len(plan.checks_of(op)) for op in ops)), MIN_SECONDS)
    needed = tuple(
        backend
        for backend in backends
        if any(has(backend, op) for op in ops)
        and ("value" in checks or by_name[backend].transforms)
    )
    names = tuple(op.name for op in ops)
    return replace(plan, ops=names, backends=needed, seconds=seconds, on_any_gpu=on_any_gpu)


def aimed(plan: Plan, names: Sequence[str], families: Sequence[str]) -> Plan:
    """At what was named, where that is less than whole ops."""
    libraries = {name.partition(".")[0] for typed in names for name in meant_by(typed)}
    compiling = {x for each in plan.dialects.values() if each.compiles for x in each.libraries}
    favours_compiled = bool(names) and not families and libraries <= compiling
    functions = functions_named(names, families)
    return replace(plan, functions=functions, favours_compiled=favours_compiled)


def with_stand_ins(plan: Plan, stand_ins: Sequence[StandIn]) -> Plan:
    if not stand_ins:
        return plan
    plan, ops = replace(plan, stand_ins=tuple(stand_ins)), [REGISTRY.ops[x] for x in plan.ops]
    used = {x: y for x, y in plan.dialects.items() if any(plan.searches(y, op) for op in ops)}
    for each in stand_ins:
        own = (op for op in ops if each.api_in(op) and plan.checks_of(op))
        if not any(each.library in x.libraries and x.has(op) for op in own for x in used.values()):
            raise BadInput(f"these backends, dtypes and checks leave no call of {each.api} to make")
    return replace(plan, backends=tuple(used))


def with_baseline(plan: Plan, baseline: str | None) -> Plan:
    """It keeps to the baseline's library, as nothing is known of any other there."""
    if baseline is None:
        return plan
    spec = Spec.parse(baseline)
    own = [x for x, dialect in plan.dialects.items() if dialect.name == spec.dialect.name]
    if not own:
        raise BadInput(f"--baseline {spec.name} is not of a library that this run tests")
    if own == [spec.name]:
        raise BadInput(f"--baseline {spec.name} is the very backend that this run tests")
    return replace(plan, backends=tuple(x for x in own if x != spec.name), baseline=spec.name)


def make_program_plan(
    ops: Sequence[Op],
    backends: Sequence[str],
    dtypes: Sequence[str],
    seed: int,
    seconds: float | None = None,
    cases: int | None = None,
    checks: Sequence[str] = (),
) -> Plan:
    """A plain backend stands for its library's compiled one."""
    specs = [_with_compiler(x) for x in chosen(backends or compiled_backends())]
    names = tuple(op.name for op in ops)
    specs = [spec for spec in specs if ops_for(spec.dialect, names)]
    if not specs:
        subject = ops[0].name if len(ops) == 1 else "any of these ops"
        raise BadInput(f"no program for {' or '.join(backends) or 'a compiler'} can have {subject}")
    dtypes = tuple(dict.fromkeys(map(dtype_called, dtypes))) or PROGRAM_DTYPES
    if unreal := [dtype for dtype in dtypes if dtype not in ORDERED]:
        raise BadInput(f"programs are of real numbers, so they take no {unreal[0]}")
    has_floats = any(map(is_inexact, dtypes))
    checks = tuple(x for x in CHECKS if x in (checks or CHECKS) and (x == "value" or has_floats))
    if not checks:
        raise BadInput("there is no gradient to check: that takes a float dtype")
    seconds = PROGRAM_SECONDS if seconds is None and cases is None else seconds
    backends = tuple(dict.fromkeys(spec.name for spec in specs))
    return Plan(names, backends, dtypes, seed, seconds, cases, checks=checks, programs=True)


def _with_compiler(spec: Spec) -> Spec:
    if spec.dialect.compiler:
        return spec
    own = (Spec.parse(name).dialect for name in compiled_backends())
    compiled = next((x for x in own if x.name == spec.dialect.name), None)
    if spec.dialect.variant or not compiled:
        able = ", ".join(name for name, dialect in dialects().items() if dialect.compiler)
        raise BadInput(f"{spec.name} runs no programs. These do: {able}")
    return spec.with_variant(compiled.variant)


def _exhaustible(ops: Sequence[Op], dtypes: Sequence[str]) -> tuple[list[Op], Sequence[str]]:
    if too_wide := [dtype for dtype in dtypes if dtype not in EXHAUSTIBLE]:
        raise BadInput(f"--exhaustive takes {', '.join(EXHAUSTIBLE)}, not {too_wide[0]}")
    unary = [op for op in ops if op.elementwise and len(op.elementwise.operands) == 1]
    if not unary:
        problem = f"{ops[0].name} is not one" if len(ops) == 1 else "none of these is one"
        raise BadInput(f"--exhaustive is for elementwise ops of one operand, and {problem}")
    return unary, dtypes or [dtype for dtype in EXHAUSTIBLE if float_format(dtype).is_half]


def shard_of(plan: Plan, index: int, count: int) -> Plan:
    """The part for one of several machines: some ops, or if those are too few, some cases.

    Each machine searches for the whole of the plan's time.
    """
    if plan.cases and plan.cases < count:
        raise BadInput(f"--cases {plan.cases} cannot be split into {count} shards")
    cases = plan.cases and len(range(index, plan.cases, count))
    if len(plan.ops) >= count and not plan.programs:
        return replace(plan, ops=plan.ops[index::count], cases=cases)
    return replace(plan, share=(index, count), cases=cases)
