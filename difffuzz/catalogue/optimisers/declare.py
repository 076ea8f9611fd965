"""How an optimiser is drawn, run and judged.

`a` is a parameter, and `b` its gradient at each step. `c` is a second parameter. Its gradients `d`
are those of the last steps, so that it can start late, or never. The result is both, flattened.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from difffuzz.catalogue.layers.declare import ordinary
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.judge.oracle import Call
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import INEXACT, Array, FloatFormat, Shape, float_format
from difffuzz.model.options import Option
from difffuzz.model.verdict import OracleKind
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import need, reading_everything
from difffuzz.ops.op import Op
from difffuzz.ops.options import Choices, options_for
from difffuzz.oracles.estimate import Estimator

Algorithm = Callable[..., Array]  # of a parameter and its gradients: the parameter at the end

MAX_STEPS = 16
IMPORTED = ("torch._dynamo",)  # by the first optimiser that is made
# A step is as large as the parameter. So one that is skipped or wrong shows, even in a half type.
RATES = (0.5, 1.0, 0.25)
ON_OR_OFF = (True, False)
DECAY = {"weight_decay": (0.125, 0.25)}
MAXIMIZE = {"maximize": (True,)}
BETAS = {"beta1": (0.5, 0.75), "beta2": (0.75, 0.5, 0.875)}
# Both sides of each width of vector, and lengths that leave a tail.
_LENGTHS = (1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 64, 65, 100, 129, 257, 300, 513)

_STEPS = """
first = a.detach().clone()
if c is not None:
    second = c.detach().clone()
optimiser = {path}(
    [{{"params": [first]}}, {{"params": [second], "lr": second_lr}}] if second_lr
    else [first, omitted if c is None else second],
    lr=torch.tensor(lr, dtype=torch.float64) if lr_as_tensor else lr if lr else omitted,
    {keywords}
)
for step in range(shapes[1][0]):
    first.grad = b[step].detach().{gradient}
    if d is not None and shapes[3][0] == shapes[1][0]:
        second.grad = d[step].detach().{gradient}
    elif d is not None:
        if step >= shapes[1][0] - shapes[3][0]:
            second.grad = d[step - (shapes[1][0] - shapes[3][0])].detach().{gradient}
    optimiser.step()
