"""Gathers that hand their options on to another function."""

import inspect
from collections.abc import Callable
from typing import Any

from difffuzz.ops.gathers import Gather
from difffuzz.ops.options import keywords


def forwarding(target: Callable[..., Any], but: str = "") -> Callable[[Gather], Gather]:
    """Marks a gather whose `**options` are the keyword-only parameters of `target`, but these.

    An op's options are read from its gather's signature, so they have to show there.
    """

    def marked(gather: Gather) -> Gather:
        parameters = inspect.signature(gather).parameters.values()
        own = [x for x in parameters if x.kind is not x.VAR_KEYWORD]
        handed_on = [x for name, x in keywords(target).items() if name not in but.split()]
        vars(gather)["__signature__"] = inspect.Signature([*own, *handed_on])
        return gather

    return marked
