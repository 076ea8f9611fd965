"""A program's entry as code: the function, and a script that runs it eagerly and compiled."""

from difffuzz.backends.dialects import dialect_of
from difffuzz.backends.program_script import ProgramWriter, indented, subject_text
from difffuzz.model.finding import Finding
from difffuzz.model.program import Program
from difffuzz.model.verdict import Mismatch
from difffuzz.ops.steps import shapes_by_call


def program_lines(finding: Finding, program: Program) -> list[str]:
    """The function, and each call of it."""
    writer = _writer(finding)
    lines = writer.lines(program)
    return [*writer.definition(program, lines), *_calls(writer, program, lines, "program")]


def program_script(finding: Finding, program: Program) -> list[str]:
    """It fails by an assertion while the fault is there."""
    writer, mismatch = _writer(finding), finding.mismatch
    compiler = writer.compiler
    lines = writer.lines(program)
    calls = _calls(writer, program, lines, "function")
    return [
        *writer.definition(program, lines),
        "",
        "def run(function):",
        *indented([*calls, f"return {_returning(program, mismatch)}"]),
        "",
        *compiler.wrapping(compiler.layers[-1], is_dynamic=program.is_dynamic),
        *compiler.eagerly(program.steps, ["want = run(program)"]),
        *_checking(mismatch),
    ]


def _writer(finding: Finding) -> ProgramWriter:
    return ProgramWriter(dialect_of(finding.key.library, finding.key.variant), spelled_out=True)


def _calls(writer: ProgramWriter, program: Program, lines: list[str], function: str) -> list[str]:
    shapes = shapes_by_call(program)
    return [x for each in enumerate(shapes) for x in writer.call(program, lines, function, *each)]


def _returning(program: Program, mismatch: Mismatch) -> str:
    """What the fault shows in."""
    if mismatch.operand is None:
        return "results"
    subject = subject_text(program, program.subjects[mismatch.operand])
    if mismatch.shared_with is not None:
        other = subject_text(program, program.subjects[mismatch.shared_with])
        left, right = (f"{x}.untyped_storage().data_ptr()" for x in (subject, other))
        return f'"shared" if {left} == {right} else "separate"'
    if mismatch.at is not None:
        return f"{subject}{list(mismatch.at) or ''}.item()"
    return f"tuple({subject}.shape)" if mismatch.key.check == "shape" else f"{subject}.dtype"


def _checking(mismatch: Mismatch) -> list[str]:
    if mismatch.key.check == "crash":
        complaint = '    raise AssertionError("it only runs eagerly") from error'
        return ["try:", "    run(compiled)", "except Exception as error:", complaint]
    is_rough = mismatch.allowed and "inf" not in mismatch.want
    test = f"abs(got - want) <= {mismatch.allowed:g}" if is_rough else "got == want"
    return ["got = run(compiled)", f'assert {test}, f"got {{got}}, and eagerly {{want}}"']
