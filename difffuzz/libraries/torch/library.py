import os
import shutil
from collections.abc import Iterator

from difffuzz.backends.library import IssueForm, Library, Packaging, qualified
from difffuzz.libraries.torch.aliases import TORCH_ALIASES, TORCH_RESPELLINGS
from difffuzz.libraries.torch.dialects import (
    TorchCompile,
    TorchCuda,
    TorchDialect,
    TorchScalar,
    TorchVmap,
)
from difffuzz.libraries.torch.runtime import TorchRuntime
from difffuzz.model.case import Case, Dense, Scalar
from difffuzz.model.dtypes import kind
from difffuzz.ops.api import Api

# What a Python number makes of a tensor of a lesser kind. The kinds are in torch's order.
_DTYPES_OF_NUMBERS = {
    "bool": "bool",
    "integer": "int64",
    "float": "float32",
    "complex": "complex64",
}


def _advice() -> Iterator[str]:
    if not shutil.which(os.environ.get("CXX", "c++")):
        yield "There is no C++ compiler, which torch:compile needs."
    if os.environ.get("NVIDIA_TF32_OVERRIDE") == "1":
        yield "NVIDIA_TF32_OVERRIDE=1 makes float32 products on CUDA lose digits. Unset it."


def _allows_dtype(got: str, expected: str, api: Api, case: Case) -> bool:
    """A function such as `clamp` takes its further arguments all as tensors or all as numbers.

    So beside a Python number, a 0-d tensor is read as a number too.
    """
    others = case.operands[1:]
    if {type(x) for x in others} != {Scalar, Dense} or any(x.shape for x in others):
        return False
    first, kinds = case.operands[0], list(_DTYPES_OF_NUMBERS)
    highest = max((kind(x.dtype) for x in case.operands), key=kinds.index)
    return got == (first.dtype if highest == kind(first.dtype) else _DTYPES_OF_NUMBERS[highest])


LIBRARIES = [
    Library(
        "torch",
        modules=(
            *("torch", "torch.special", "torch.linalg", "torch.fft", "torch.nn.functional"),
            *("torch.sparse", "torch.signal.windows", "torch.Tensor"),
        ),
        modules_of_classes=("torch.nn", "torch.optim"),
        modules_of_distributions=("torch.distributions",),
        inert_parameters=frozenset(
            {"device", "layout", "requires_grad", "pin_memory", "memory_format", "non_blocking"}
        ),
        issue_form=IssueForm(
            "🐛 Describe the bug", "Versions", "python -m torch.utils.collect_env"
        ),
        api_page="https://docs.pytorch.org/docs/stable/generated/{}.html",
        dialects=(TorchDialect(), TorchCuda(), TorchCompile(), TorchScalar(), TorchVmap()),
        runtime=TorchRuntime,
        packaging=Packaging(
            {"0": 1.8e9, "1.13": 3.5e9, "2": 5.5e9}, beside=("numpy",), caps=("2.3", ("numpy<2",))
        ),
        shorthands={"F": "torch.nn.functional"},
        aliases=qualified("torch", TORCH_ALIASES),
        respellings=TORCH_RESPELLINGS,
        keyword_aliases={"axis": "dim", "keepdims": "keepdim"},
        variables=("ATEN_", "TORCH", "ONEDNN_", "CXX"),
        advice=_advice,
        allows_dtype=_allows_dtype,
    )
]
