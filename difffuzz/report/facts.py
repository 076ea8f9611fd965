"""Sentences about a finding that the terminal, the page and the bug report share."""

import re
from string import ascii_lowercase

from difffuzz.backends.dialects import dialect_of, plain_backends
from difffuzz.backends.script import render
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.finding import Answer, Decision, Environment, Finding, Heading, Point
from difffuzz.model.verdict import USER, ZERO_SIGN, Mismatch, OracleKind
from difffuzz.ops.selection import is_known
from difffuzz.registry import REGISTRY
from difffuzz.report.program_snippet import program_lines
from difffuzz.report.text import plain
from difffuzz.triage.priority import priority

_WHY = {
    "shape": "That is the shape that the operation gives dense operands of these shapes.",
    "dtype": "That dtype follows from the library's own rules for dense operands of these dtypes.",
    "mutation": "The call is not an in-place one, so its inputs should keep their values.",
    "aliasing": "A later write to one of the two would change the other, or fail to.",
    "crash": "The input is valid, so the call should give such a result, or else a clear error.",
    "structure": "A sparse result must also keep the invariants that its layout or its flags "
    "claim, as later operations rely on them.",
}
_WHY_TRUSTED: dict[OracleKind, str] = {
    "exact": "",
    "reference": "It was worked out from the documented definition, in float64.",
    "peer": "The two should agree; this does not show which of them is wrong.",
    "wider": "A narrower dtype should differ from that only by rounding.",
    "relation": "Both come from the same library and should agree, so one of them is wrong.",
}
ON_BASELINE = {"passes": "; the baseline passes", "unknown": "; unknown on the baseline"}
_LIBRARY_HAS_IT = {True: "has this fault too", False: "does not have this fault"}
_DECISIONS = {"reported": "reported", "wontfix": "won't fix", "false": "a false alarm"}
_OF_DERIVATIVES = (
    "A gradient has the shape and dtype of its operand, and a tangent those of the value."
)


def code_lines(finding: Finding) -> list[str]:
    """Its operands and its call."""
    if finding.case.program:
        return program_lines(finding, finding.case.program)
    if not is_known(key := finding.key):
        return [f"# To see its call, give --plugin {plain(finding.plugin)}"]
    api = REGISTRY.ops[key.op].api(key.api)
    script = render(dialect_of(key.host, key.variant), api, finding.case, spelled_out=True)
    return script.preparation + script.call


def state_of(entry: Finding | Heading) -> str:
    """In one word: its severity, unless it is fixed or no fault."""
    if entry.mismatch.caveat:
        return "expected"
    return entry.mismatch.severity if entry.status == "open" else entry.status


def of_fault(finding: Finding) -> list[tuple[str, str]]:
    facts = [
        ("expected", str(finding.mismatch.caveat or "")),
        ("priority", "" if finding.mismatch.caveat else "{}. {}".format(*priority(finding))),
        ("marked", decision_text(finding.decision) if finding.decision else ""),
        ("needs", "; ".join(finding.needs)),
        ("oracle", "" if finding.mismatch.oracle == "exact" else finding.mismatch.oracle),
        ("dtypes", dtypes_text(finding)),
        ("shows on", backends_text(finding)),
        ("modes", ", ".join(finding.modes)),
        *extent_facts(finding),
        *(("note", note) for note in worth_knowing(finding)),
        ("same as", finding.same_as),
        ("upstream", finding.upstream),
    ]
    return [(name, fact) for name, fact in facts if fact]


def of_history(finding: Finding) -> list[tuple[str, str]]:
    fixed = [("fixed in", environment_text(finding.fixed_in))] if finding.fixed_in else []
    return [
        *(("seen on", environment_text(each)) for each in finding.seen),
        *(("not on", environment_text(x)) for x in finding.passes_in if x != finding.fixed_in),
        *fixed,
        ("newest", newest_text(finding)),
    ]


def newest_text(finding: Finding) -> str:
    library, newest = finding.key.library, finding.newest
    if library == USER:
        return "It is a function of your own, which has no releases."
    if not newest:
        return f"It has not been tried on the newest release of {library}."
    outcome = "still has it" if newest.fails else "does not have it"
    return f"{library} {newest.version}, the newest release on {newest.day}, {outcome}."


def decision_text(decision: Decision) -> str:
    return ": ".join(filter(None, [_DECISIONS[decision.kind], decision.note, decision.url]))


def releases_of(finding: Finding) -> list[str]:
    """Those in which it fails, such as "torch 2.13.0"."""
    library = finding.key.host
    versions = (each.versions.get(library, "?").partition("+")[0] for each in finding.seen)
    return [f"{library} {version}" for version in dict.fromkeys(versions)]


