import os
from collections.abc import Iterator

from difffuzz.backends.library import IssueForm, Library, Packaging, qualified
from difffuzz.libraries.jax.aliases import JAX_ALIASES
from difffuzz.libraries.jax.dialects import JaxCuda, JaxDialect, JaxJit, JaxVmap
from difffuzz.libraries.jax.runtime import JaxRuntime
from difffuzz.libraries.numpy.aliases import NUMPY_ALIASES


def _advice() -> Iterator[str]:
    if JaxDialect().without_gpu({"JAX_PLATFORMS": "cpu", **os.environ})["JAX_PLATFORMS"] != "cpu":
        yield "JAX_PLATFORMS is not cpu, so the plain jax backend may run on another device."


LIBRARIES = [
    Library(
        "jax",
        modules=(
            *("jax.numpy", "jax.numpy.linalg", "jax.numpy.fft", "jax.nn", "jax.lax"),
            *("jax.lax.linalg", "jax.scipy.special", "jax.scipy.linalg", "jax.image"),
            *("jax.scipy.fft", "jax.scipy.signal", "jax.scipy.ndimage"),
        ),
        modules_of_classes=("jax.scipy.interpolate",),
        modules_of_distributions=("jax.scipy.stats",),
        inert_parameters=frozenset({"device", "out_sharding", "sharding", "out"}),
        issue_form=IssueForm(
            "Description",
            "System info (python version, jaxlib version, accelerator, etc.)",
            'python -c "import jax; jax.print_environment_info()"',
        ),
        api_page="https://docs.jax.dev/en/latest/_autosummary/{}.html",
        dialects=(JaxDialect(), JaxCuda(), JaxJit(), JaxVmap()),
        runtime=JaxRuntime,
        wide_mode="x64 is on",
        # In an old JAX, only that extra brings the jaxlib that goes with it.
        # A new one does not bring SciPy, which `jax.scipy` imports.
        packaging=Packaging(
            {"0": 0.7e9},
            "[cpu]",
            "[cuda12]",
            beside=("scipy",),
            caps=("0.4.26", ("numpy<2", "scipy<1.13")),
        ),
        shorthands={"xp": "jax.numpy", "sp": "jax.scipy"},
        aliases=qualified("jax", JAX_ALIASES) | qualified("jax.numpy", NUMPY_ALIASES),
        respellings={
            r"(?:jnp|jax\.Array)\.(.+)": [r"jax.numpy.\1"],
            r"jsp\.(.+)": [r"jax.scipy.\1"],
            r"((?:lax|nn)\..+)": [r"jax.\1"],
        },
        abbreviations={
            "jax.experimental.sparse.sparsify(jax.numpy": "jax sparsify(jnp",
            "jax.experimental.sparse.": "jax ",
        },
        variables=("JAX_", "XLA_"),
        advice=_advice,
    )
]
