"""What is in use on this machine, and what is wrong with the set-up."""

import os
import shutil
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from difffuzz.backends import interpreters, releases
from difffuzz.backends.backend import Backend
from difffuzz.backends.pool import Pool
from difffuzz.backends.spec import BACKENDS, Spec, has_gpu
from difffuzz.campaign.suspect import Suspect
from difffuzz.judge.trial import Trial
from difffuzz.model.case import Case, Dense
from difffuzz.model.errors import CannotRun
from difffuzz.model.finding import Environment
from difffuzz.model.outcome import Returned
from difffuzz.ops import CATALOGUE

# Workers inherit these, and they change what is tested.
_SETTINGS = (
    *("PYTHONPATH", "ATEN_", "TORCH", "JAX_", "XLA_", "NPY_", "OPENBLAS_", "MKL_", "OMP_"),
    *("ONEDNN_", "CUDA_VISIBLE_DEVICES", "NVIDIA_TF32_OVERRIDE", "CUBLAS_", "CXX"),
)


class Examined(NamedTuple):
    backend: str
    environment: Environment | None
    problem: str | None


class Checkup(NamedTuple):
    backends: list[Examined]
    pythons: list[str]  # in which other releases can be installed
    settings: dict[str, str]
    advice: list[str]


def checkup(specs: Sequence[Spec]) -> Checkup:
    with Pool([spec.name for spec in specs]) as pool:
        backends = [_examined(pool, spec.name) for spec in specs]
    settings = {name: x for name, x in sorted(os.environ.items()) if name.startswith(_SETTINGS)}
    pythons = [f"3.{minor}" for minor in interpreters.installed()]
    return Checkup(backends, pythons, settings, list(_advice(specs)))


def _examined(pool: Pool, name: str) -> Examined:
    try:
        backend = pool.get(name)
        return Examined(name, backend.environment, _trouble_with_a_sum(backend))
    except CannotRun as problem:
        return Examined(name, None, str(problem))


def _trouble_with_a_sum(backend: Backend) -> str | None:
    """A library can import and still be broken, as an old torch is beside NumPy 2."""
    op, numbers = CATALOGUE["add"], Dense(np.array([1, 2, 3], np.float32))
    trial = Trial(op, Case(op.name, (numbers, numbers)))
    outcome, verdict = Suspect(backend, backend.apis(op, trial.case)[0]).examine(trial)
    if not isinstance(outcome, Returned):
        return f"{backend.name} cannot add two vectors: {outcome.message}"
    return f"{backend.name} adds two vectors wrongly" if verdict.faults else None


def _advice(specs: Sequence[Spec]) -> Iterator[str]:
    if not has_gpu() and all(spec.name in BACKENDS for spec in specs):
        yield "No NVIDIA GPU is visible, so torch:cuda and jax:cuda are left out."
    if not shutil.which(os.environ.get("CXX", "c++")):
        yield "There is no C++ compiler, which torch:compile needs."
    if os.environ.get("NVIDIA_TF32_OVERRIDE") == "1":
        yield "NVIDIA_TF32_OVERRIDE=1 makes float32 products on CUDA lose digits. Unset it."
    if os.environ.get("JAX_PLATFORMS", "cpu") != "cpu":
        yield "JAX_PLATFORMS is not cpu, so the plain jax backend may run on another device."
    for release in releases.stored():
        if not release.is_ready:
            yield f"{release} is not installed in full. Its next use installs it again."
