"""The `where=` of NumPy's own ufuncs, which runs inner loops of its own."""

from collections.abc import Mapping

from difffuzz.backends.contexts import InContext, PlainCall
from difffuzz.backends.dialect import UNWRITTEN
from difffuzz.model.case import operand_names
from difffuzz.model.views import Context


def _in_two_parts(call: PlainCall) -> list[str]:
    """The second call has other numbers where the first has written, so it must leave those."""
    if call.api.library != "numpy" or not call.api.is_bare_call:
        return call.lines
    others = ["np.where(mask, np.ones_like(a), a)", *operand_names(call.case)[1:]]
    first, second = (x[0].removeprefix("result = ") for x in (call.lines, call.lines_for(others)))
    return [
        f"result = np.full_like({first}, {UNWRITTEN})",
        "mask = np.arange(result.size).reshape(result.shape) % 5 < 3",
        f"{first[:-1]}, out=result, where=mask)",
        f"{second[:-1]}, out=result, where=~mask)",
    ]


NUMPY_CONTEXTS: Mapping[Context, InContext] = {"where-mask": _in_two_parts}
