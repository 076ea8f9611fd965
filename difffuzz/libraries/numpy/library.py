from difffuzz.backends.library import IssueForm, Library, Packaging, qualified
from difffuzz.libraries.numpy.aliases import NUMPY_ALIASES
from difffuzz.libraries.numpy.dialects import NumPyDialect
from difffuzz.libraries.numpy.runtime import NumPyRuntime

LIBRARIES = [
    Library(
        "numpy",
        modules=("numpy", "numpy.linalg", "numpy.fft", "numpy.ma"),
        inert_parameters=frozenset({"device", "like", "subok"}),
        issue_form=IssueForm(
            "Describe the issue:",
            "Python and NumPy Versions:",
            'python -c "import numpy; numpy.show_runtime()"',
            script="Reproduce the code example:",
            title_prefix="BUG: ",
            errors="Error message:",
            runtime="Runtime Environment:",
            impact="How does this issue affect you or how did you find it:",
        ),
        api_page="https://numpy.org/doc/stable/reference/generated/{}.html",
        dialects=(NumPyDialect(),),
        runtime=NumPyRuntime,
        packaging=Packaging(beside=("scipy",)),
        shorthands={"xp": "numpy"},
        aliases=qualified("numpy", NUMPY_ALIASES),
        respellings={r"(?:np|(?:numpy\.)?ndarray)\.(.+)": [r"numpy.\1"]},
        variables=("NPY_",),
    )
]
