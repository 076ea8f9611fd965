"""Runs a user's NumPy or SciPy function for `difffuzz.check`."""

from typing import Any

import numpy as np

from difffuzz.backends.runtime import Runtime
from difffuzz.model.dtypes import DTYPES, Array, dtype_name


class NumPyRuntime(Runtime):
    name = "numpy"
    has_gradients = False

    def owns(self, item: Any) -> bool:
        is_plain = type(item) is np.ndarray or isinstance(item, np.generic)
        return is_plain and dtype_name(item.dtype) in DTYPES

    def load(self, values: Array) -> Any:
        return values.copy()

    def rng_state(self) -> Any:
        return np.random.get_state()

    def set_rng_state(self, state: Any) -> None:
        np.random.set_state(state)
