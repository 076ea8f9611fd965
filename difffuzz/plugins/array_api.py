"""`difffuzz.define_array_api`: any namespace of the array API standard, as a backend.

NumPy follows the standard, so a namespace's calls are NumPy's with another prefix.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from types import MappingProxyType

from difffuzz.backends.dialect import Import
from difffuzz.backends.library import PLAIN_FORM, Library
from difffuzz.libraries.numpy.dialects import NumPyDialect
from difffuzz.model.case import Case, Index
from difffuzz.model.dtypes import kind
from difffuzz.model.errors import BadInput
from difffuzz.model.source import is_dotted_name
from difffuzz.ops.api import Api
from difffuzz.ops.selection import aliases
from difffuzz.registry import REGISTRY

# The functions of its 2024.12 edition, by the kinds of dtype that it defines them for.
_FUNCTIONS = {
    ("float", "complex"): """
        acos acosh asin asinh atan atanh cos cosh divide exp expm1 log log1p log2 log10 mean
        reciprocal sin sinh sqrt tan tanh linalg.cholesky linalg.det linalg.eigh linalg.eigvalsh
        linalg.inv linalg.matrix_norm linalg.matrix_power linalg.matrix_rank linalg.pinv linalg.qr
        linalg.slogdet linalg.solve linalg.svd linalg.svdvals linalg.vector_norm""",
    ("float",): """
        atan2 copysign hypot logaddexp nextafter signbit std var fft.rfft fft.rfftn fft.ihfft""",
    ("complex",): "fft.fft fft.ifft fft.fftn fft.ifftn fft.irfft fft.irfftn fft.hfft",
    ("float", "integer"): """
        argmax argmin argsort ceil clip floor floor_divide greater greater_equal less less_equal
        max maximum min minimum remainder searchsorted sort trunc""",
    ("float", "integer", "complex"): """
        abs add conj cumulative_prod cumulative_sum diff imag isfinite isinf isnan matmul multiply
        negative positive pow prod real round sign square subtract sum tensordot vecdot
        linalg.cross linalg.outer linalg.trace""",
    ("integer", "bool"): "bitwise_and bitwise_invert bitwise_or bitwise_xor",
    ("integer",): "bitwise_left_shift bitwise_right_shift",
    ("bool",): "logical_and logical_not logical_or logical_xor",
    ("float", "integer", "complex", "bool"): """
        all any broadcast_to concat count_nonzero equal expand_dims flip matrix_transpose moveaxis
        not_equal permute_dims repeat reshape roll squeeze stack take take_along_axis tile tril
        triu where fft.fftshift fft.ifftshift linalg.diagonal""",
}
# And all of their keywords, as NumPy has them.
_KEYWORDS = """
    append axes axis ddof dtype full_matrices include_initial k keepdims max min n norm offset ord
    prepend rtol s side sorter stable upper"""
# From NumPy's calls to the standard's, which has fewer parameters, and takes more by keyword.
_RESPELLINGS = {
    r"\bddof=": "correction=",
    r', casting=.*"unsafe"': "",
    r"(\.(?:concat|stack|sort|argsort|take|take_along_axis)\(.*?), axis\b(?!=)": r"\1, axis=axis",
    r"(\.flip\(a), axes": r"\1, axis=axes",
    r"(\.tri[lu]\(a), k": r"\1, k=k",
    r"(\.tensordot\(a, b), ": r"\1, axes=",
}


def define_array_api(
    module: str, *, from_numpy: str = "xp.asarray({})", to_numpy: str = "np.asarray({})"
) -> Library:
    """A namespace as a library for `LIBRARIES`. Its backend has the name of its package.

        LIBRARIES = [difffuzz.define_array_api("dask.array")]

    `from_numpy` and `to_numpy` convert an array. In them, `xp` is the namespace and `{}` the array.
    """
    if not is_dotted_name(module):
        raise BadInput(f"{module[:60]!r} is not the name of a module")
    package = module.partition(".")[0]

    class ArrayApiDialect(NumPyDialect):
        """Operands are made in NumPy, and converted just for the call."""

        name = package
        own_libraries = versioned = (package,)
        imports = (NumPyDialect.imports[0], Import(module, "xp", f"import {module} as xp"))
        layouts = poisoning = ()
        has_strides, contexts = False, MappingProxyType({})
        asserts_arguments = True

        def enclosed(self, call: list[str], arrays: Sequence[str]) -> tuple[list[str], list[str]]:
            loaded = [f"{x} = {from_numpy.replace('{}', x)}" for x in arrays]
            own = [re.sub(r"\bdtype=np\.", "dtype=xp.", line) for line in call]
            return [], [*loaded, *own, f"result = {to_numpy.replace('{}', 'result')}"]

    apis = defaultdict(list)
    for op, api in _spellings(module):
        apis[op].append(api)
    return Library(package, (module,), PLAIN_FORM, (ArrayApiDialect(),), apis=apis, rules="numpy")


def _spellings(module: str) -> Iterator[tuple[str, Api]]:
    """Of each op that NumPy does with one function, which the standard has."""
    standard = {}
    for kinds, names in _FUNCTIONS.items():
        for name in names.split():
            standard[aliases().get(f"numpy.{name}", f"numpy.{name}")] = f"{module}.{name}", kinds
    for op in REGISTRY.ops.values():
        for api in () if op.is_sparse else op.apis:
            is_numpys_alone = re.search(r"\bns\.|\bkind=|\baxes=\[", api.template or "")
            if api.path in standard and api.paths == {api.path} and not is_numpys_alone:
                path, kinds = standard[api.path]
                template = api.template and _respelled(api.template.replace(api.path, path))
                takes = partial(_is_defined, api, kinds)
                yield op.name, replace(api, path=path, template=template, takes=takes)


def _respelled(template: str) -> str:
    for pattern, replacement in _RESPELLINGS.items():
        template = re.sub(pattern, replacement, template)
    return template


def _is_defined(api: Api, kinds: Sequence[str], case: Case) -> bool:
    """The standard leaves open what a mixture of kinds gives, or of signs."""
    numbers = [x for x in case.operands if not isinstance(x, Index)]
    is_of_one_kind = len({(kind(x.dtype), x.dtype.startswith("u")) for x in numbers}) == 1
    is_standard = case.dtype != "float16" and kind(case.dtype) in kinds
    given = {*case.options, *case.array_options}
    keywords = {word for word, name in _keywords(api) if name in given}
    is_standard &= keywords <= set(_KEYWORDS.split()) and (
        "s" not in keywords or "axes" in keywords
    )
    if api.path == "numpy.take":
        is_standard &= len(case.operands[1].shape) == 1
    return is_of_one_kind and is_standard and api.takes(case)


def _keywords(api: Api) -> list[tuple[str, str]]:
    """Each with the option that it is given."""
    of_template = re.findall(r"(\w+)=(\w+)", api.template or "")
    return [*of_template, *((word, name) for name, word in api.options.items() if word)]
