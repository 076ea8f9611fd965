import numpy as np

from difffuzz.backends.library import IssueForm, Library, qualified
from difffuzz.model.case import Case
from difffuzz.ops.api import Api

_SPARSE = "scipy.sparse.sparray"
_SPARSE_METHODS = {
    "multiply": "__mul__",
    "dot": "__matmul__",
    "todense": "toarray",
    "conjugate": "conj",
    "T": "transpose",
}

_OLD_RULES = {
    "p": "legendre",
    "t": "chebyt",
    "u": "chebyu",
    "c": "chebyc",
    "s": "chebys",
    "j": "jacobi",
    "cg": "gegenbauer",
    "l": "laguerre",
    "la": "genlaguerre",
    "h": "hermite",
    "he": "hermitenorm",
    "ps": "sh_legendre",
    "ts": "sh_chebyt",
    "us": "sh_chebyu",
    "js": "sh_jacobi",
}
_SPECIAL_ALIASES = {
    "psi": "digamma",
    "jn": "jv",
    **{f"{old}_roots": f"roots_{new}" for old, new in _OLD_RULES.items()},
}


def _of_its_class(name: str, case: Case) -> str:
    """`sparray` is only a base class, and has no methods."""
    layouts = [each.layout for each in case.sparse_operands]
    return name.replace(".sparray.", f".{layouts[0]}_array.") if layouts else name


def _allows_dtype(got: str, expected: str, api: Api, case: Case) -> bool:
    """SciPy's rule is only that nothing is lost: it picks among the dtypes that it has code for.

    Its special functions and its sparse arrays upcast as they see fit. A sparse array plus or
    minus a scalar zero is a plain copy (`__add__` in scipy/sparse/_base.py).
    """
    beside_zero = any(x.shape == () and x.to_dense() == 0 for x in case.operands)
    is_copy = beside_zero and got in [array.dtype for array in case.sparse_operands]
    is_sum = api.path.endswith(("__add__", "__sub__"))
    return (is_sum and is_copy) or bool(np.can_cast(expected, got, "safe"))


LIBRARIES = [
    Library(
        "scipy",
        modules=(
            *("scipy.special", "scipy.linalg", "scipy.fft", "scipy.sparse", "scipy.sparse.linalg"),
            *("scipy.signal", "scipy.signal.windows", "scipy.ndimage", "scipy.interpolate"),
            *(f"scipy.sparse.{x}_array" for x in ("coo", "csr", "csc", "bsr", "dia", "lil", "dok")),
            *("scipy.sparse.spmatrix", "scipy.sparse.linalg.LinearOperator"),
        ),
        modules_of_classes=("scipy.interpolate",),
        modules_of_distributions=("scipy.stats",),
        issue_form=IssueForm(
            "Describe your issue.",
            "SciPy/NumPy/Python version and system information",
            'python -c "import scipy; scipy.show_config()"',
            script="Reproducing Code Example",
            title_prefix="BUG: ",
            errors="Error message",
        ),
        api_page="https://docs.scipy.org/doc/scipy/reference/generated/{}.html",
        shown_as=_of_its_class,
        shorthands={"sp": "scipy"},
        aliases=qualified("scipy.special", _SPECIAL_ALIASES),
        respellings={
            r"sp\.(.+)": [r"scipy.\1"],
            r"(?:.*\.)?[a-z]{3}_matrix\.__mul__": [f"{_SPARSE}.__matmul__"],
            r"(?:.*\.)?[a-z]{3}_(?:array|matrix)\.(.+)": [rf"{_SPARSE}.\1"],
            r"(?:.*\.)?[a-z]{3}_matrix\.(.+)": [r"scipy.sparse.spmatrix.\1"],
            **{rf"{_SPARSE}\.{x}": [f"{_SPARSE}.{y}"] for x, y in _SPARSE_METHODS.items()},
        },
        abbreviations={"scipy.sparse.": "scipy "},
        allows_dtype=_allows_dtype,
    )
]
