"""A program's fault in words."""

from collections.abc import Iterator

from difffuzz.backends.program_script import subject_text
from difffuzz.investigate.answers import array_text
from difffuzz.model.outcome import Crashed, Refused
from difffuzz.model.program import Program, Step, Subject
from difffuzz.model.verdict import Mismatch
from difffuzz.programs.compiling import ProgramOutcome
from difffuzz.programs.failure import ProgramFailure

_FORMS = {
    "in-place": "{} in place",
    "out": "{} with out=",
    "foreach": "foreach {}",
    "foreach-in-place": "foreach {} in place",
    "cond": "{} in a cond",
    "loop": "{} in a loop",
    "scan": "{} in a scan",
}


def summary(failure: ProgramFailure) -> str:
    program, mismatch = failure.program, failure.mismatch
    steps = ", ".join(map(_step_name, program.steps))
    return f"{mismatch.key.api} of {steps}: {what_happens(program, mismatch)}"


def needs(failure: ProgramFailure, layer: str) -> Iterator[str]:
    """Whatever the shrinker could not take away."""
    program = failure.program
    yield f"the compiler's {layer} layer"
    if program.is_dynamic:
        yield "dynamic=True"
    if program.calls > 1:
        yield f"{program.calls} calls"
    if program.differentiated:
        yield "inputs that require gradients"
    if any(step.by_caller for step in program.steps):
        yield "inputs that share memory"
    for given in program.inputs:
        if given.first.view != "contiguous":
            yield f"{given.name} is {given.first.view}"
        if program.is_updated_for(program.calls - 1, given):
            yield f"{given.name} is updated in place between calls"
        if given.is_constant != given.is_number and not given.source:
            yield f"{given.name} is {'a constant' if given.is_constant else 'an argument'}"


def outcome_text(program: Program, mismatch: Mismatch, outcome: ProgramOutcome) -> str:
    """What its last call left in the array that the mismatch is about."""
    if isinstance(outcome, Refused | Crashed):
        return outcome.message
    if mismatch.operand is None:
        return "a result"
    subject = program.subjects[mismatch.operand]
    array = outcome[-1][subject]
    if mismatch.shared_with is not None:
        other = program.subjects[mismatch.shared_with]
        return f"{'shared' if array.overlaps(outcome[-1][other]) else 'separate'} memory"
    text = array_text(
        array.values, mismatch.at if array.values.ndim == len(mismatch.at or ()) else None
    )
    text += f" as {array.dtype}" * (mismatch.key.check == "dtype")
    return f"{subject_text(program, subject)} = {text}"


def _step_name(step: Step) -> str:
    name = step.api.rpartition(".")[2].strip("_")
    return _FORMS.get(step.form, "{}").format(step.op if name == "at" else name)


def what_happens(program: Program, mismatch: Mismatch) -> str:
    got, want = mismatch.got, mismatch.want
    if mismatch.operand is None:
        return f"{mismatch.key.symptom} ({got[:100]})"
    subject = _subject_name(program.subjects[mismatch.operand])
    if mismatch.shared_with is not None:
        other = _subject_name(program.subjects[mismatch.shared_with])
        return f"{subject} and {other} have {got}, and eagerly {want}"
    verb = "has" if mismatch.key.is_numeric else f"has the {mismatch.key.check}"
    return f"{subject} {verb} {got} where eager has {want}"


def _subject_name(subject: Subject) -> str:
    names = {"result": "the result {}", "input": "the input {}", "gradient": "the gradient by {}"}
    return names[subject.role].format(subject.name)
