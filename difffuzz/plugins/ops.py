"""`difffuzz.define_op`."""

import re
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, Signature
from typing import Any

from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.elementwise import Argument, Elementwise
from difffuzz.generate.shapes import LENGTHS
from difffuzz.model.case import OPERAND_NAMES
from difffuzz.model.dtype_names import dtype_called
from difffuzz.model.dtypes import FLOATS, Array
from difffuzz.model.errors import BadInput
from difffuzz.model.options import Option
from difffuzz.ops import gathers
from difffuzz.ops.gathers import Gather, Gathered, need
from difffuzz.ops.op import Op, ResultDtype
from difffuzz.oracles.reference import Reference

MAX_LENGTH = 129  # of a named axis
_AXES = r"\(((?:\w+(?:,\w+)*)?)\)"

Core = tuple[str, ...]  # the names of an array's last axes


def define_op(
    name: str,
    reference: Callable[..., Any],
    apis: Sequence[str],
    *,
    signature: str = "()->()",
    options: Mapping[str, Sequence[Option]] | None = None,
    dtypes: Sequence[str] = FLOATS,
) -> Op:
    """An op for a plug-in's `OPS`.

        def rms_norm(a, b, *, eps):
            return a / np.sqrt((a**2).mean(-1, keepdims=True) + eps) * b

        OPS = [
            difffuzz.define_op(
                "my_rms_norm",
                rms_norm,
                ["mylib.rms_norm(a, b, eps=eps)"],
                signature="(d),(d)->(d)",
                options={"eps": [1e-5, 0.1]},
            )
        ]

    `reference` says what is right. It gets NumPy arrays in float64, and the options by keyword.
    Each of `apis` is a call, in which `a`, `b` and so on are the operands. `signature` names their
    last axes, as for `numpy.vectorize`; the first operand may have further ones before those.
    """
    if not (name.isascii() and name.isidentifier()):
        raise BadInput(f"an op's name is a word of letters, digits and _, and not {name[:40]!r}")
    inputs, output = _parsed(signature)
    choices = {option: tuple(values) for option, values in (options or {}).items()}
    is_elementwise = not any([*inputs, output])
    arguments = Elementwise((Argument(may_be_number=False),) * len(inputs))

    def with_every_option(*operands: Array, **given: Option) -> Any:
        return reference(*operands, **given)

    return Op(
        name,
        "plugin",
        arguments if is_elementwise else _arguments(inputs),
        _with_options(_gather(inputs, output), list(choices)),
        spellings=[apis] if isinstance(apis, str) else list(apis),
        dtypes=tuple(map(dtype_called, dtypes)),
        result_dtype=ResultDtype.UNRULED,
        requires=lambda case: len({x.dtype for x in case.arrays}) == 1,
        choices=choices,
        oracles=[Reference(_with_options(with_every_option, list(choices)))],
    )


def _parsed(signature: str) -> tuple[list[Core], Core]:
    text = signature.replace(" ", "")
    if not re.fullmatch(rf"{_AXES}(,{_AXES})*->{_AXES}", text):
        raise BadInput(f"{signature[:60]!r} is not a signature, such as (m,k),(k,n)->(m,n)")
    *inputs, output = (tuple(filter(None, x.split(","))) for x in re.findall(_AXES, text))
    if len(inputs) > len(OPERAND_NAMES) or not set(output) <= set().union(*inputs):
        raise BadInput(f"{signature[:60]!r} has over 8 operands, or a result with an unknown axis")
    return inputs, output


def _arguments(inputs: Sequence[Core]) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        lengths = {name: d.side() for core in inputs for name in core}
        if d.sometimes() and not d.scope.is_small:
            lengths[d.pick(*lengths)] = d.pick(*(x for x in LENGTHS if x <= MAX_LENGTH))
        shapes = [tuple(lengths[name] for name in core) for core in inputs]
        shapes[0] = (*d.shape([0, 1, 1, 2], most=0, least=1), *shapes[0])
        return [d.array(shape) for shape in shapes], {}

    return drawing(draw)


def _gather(inputs: Sequence[Core], output: Core) -> Gather:
    def gather(*operands: Array, **_: Option) -> Gathered:
        need(len(operands) == len(inputs), "it takes another number of operands")
        if not any(inputs):
            return gathers.broadcast(*operands)
        lengths: dict[str, int] = {}
        for place, (array, core) in enumerate(zip(operands, inputs, strict=True)):
            need(array.size and array.ndim >= len(core), "an operand is empty, or lacks an axis")
            need(place == 0 or array.ndim == len(core), "only the first operand has a batch")
            for name, side in zip(core[::-1], array.shape[::-1], strict=False):
                need(lengths.setdefault(name, side) == side, f"the axes called {name} differ")
        batch = operands[0].shape[: operands[0].ndim - len(inputs[0])]
        shape = (*batch, *(lengths[name] for name in output))
        pairs = zip(operands, inputs, strict=True)
        return Gathered(shape, [gathers.spread(shape, x, len(y), len(output)) for x, y in pairs])

    return gather


def _with_options(function: Callable[..., Any], names: Sequence[str]) -> Callable[..., Any]:
    """An op's options are read from signatures, and one with no default is in every case."""
    parameters = [Parameter("operands", Parameter.VAR_POSITIONAL)]
    parameters += [Parameter(name, Parameter.KEYWORD_ONLY) for name in names]
    vars(function)["__signature__"] = Signature(parameters)
    return function
