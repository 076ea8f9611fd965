"""The global random generators, which a function may draw from."""

import pickle
import random
import sys
from typing import Any, NamedTuple, Self

import numpy as np


class Generators(NamedTuple):
    """Their states at one moment."""

    python: Any
    numpy: Any
    torch: list[Any]  # the CPU's, then each GPU's

    @classmethod
    def now(cls) -> Self:
        torch = sys.modules.get("torch")
        gpus = torch.cuda.get_rng_state_all() if torch and torch.cuda.is_initialized() else []
        states = [torch.get_rng_state(), *gpus] if torch else []
        return cls(random.getstate(), np.random.get_state(), states)

    def restore(self) -> None:
        random.setstate(self.python)
        np.random.set_state(self.numpy)
        if self.torch:
            sys.modules["torch"].set_rng_state(self.torch[0])
            sys.modules["torch"].cuda.set_rng_state_all(self.torch[1:])

    @property
    def have_moved(self) -> bool:
        return self._contents != self.now()._contents

    @property
    def _contents(self) -> bytes:
        return pickle.dumps((self.python, self.numpy, [x.numpy().tobytes() for x in self.torch]))
