"""How a loss is reduced over its samples, and the ways in which torch is told that."""

from functools import wraps
from inspect import Parameter
from typing import Any

from difffuzz.catalogue.networks.declare import check, in_float32_range
from difffuzz.exact import terms
from difffuzz.exact.number import Number
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import FLOATS, Array
from difffuzz.ops.gathers import Gather, Gathered
from difffuzz.ops.op import Accuracy, family
from difffuzz.ops.options import signature

REDUCTIONS = {"reduction": ("mean", "sum", "none")}
FLAGS = ("size_average", "reduce")  # deprecated. Either of them overrides `reduction`
WITH_FLAGS = "size_average=size_average, reduce=reduce, reduction=reduction"
BY_NUMBER = '("none", "mean", "sum").index(reduction)'  # as torch's own namespace takes it

loss = family("loss", accuracy=Accuracy.STEPS, dtypes=FLOATS, finite_only=True)


def reduced(losses: Array, reduction: str, weights: Array | None = None) -> Any:
    """A mean is over the weights, if there are any. It has no partial sums to overflow float16."""
    if reduction != "mean":
        return terms.total(losses)
    with in_float32_range():
        whole = terms.count(losses) if weights is None else terms.total(weights)
        check(weights is None or Number.of(whole).value > 0, "a mean with no weight")
        return terms.total(losses) / whole


def draw_flags(d: Drawing) -> dict[str, Any]:
    return d.some(**{name: d.flip() for name in FLAGS}) if d.sometimes() else {}


def with_flags(gather: Gather) -> Gather:
    """A gather that takes `reduction`, with the flags as further options."""

    @wraps(gather)
    def flagged(*operands: Array, **options: Any) -> Gathered:
        averages, reduces = (options.pop(name, None) for name in FLAGS)
        if (averages, reduces) != (None, None):
            over_all = "sum" if averages is False else "mean"
            options["reduction"] = "none" if reduces is False else over_all
        return gather(*operands, **options)

    own = signature(gather)
    flags = [Parameter(x, Parameter.KEYWORD_ONLY, default=None, annotation=bool) for x in FLAGS]
    vars(flagged)["__signature__"] = own.replace(parameters=[*own.parameters.values(), *flags])
    return flagged
