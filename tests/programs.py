"""Writing a program by hand, for a test."""

from difffuzz.model.program import Input, Program, Step
from difffuzz.registry import REGISTRY


def step(line, library="torch", **how):
    """From text such as "y1 = sum x1", with its options and any other field as keywords."""
    result, _, op, *arguments = line.split()
    fields = {name: how.pop(name) for name in list(how) if name in Step.__dataclass_fields__}
    api = next(each.name for each in REGISTRY.ops[op].apis if each.library == library)
    return Step(result, op, fields.pop("api", api), tuple(arguments), how, **fields)


def program(operands, *steps, outputs=None, by=()):
    """Its inputs are x1, x2 and so on. Unless it is told, it returns its last step's result."""
    names = (f"x{number}" for number in range(1, len(operands) + 1))
    inputs = (Input(x, (y,), needs_gradient=x in by) for x, y in zip(names, operands, strict=True))
    return Program(tuple(inputs), steps, (steps[-1].result,) if outputs is None else outputs)
