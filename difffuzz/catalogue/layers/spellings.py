"""How a layer that only calls a function is written, as one more spelling of that function's op."""

from typing import Any

from difffuzz.catalogue.layers.declare import passing
from difffuzz.ops.api import Api, spelled

Table = dict[str, list[list[Api]]]  # by the name of an op, its layers


def made(layer: str, arguments: str, options: str) -> str:
    return f"torch.nn.{layer}({', '.join(filter(None, (arguments, passing(options))))})"


def calling(
    layer: str,
    arguments: str = "",
    options: str = "",
    on: str = "a",
    then: str = "",
    **details: Any,
) -> list[Api]:
    """`torch.nn.LAYER(arguments, option=option, ...)(on)then`. `details` are those of `spelled`."""
    return spelled(f"{made(layer, arguments, options)}({on}){then}", **details)


def activation(layer: str, arguments: str = "", options: str = "") -> list[Api]:
    """Its op has no option `inplace`, so it is a matrix that is overwritten, in a copy."""
    in_place = made(layer, ", ".join(filter(None, (arguments, "inplace=True"))), options)
    return spelled(f"""
if rank == 2:
    x = a.clone()
    ({in_place}(x), x)[1]
else:
    {made(layer, arguments, options)}(a)
""")


def holding(
    layer: str, arguments: str, options: str, parameters: str, on: str = "a", **details: Any
) -> list[Api]:
    """A layer whose parameters are operands. `parameters` is what goes in a dict of them."""
    call = f"torch.func.functional_call(layer, {{{parameters}}}, ({on},))"
    new = made(layer, f"{arguments}, dtype=a.dtype", options)
    # A lazy layer makes its parameters in its first call.
    result = f"(layer({on}), {call})[1]" if layer.startswith("Lazy") else call
    return spelled(f"layer = {new}\n{result}", **details)


def unless_given(flag: str, operand: str) -> str:
    """For a template: a flag that is true by default, and false if the case lacks the operand."""
    return f"{flag}=False if {operand} is None else omitted"
