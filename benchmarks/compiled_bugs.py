"""Publicly reported miscompilations. The people in the linked threads found them; the tests of
whether a finding is the same fault are ours, and go by its steps."""

from collections.abc import Callable
from typing import NamedTuple

from difffuzz.catalogue.motifs.groups import TRANSPOSES
from difffuzz.model.finding import Finding

TORCH = "https://github.com/pytorch/pytorch/issues/"
XLA = "https://github.com/openxla/xla/issues/"
SCATTERS = ("index_fill", "index_add", "index_copy", "setitem", "add_at", "scatter", "scatter_add")


class CompiledBug(NamedTuple):
    name: str
    link: str
    shows_in: Callable[[Finding], bool]


def has(*wanted: str | tuple[str, ...], check: str = "", also=lambda program: True):
    """A silent fault with these steps in this order. `op:form` asks for a form too."""

    def shows_in(finding: Finding) -> bool:
        program = finding.case.program
        if not program or finding.key.check == "crash" or check not in ("", finding.key.check):
            return False
        steps = ({step.op, f"{step.op}:{step.form}", f":{step.form}"} for step in program.steps)
        choices = ({each} if isinstance(each, str) else set(each) for each in wanted)
        return all(any(x & names for names in steps) for x in choices) and also(program)

    return shows_in


def option(name: str, test=bool):
    return lambda program: any(test(x.options[name]) for x in program.steps if name in x.options)


def never(finding: Finding) -> bool:
    """For a fault in code that no program has."""
    return False


def has_a_gradient_after_a_write(finding: Finding) -> bool:
    """Something is computed from an input, which is then written to, before or after a product."""
    orders = (("mul", ":in-place"), (":in-place", "mul"))
    if not any(has(*order, check="gradient")(finding) for order in orders):
        return False
    program = finding.case.program
    place, write = next((i, x) for i, x in enumerate(program.steps) if x.writes)
    is_input = write.result in (each.name for each in program.inputs)
    return is_input and any(write.result in x.reads for x in program.steps[:place])


def passes_an_option(program) -> bool:
    return any(step.passed_options for step in program.steps)


def overlaps_and_has_no_write(program) -> bool:
    overlaps = all(0 in step.options.get("strides", (0,)) for step in program.steps)
    return overlaps and not any(step.writes for step in program.steps)


def is_not_contiguous(program) -> bool:
    views = (each.first.view != "contiguous" for each in program.inputs)
    return any(views) or program.steps[0].op in TRANSPOSES


POOLS = tuple(f"avg_pool{rank}d" for rank in (1, 2, 3))
OVERLAPPING_VIEWS = ("expand", "broadcast_to", "sliding_windows", "as_strided")
MIRRORS = ("flip", "roll")

COMPILED_BUGS = [
    CompiledBug("atan2-of-known-zeros", f"{XLA}44705", has("atan2")),
    CompiledBug("nested-dynamic-slices", f"{XLA}49121", has("dynamic_slice", "dynamic_slice")),
    CompiledBug("tensor-of-a-size", f"{TORCH}196467", never),
    CompiledBug(
        "avg-pool-ceil-gradient",
        f"{TORCH}198119",
        has(POOLS, check="gradient", also=option("ceil_mode")),
    ),
    CompiledBug("recomputed-after-a-write", f"{TORCH}197039", has_a_gradient_after_a_write),
    CompiledBug("chained-torch-scans", f"{TORCH}153679", never),
    CompiledBug(
        "stale-float-option",
        f"{TORCH}197889",
        has(also=lambda x: x.calls > 1 and passes_an_option(x)),
    ),
    CompiledBug(
        "symbolic-fill-not-cast",
        f"{TORCH}194062",
        has(("full", "full_like"), also=passes_an_option),
    ),
    CompiledBug(
        "nearest-same-size",
        f"{TORCH}175154",
        has(("interpolate", "resample"), also=option("scale_factor")),
    ),
    CompiledBug("floor-divide-rounds-up", f"{TORCH}197895", has("floor_divide", check="value")),
    CompiledBug("attention-other-axis", f"{TORCH}196468", has("matmul", "softmax", "matmul")),
    CompiledBug(
        "flat-argmax-permuted",
        f"{TORCH}193751",
        has(("argmax", "argmin"), also=lambda x: is_not_contiguous(x) and not option("axis")(x)),
    ),
    CompiledBug(
        "tiled-reduction-tail", f"{TORCH}196681", has("pad", "matmul", also=is_not_contiguous)
    ),
    CompiledBug(
        "scatter-into-expanded",
        f"{TORCH}183986",
        has(OVERLAPPING_VIEWS, SCATTERS, also=overlaps_and_has_no_write),
    ),
    CompiledBug("as-strided-of-a-clone", f"{TORCH}197489", has("same_tensor", "as_strided")),
    CompiledBug("foreach-of-own-mirror", f"{TORCH}198033", has(MIRRORS, ":foreach-in-place")),
    CompiledBug(
        "copy-of-own-mirror",
        f"{TORCH}198270",
        has(tuple(f"{x}:in-place" for x in SCATTERS), MIRRORS, "copy_into:in-place"),
    ),
    CompiledBug("resize-of-a-view", f"{TORCH}191449", has("resize_in_place:in-place")),
    CompiledBug(
        "scatter-result-is-input",
        f"{TORCH}195451",
        has(
            ("slice_scatter", "select_scatter", "diagonal_scatter", *SCATTERS),
            "copy_into:in-place",
            check="aliasing",
        ),
    ),
    CompiledBug(
        "repeated-computed-indices", f"{TORCH}197582", has("arange", "getitem", "setitem:in-place")
    ),
]