def oracle_label(mismatch: Mismatch) -> tuple[str, str]:
    """What to call the expected result, and where it came from."""
    if mismatch.oracle == "exact":
        return "truth", "exact"
    return "expected", mismatch.oracle_name or "its declaration"


def why_right(mismatch: Mismatch) -> str:
    if mismatch.oracle_name:
        source, allowed = plain(mismatch.oracle_name), mismatch.allowed
        rounding = f" Rounding explains a gap of at most {allowed:g} here." if allowed else ""
        is_original = mismatch.key.library == USER and mismatch.oracle == "reference"
        trust = "Yours should agree with it." if is_original else _WHY_TRUSTED[mismatch.oracle]
        return f"That is what {source} gives. {trust}{rounding}"
    if mismatch.key.check == "dtype" and mismatch.key.variant:
        return "The same call gives that dtype when it is run in the plain way."
    if not mismatch.key.is_numeric:
        return (
            _OF_DERIVATIVES
            if mismatch.key.order and mismatch.key.check != "crash"
            else _WHY[mismatch.key.check]
        )
    if mismatch.key.check == "gradient":
        return (
            "That is the derivative of the exact function at the same numbers, worked out in "
            f"high precision and rounded once to {mismatch.result_dtype}. Rounding explains an "
            f"error of at most {mismatch.allowed:g} here."
        )
    if mismatch.key.symptom == ZERO_SIGN:
        return "IEEE 754, C99 or the array API standard gives this zero that sign."
    if mismatch.want.lstrip("-") in ("inf", "nan"):
        return (
            "That follows from the function's limit or domain, by the rules of C99's Annex F, "
            f"rounded to {mismatch.result_dtype}."
        )
    rounding = f"an error of at most {mismatch.allowed:g}" if mismatch.allowed else "no error"
    return (
        f"That is the result on the same numbers in exact arithmetic, rounded once to "
        f"{mismatch.result_dtype}. Rounding explains {rounding} here."
    )


def dtypes_text(finding: Finding) -> str:
    every = op.dtypes if (op := REGISTRY.ops.get(finding.key.op)) else DTYPES
    others = [name for name in every if name not in finding.dtypes]
    if len(finding.dtypes) > 8 >= len(others):
        return f"all but {', '.join(others)}" if others else "all"
    return ", ".join(finding.dtypes)


def answer_label(answer: Answer) -> str:
    return f"{answer.api} on {answer.backend}" if answer.backend else answer.api


def backends_text(finding: Finding) -> str:
    """Empty where it is only the installed library, run in the plain way."""
    return "" if set(finding.backends) <= set(plain_backends()) else ", ".join(finding.backends)


def extent_facts(finding: Finding) -> list[tuple[str, str]]:
    extents = [each for each in finding.extents if each.range]  # else the case itself says it all
    extents = [each for each in extents if not each.dtype.startswith(("int", "uint"))] or extents
    return [
        *(("range", f"{each.dtype}: {each.range}") for each in extents),
        *(("worst", f"{each.dtype}: {_point_text(each.worst)}") for each in extents),
    ]


def _point_text(point: Point) -> str:
    inputs = ", ".join(map(" = ".join, zip(ascii_lowercase, point.inputs, strict=False)))
    error = f", {point.ulps:.3g} ULP off" if point.ulps else ""
    return f"{inputs} gives {point.got} for {point.want}{error}"


def worth_knowing(finding: Finding) -> list[str]:
    notes = []
    if (is_shared := finding.key.library_has_it) is not None:
        notes.append(f"The library's own function {_LIBRARY_HAS_IT[is_shared]}.")
    if finding.hits < finding.tries:
        notes.append(f"It is intermittent: {finding.hits} of {finding.tries} identical calls fail.")
    if finding.mismatch.key.is_garbage:
        notes.append(
            "The wrong value varies between identical calls, as uninitialised memory does."
        )
    if finding.needs_vectors:
        notes.append("It depends on the CPU's vector width: scalar code does not show it.")
    return notes


def versions_text(environment: Environment) -> str:
    versions = environment.versions.items()
    return ", ".join(f"{name} {version}" for name, version in versions if name != "python")


def environment_text(environment: Environment) -> str:
    python = environment.versions.get("python", "?")
    vectors = f", {environment.vectors}" if environment.vectors else ""
    device = environment.gpu or f"{environment.cpu}{vectors}"
    variant = re.match(r"\w+:(\w+)", environment.backend)
    way = f" ({variant[1]})" if variant else ""
    return f"{versions_text(environment)}{way}, Python {python}, on {device}"
