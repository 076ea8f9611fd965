"""How each library writes arrays, and the ways in which it can run them."""

from difffuzz.backends.dialects.base import Dialect
from difffuzz.backends.dialects.jax import JaxCuda, JaxDialect, JaxJit
from difffuzz.backends.dialects.numpy import NumPyDialect
from difffuzz.backends.dialects.torch import TorchCompile, TorchCuda, TorchDialect, TorchScalar

_PLAIN = (TorchDialect(), JaxDialect(), NumPyDialect())
_VARIANTS = (TorchCuda(), TorchCompile(), TorchScalar(), JaxCuda(), JaxJit())
DIALECTS: dict[str, Dialect] = {dialect.full_name: dialect for dialect in (*_PLAIN, *_VARIANTS)}


def dialect_of(library: str, variant: str = "") -> Dialect:
    """Raises ValueError."""
    for dialect in DIALECTS.values():
        if library in dialect.libraries and dialect.variant == variant:
            return dialect
    raise ValueError(f"{library[:40]} has no variant called {variant[:40]!r}")