(torch.cat([{first}.flatten(), {second}.flatten()]) if c is not None else {first}.flatten()){then}
"""


class Unsaid(Exception):
    """The documented algorithm does not settle the result."""


class Documented(Estimator):
    """The algorithm, run on each parameter alone. A complex number is two real ones to it."""

    kind: OracleKind = "reference"
    name = "its documented algorithm"

    def __init__(self, algorithm: Algorithm) -> None:
        self._algorithm = algorithm

    def estimate(self, call: Call, case: Case) -> Array | None:
        arrays = [np.ascontiguousarray(x.values) for x in case.operands]
        given = {**case.options, "limits": float_format(call.outcome.dtype)}
        groups = (given, given | {"lr": given["second_lr"]} if "second_lr" in given else given)
        results = []
        for start, gradients, group in zip(arrays[::2], arrays[1::2], groups, strict=False):
            gradients = -gradients if group.get("maximize") else gradients
            options = options_for(self._algorithm, group)
            try:
                end = self._algorithm(start.view(float), gradients.view(float), **options)
            except Unsaid:
                return None
            results.append(end.ravel().view(start.dtype))
        return np.concatenate(results + [x.ravel() for x in arrays[2 * len(results) :]])


def numbered(gradients: Array) -> Iterator[tuple[int, Array]]:
    return enumerate(gradients, 1)


def root(moment: Array, limits: FloatFormat) -> Array:
    """Of a second moment that is to be divided by."""
    if (moment < limits.tiny).any():
        raise Unsaid("the dtype cannot hold the moment")
    return np.asarray(np.sqrt(moment))


def pair(keyword: str, first: str, second: str, defaults: tuple[Any, Any]) -> dict[str, str]:
    """For `spelling`: two options that go to the optimiser as one tuple."""
    both = f"({first} or {defaults[0]}, {second} or {defaults[1]})"
    return {first: f"{keyword}={both} if {first} or {second} else omitted", second: ""}


def any_shape(d: Drawing) -> Shape:
    return d.shape([2, 2, 3, 4], least=1) if d.pick(False, False, True) else (d.pick(*_LENGTHS),)


def ordinary_gradients(d: Drawing, shape: Shape) -> Dense:
    return ordinary(d, shape, 0.5, 2)


def _arguments(
    ways: Sequence[str],
    shape_of: Callable[[Drawing], Shape],
    gradients: Callable[[Drawing, Shape], Dense],
) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        steps, operands = d.pick(2, 1, 3, 3, 4, 6, 8), []
        for count in (steps, d.pick(steps, d.integer(1, steps)))[: d.pick(1, 2)]:
            shape = shape_of(d)
            # From zero, the result is the update alone, however small that is.
            start = d.holding(np.zeros(shape)) if d.sometimes() else ordinary(d, shape, high=1)
            operands += [start, gradients(d, (count, *shape))]
        # They exclude each other, and only a GPU can capture.
        kernels = [x for x in ways if x in ("foreach", "fused")]
        way = d.pick("", *kernels) if d.integer(0, 7) else d.pick("", *ways)
        options: dict[str, Option] = {each: each == way for each in ways}
        options["lr_as_tensor"] = False
        if not d.sometimes():
            options |= {"lr": d.pick(*RATES), "lr_as_tensor": d.sometimes()}
            options |= d.some(second_lr=0.75) if len(operands) > 2 else {}
        return operands[: 3 if d.integer(0, 9) == 9 else 4], options

    return drawing(draw)


def _flattened(
    a: Array, b: Array, c: Array | None = None, d: Array | None = None, *, second_lr: float = 0.0
) -> Shape:
    need(a.size and b.shape[1:] == a.shape and 0 < len(b) <= MAX_STEPS, "these are no gradients")
    need(a.ndim and (c is None or c.ndim), "a parameter has no axis")
    if c is None:
        need(not second_lr, "there is no second parameter")
        return (a.size,)
    need(d is None or (d.shape[1:] == c.shape and 0 < len(d) <= len(b)), "these are no gradients")
    need(c.size and second_lr >= 0, "the second group is off")
    return (a.size + c.size,)


def optimiser(
    name: str,
    algorithm: Algorithm,
    choices: Choices,
    *,
    ways: str = "foreach differentiable capturable",
    spelling: Mapping[str, str] = {},
    gradient: str = "clone()",
    result: str = "{}",
    then: str = "",
    shapes: Callable[[Drawing], Shape] = any_shape,
    gradients: Callable[[Drawing, Shape], Dense] = ordinary_gradients,
    requires: Callable[[Case], bool] = lambda case: True,
    **details: Any,
) -> Op:
    """The op of the class `torch.optim.NAME`.

    `ways` are the keywords that choose an implementation. `spelling` is for the options that are
    not keywords of their own name. `gradient`, `result` and `then` are pieces of the template.
    """
    choices = {**choices, **dict.fromkeys(ways.split(), ON_OR_OFF)}
    passed = (spelling.get(option, f"{option}={option}") for option in choices)
    template = _STEPS.format(
        path=(path := f"torch.optim.{name}"),
        keywords=", ".join(filter(None, passed)),
        gradient=gradient,
        first=result.format("first"),
        second=result.format("second"),
        then=then,
    )

    def is_valid(case: Case) -> bool:
        is_alike = len({x.dtype for x in case.operands}) == 1
        has_rate = "lr" in case.options or not any(
            map(case.options.get, ("lr_as_tensor", "second_lr"))
        )
        return is_alike and has_rate and requires(case)

    return Op(
        name.lower(),
        "optimiser",
        _arguments(ways.split(), shapes, gradients),
        reading_everything(_flattened),
        spellings=[spelled(template, path=path, needs=IMPORTED)],
        oracles=[Documented(algorithm)],
        choices={"lr": RATES, "lr_as_tensor": ON_OR_OFF, **choices},
        requires=is_valid,
        **{"dtypes": INEXACT, "differentiable": False, "is_structured": True, **details},
    )
