"""Where a release and a CPU stand to those that an entry records."""

from packaging.version import InvalidVersion, Version

from difffuzz.backends.dialects import dialect_of
from difffuzz.model.finding import Environment, Finding
from difffuzz.ops.op import Accuracy
from difffuzz.registry import REGISTRY


def is_back(entry: Finding, where: Environment | None) -> bool:
    """Whether the entry is open again if its fault shows there. Before the fix it is not."""
    is_before_fix = where and entry.fixed_in and _is_older(entry, where, entry.fixed_in)
    return entry.status == "fixed" and not is_before_fix


def is_a_regression(entry: Finding, where: Environment | None) -> bool:
    """If its fault shows there. One that comes and goes may have passed that release by luck."""
    here, fix = (x and x.versions.get(entry.key.library) for x in (where, entry.fixed_in))
    is_same_release = bool(here) and here == fix  # a user's code has none
    return is_back(entry, where) and not (is_same_release and _shows_by_luck(entry))


def can_be_fixed_in(entry: Finding, where: Environment) -> bool:
    """A release from before the fault lacks it too."""
    return not any(_is_older(entry, where, seen) for seen in entry.seen)


def may_be_down_to_the_cpu(entry: Finding, where: Environment) -> bool:
    """Whether a pass there is no sign of a fix.

    BLAS and oneDNN choose their own kernels, so `needs_vectors` does not know of every such fault.
    Nothing is known of one in those on a CPU that it was never seen on, whatever the release.
    """
    if (library := entry.key.library) not in where.versions:
        return False  # a user's code has no releases, and is mended between two runs
    releases = {seen.versions.get(library) for seen in entry.seen}
    is_unfixed = not is_back(entry, where)
    is_same_release = is_unfixed and where.versions.get(library) in releases
    is_same_cpu = any(
        seen.vectors == where.vectors or (seen.cpu == where.cpu and seen.backend != where.backend)
        for seen in entry.seen
    )
    is_in_a_kernel = (
        entry.key.is_numeric
        and not entry.key.variant
        and dialect_of(library).has_kernels_by_cpu(REGISTRY.ops[entry.key.op], entry.case)
    )
    is_unknown = is_in_a_kernel and is_unfixed and bool(where.vectors)
    return (entry.needs_vectors or is_same_release or is_unknown) and not is_same_cpu


def must_show_in(entry: Finding, where: Environment) -> bool:
    """Whether the fault has to show there. If it does not, difffuzz has stopped seeing it."""
    key = entry.key
    release = where.versions.get(key.library)
    alike = [seen for seen in entry.seen if seen.versions.get(key.library) == release]
    if is_back(entry, where) or _shows_by_luck(entry) or not (release and alike):
        return False
    # CPUs of one name may get other kernels from BLAS, which lose other digits.
    is_slight = entry.mismatch.severity == "precision" and not entry.case.program
    if is_slight and dialect_of(key.library).has_kernels_by_cpu(REGISTRY.ops[key.op], entry.case):
        return False
    if (where.cpu, where.vectors, where.gpu) in {(x.cpu, x.vectors, x.gpu) for x in alike}:
        return True
    if entry.case.program:  # a compiler writes other code for another CPU
        return False
    # Another CPU runs other kernels, but the same logic around them.
    op = REGISTRY.ops[key.op]
    is_logic = not key.is_numeric or op.is_sparse or op.accuracy_on(entry.case) is Accuracy.EXACT
    return is_logic and entry.mismatch.severity == "wrong" and not entry.needs_vectors


def _shows_by_luck(entry: Finding) -> bool:
    """Memory that is not the call's own may be mapped, and may even hold the right number."""
    return entry.is_intermittent or entry.key.is_garbage or "SIGSEGV" in entry.mismatch.got


def _is_older(entry: Finding, left: Environment, right: Environment) -> bool:
    try:
        ours, theirs = (
            Version(Version(x.versions[entry.key.library]).public) for x in (left, right)
        )
    except (KeyError, InvalidVersion):
        return False
    return ours < theirs
