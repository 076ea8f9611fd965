"""An op for the samplers of each distribution that is declared."""

import importlib
import pkgutil

from difffuzz.catalogue import distributions
from difffuzz.catalogue.distributions.declare import DECLARED, IN_SCIPY
from difffuzz.catalogue.distributions.distribution import Distribution
from difffuzz.catalogue.samplers import projections, univariate
from difffuzz.catalogue.samplers.calls import Sampler, in_scipy
from difffuzz.catalogue.samplers.declare import COUNTS, sampled
from difffuzz.model.case import OPERAND_NAMES

# Their draws are wrapped onto the circle after they have been moved and stretched.
ON_THE_CIRCLE = ("vonmises", "vonmises_line", "wrapcauchy")
# SciPy solves an equation for each draw.
FEWER = dict.fromkeys(["gausshyper", "ksone", "kstwo", "rel_breitwigner", "zipfian"], (2**7,))
# A draw of the first takes a tenth of a second. The parameter of the second is a vector.
WITHOUT_RVS = ("studentized_range", "poisson_binom")


def _rvs(declared: Distribution) -> list[Sampler]:
    named = zip(OPERAND_NAMES[1:], declared.parameters.values(), strict=False)
    arguments = [f"{name}.astype(int)" if x.is_whole else name for name, x in named]
    if declared.name not in ON_THE_CIRCLE:
        arguments += [f"{x}={x}" for x in declared.placements]
    name = None if declared.name in WITHOUT_RVS else IN_SCIPY.get(declared.name)
    return in_scipy(f"{name}({', '.join(arguments)})") if name else []


def _samplers(declared: Distribution) -> list[Sampler]:
    listed = (table.SAMPLERS.get(declared.name, ()) for table in (univariate, projections))
    return [*_rvs(declared), *(x for samplers in listed for x in samplers)]


for module in pkgutil.walk_packages(distributions.__path__, f"{distributions.__name__}."):
    importlib.import_module(module.name)

OPS = [
    sampled(declared, samplers, FEWER.get(name, COUNTS))
    for name, declared in DECLARED.items()
    if (samplers := _samplers(declared))
]
