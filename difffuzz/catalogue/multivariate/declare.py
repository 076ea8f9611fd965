"""One op for a distribution. Its option `quantity` says what is asked of it.

A quantity's formula is of one event of each operand. The axes before those broadcast, as a batch.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from inspect import Parameter, Signature
from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from difffuzz.catalogue.multivariate.calls import Batches, Call
from difffuzz.catalogue.multivariate.parts import Part, Setting
from difffuzz.exact.terms import each, exp, sqrt
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import OPERAND_NAMES, Case
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape, cast
from difffuzz.model.options import Option
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Op
from difffuzz.ops.options import Choices, options_for

MAX_SIDE = 8
# Each changes how one library is called, and means nothing to the others.
_MANNERS: Choices = {"frozen": (True,), "validate_args": (False,), "short": (True,)}
_IMPORTED = {"scipy": ("scipy.stats",), "jax": ("jax.scipy.stats",)}
_BATCHES = ((), (3,), (2,), (2, 3), (1,), (3, 1, 2))
_NONE: Choices = {}
_UNITS = (1e-3, 1e3, 1e-8, 1e8)


class Quantity(NamedTuple):
    formula: Callable[..., Any]
    axes: str = ""  # of its result, in the letters of the parts
    more: tuple[Part, ...] = ()  # the operands after the parameters
    requires: Callable[..., Any] = lambda *operands: True  # of the operands' values


def _with_derived(sizes: Mapping[str, int]) -> dict[str, int]:
    """`j` is one less than `k`, and `t` counts the places under the diagonal of a k by k matrix."""
    of_t = (1 + isqrt(1 + 8 * sizes.get("t", 0))) // 2
    k = sizes.get("k", sizes["j"] + 1 if "j" in sizes else of_t)
    return {**sizes, "k": k, "j": k - 1, "t": k * (k - 1) // 2, "2": 2, "3": 3}


def _then(function: Callable[[Any], Any], first: Quantity) -> Quantity:
    def formula(*operands: Any, **options: Any) -> Any:
        return function(first.formula(*operands, **options))

    formula.__wrapped__ = first.formula  # type: ignore[attr-defined]
    return first._replace(formula=formula)


_FOLLOWING: Mapping[str, tuple[str, Callable[[Any], Any]]] = {
    "density": ("log_density", exp),
    "perplexity": ("entropy", exp),
    "stddev": ("variance", partial(each, sqrt)),
}


def _element(formula: Callable[..., Any], at: Shape, *operands: Any) -> Any:
    return np.asarray(formula(*operands))[at]


class _Law(NamedTuple):
    parameters: Sequence[Part]
    quantities: Mapping[str, Quantity]
    always: Choices
    least: int
    is_batched: bool
    requires: Callable[..., Any]

    def parts(self, quantity: Any) -> list[Part]:
        return [*self.parameters, *self.quantities[quantity].more]

    def draw(self, d: Drawing) -> Drawn:
        # From one seed, as Hypothesis would keep to the first few of so many choices.
        rng, is_extreme = d.rng(), d.sometimes()

        def pick(*choices: Any) -> Any:
            return choices[rng.integers(len(choices))]

        options: dict[str, Option] = {"quantity": pick(*d.scope.among(self.quantities))}
        options |= {name: pick(*values) for name, values in self.always.items()}
        sizes = {"k": max(pick(1, 2, 2, 3, 3, 3, 4), self.least), "m": pick(2, 3), "s": pick(6, 8)}
        sizes = _with_derived(sizes)
        setting = Setting(rng, options | sizes, pick(*_UNITS) if is_extreme else 1, is_extreme)
        batch, has_one_law = pick(*_BATCHES, (3,), ()), not self.is_batched or pick(True, False)
        operands = []
        for place, part in enumerate(self.parts(options["quantity"])):
            own = pick(batch, batch, batch, batch[1:], (*batch[:-1], 1)[: len(batch)])
            own = () if has_one_law and place < len(self.parameters) else own
            operands.append(d.holding(part.draw(setting, (*own, *(sizes[x] for x in part.axes)))))
        return operands, options

    def gather(self, *operands: Array, quantity: str, **options: Any) -> Gathered:
        parts, asked = self.parts(quantity), self.quantities[quantity]
        batches, lengths = [], set()
        for part, operand in zip(parts, operands, strict=True):
            need((rank := operand.ndim - len(part.axes)) >= 0, "an operand has too few axes")
            batches.append(operand.shape[:rank])
            lengths |= set(zip(part.axes, operand.shape[rank:], strict=True))
        sizes = _with_derived(dict(lengths))
        need(all(0 < n == sizes[x] <= MAX_SIDE for x, n in lengths), "the events do not fit")
        need(sizes["k"] >= self.least or not lengths, "an event is too small")
        batch = np.broadcast_shapes(*batches)
        need(all(batch), "the batch is empty")
        shape = (*batch, *(sizes[x] for x in asked.axes))

        def formula(*events: Any) -> Any:
            read = (part.read(x) for part, x in zip(parts, events, strict=True))
            return asked.formula(*read, **options_for(asked.formula, options))

        pieces, fresh = [], (1,) * len(asked.axes)
        for own, operand in zip(batches, operands, strict=True):
            event = operand.shape[len(own) :]
            pieces.append(np.broadcast_to(operand.reshape(own + fresh + event), shape + event))
        return Gathered(shape, pieces, lambda at: (formula, at[len(batch) :]))

    @np.errstate(all="ignore")
    def is_valid(self, case: Case) -> bool:
        quantity, values = case.options["quantity"], [x.values for x in case.operands]
        values = [cast(x, "float64") for x in values]
        if len({x.dtype for x in case.operands}) > 1:
            return False
        if not all(np.all(x.admits(y)) for x, y in zip(self.parts(quantity), values, strict=True)):
            return False
        own = values[: len(self.parameters)]
        tests = [(self.requires, own), (self.quantities[str(quantity)].requires, values)]
        return all(np.all(test(*x, **options_for(test, case.options))) for test, x in tests)

    def fits(self, batches: Batches, case: Case) -> bool:
        pairs = zip(self.parts(case.options["quantity"]), case.operands, strict=True)
        ranks, count = [len(x.shape) - len(part.axes) for part, x in pairs], len(self.parameters)
        return (
            all(rank <= batches.of_parameters for rank in ranks[:count])
            and all(batches.least <= rank <= batches.of_points for rank in ranks[count:])
            and not (batches.squeezes and any(1 in x.shape for x in case.operands))
        )

    def api(self, call: Call, options: Iterable[str]) -> Api:
        texts = (x.text.format(y) for x, y in zip(self.parts(call.quantity), OPERAND_NAMES))  # noqa: B905
        return Api(
            call.path,
            template=call.template.format(*texts),
            options=dict.fromkeys(options),
            takes=lambda case: (
                case.options["quantity"] == call.quantity
                and self.fits(call.batches, case)
                and call.takes(case)
            ),
            functions=(call.quantity,),
            needs=_IMPORTED.get(call.path.partition(".")[0], ()),
        )


def law(
    name: str,
    parameters: Sequence[Part],
    quantities: Mapping[str, Quantity],
    *calls: Call,
    always: Choices = _NONE,
    choices: Choices = _NONE,
    least: int = 1,
    requires: Callable[..., Any] = lambda *parameters: True,
) -> Op:
    """`always` has the options that each case gives, and `choices` those that it may leave out.

    `least` is the least `k`. `requires` is of the parameters' values.
    """
    known = dict(quantities)
    known |= {x: _then(f, known[y]) for x, (y, f) in _FOLLOWING.items() if y in known}
    known = {x.quantity: known[x.quantity] for x in calls}
    is_batched = any(x.batches.of_parameters for x in calls)
    own = _Law(parameters, known, always, least, is_batched, requires)
    manners = {x: y for x, y in _MANNERS.items() if any(x in call.template for call in calls)}

    def gather(*operands: Array, **options: Any) -> Gathered:
        return own.gather(*operands, **options)

    gather.__signature__ = Signature(  # type: ignore[attr-defined]
        [
            Parameter("operands", Parameter.VAR_POSITIONAL),
            *(Parameter(x, Parameter.KEYWORD_ONLY) for x in ("quantity", *always)),
            *(Parameter(x, Parameter.KEYWORD_ONLY, default=None) for x in (*choices, *manners)),
        ]
    )
    return Op(
        name,
        "distribution",
        drawing(own.draw),
        gather,
        _element,
        spellings=[own.api(x, ["quantity", *always, *manners]) for x in calls],
        dtypes=FULL_FLOATS,
        requires=own.is_valid,
        choices={"quantity": tuple(known), **always, **choices, **manners},
        is_structured=True,
    )
