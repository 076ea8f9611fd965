"""What is in use on this machine, and what is wrong with the set-up."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from difffuzz.backends import interpreters, releases
from difffuzz.backends.backend import Backend
from difffuzz.backends.dialects import dialects, plain_backends
from difffuzz.backends.pool import Pool
from difffuzz.backends.spec import Spec
from difffuzz.execute.implementation import Implementation
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.machine.gpu import has_gpu
from difffuzz.model.case import Case, Dense
from difffuzz.model.errors import CannotRun
from difffuzz.model.finding import Environment
from difffuzz.model.outcome import Returned
from difffuzz.registry import REGISTRY

# Workers inherit these and each library's own, and they change what is tested.
_SHARED_VARIABLES = (
    *("PYTHONPATH", "OPENBLAS_", "MKL_", "OMP_"),
    *("CUDA_VISIBLE_DEVICES", "NVIDIA_TF32_OVERRIDE", "CUBLAS_"),
)


class Examined(NamedTuple):
    backend: str
    environment: Environment | None
    problem: str | None


class Diagnosis(NamedTuple):
    backends: list[Examined]
    pythons: list[str]  # in which other releases can be installed
    settings: dict[str, str]
    advice: list[str]


def diagnosis(specs: Sequence[Spec]) -> Diagnosis:
    with Pool([spec.name for spec in specs]) as pool:
        backends = [_examined(pool, spec.name) for spec in specs]
    prefixes = (
        *_SHARED_VARIABLES,
        *(x for each in REGISTRY.libraries.values() for x in each.variables),
    )
    settings = {name: x for name, x in sorted(os.environ.items()) if name.startswith(prefixes)}
    pythons = [f"3.{minor}" for minor in interpreters.installed()]
    return Diagnosis(backends, pythons, settings, list(_advice(specs)))


def _examined(pool: Pool, name: str) -> Examined:
    try:
        backend = pool.get(name)
        calling = backend if backend.dialect.takes_single_calls else pool.plain(backend)
        return Examined(name, backend.environment, _trouble_with_a_sum(calling or backend))
    except CannotRun as problem:
        return Examined(name, None, str(problem))


def _trouble_with_a_sum(backend: Backend) -> str | None:
    """A library can import and still be broken, as an old torch is beside NumPy 2."""
    op, numbers = REGISTRY.ops["add"], Dense(np.array([1, 2, 3], np.float32))
    judge = CaseJudge(op, Case(op.name, (numbers, numbers)))
    outcome, verdict = Implementation(backend, backend.apis(op, judge.case)[0]).examine(judge)
    if not isinstance(outcome, Returned):
        return f"{backend.name} cannot add two vectors: {outcome.message}"
    return f"{backend.name} adds two vectors wrongly" if verdict.mismatches else None


def _advice(specs: Sequence[Spec]) -> Iterator[str]:
    if not has_gpu() and all(spec.name in plain_backends() for spec in specs):
        left_out = [name for name, dialect in dialects().items() if dialect.gpu]
        yield f"No NVIDIA GPU is visible, so {' and '.join(left_out)} are left out."
    for library in REGISTRY.libraries.values():
        yield from library.advice()
    for release in releases.stored():
        if not release.is_ready:
            yield f"{release} is not installed in full. Its next use installs it again."
