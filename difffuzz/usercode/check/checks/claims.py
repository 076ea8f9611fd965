"""What a check may say that it has checked, and what it has to say that it has not."""

from collections.abc import Collection, Iterator

from difffuzz.usercode.check.checks.run import (
    AGAINST,
    FLOAT64,
    GRADIENTS,
    LAYOUT,
    MODES,
    MUTATION,
    CheckGroup,
    Checks,
)


def claims_of(checks: Checks, failed: Collection[CheckGroup]) -> list[str]:
    """A check that was planned, and could never rule, is left out."""
    counts, other = checks.counts, checks.other and checks.other.name
    has_gradients = counts["refereed"] or GRADIENTS in failed
    claims = [
        (MUTATION, "inputs unchanged", True),
        (AGAINST, f"values against {other}", True),
        (FLOAT64, "float64", checks.has_narrow_floats),
        (MODES, "compiled against eager", True),
        (LAYOUT, "strided inputs", counts["strided"]),
        (GRADIENTS, "gradients", has_gradients),
        (GRADIENTS, f"gradients against {other}", has_gradients and counts["against"]),
    ]
    return [words for group, words, was_done in claims if group in checks.groups and was_done]


def caveats_of(checks: Checks) -> Iterator[str]:
    counts, name, other = checks.counts, checks.function.name, checks.other and checks.other.name
    if counts["undecided"] > counts["refereed"]:
        yield "Most finite differences did not converge, so a wrong gradient may pass."
    if counts["departs"]:
        yield f"The gradient of {other} is not the slope of its values, so {name} is held to that."
    if counts["other raised"]:
        yield f"{other} raised on {counts['other raised']:,} inputs, which were not compared."
    if opaque := checks.function.opaque:
        yield f"Results of the type {', '.join(opaque)} cannot be looked into, and are not checked."
    if checks.function.is_compiled and MODES not in checks.groups and FLOAT64 in checks.groups:
        yield f"The compiler left all of {name} to run eagerly."
