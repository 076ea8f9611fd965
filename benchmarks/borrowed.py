"""What the benchmarks borrow from the tests: mpmath references, and a runner of snippets."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from reference_derivatives import derivative, differenced, lifted
from references import REFERENCES, reference
from snippet_runs import AS_STATED
from snippet_runs import outcome as snippet_outcome

__all__ = [
    "AS_STATED",
    "REFERENCES",
    "derivative",
    "differenced",
    "lifted",
    "reference",
    "snippet_outcome",
]
