import os
import shutil
from collections.abc import Iterator

from difffuzz.backends.library import IssueForm, Library, Packaging, qualified
from difffuzz.libraries.torch.aliases import TORCH_ALIASES
from difffuzz.libraries.torch.dialects import TorchCompile, TorchCuda, TorchDialect, TorchScalar


def _advice() -> Iterator[str]:
    if not shutil.which(os.environ.get("CXX", "c++")):
        yield "There is no C++ compiler, which torch:compile needs."
    if os.environ.get("NVIDIA_TF32_OVERRIDE") == "1":
        yield "NVIDIA_TF32_OVERRIDE=1 makes float32 products on CUDA lose digits. Unset it."


LIBRARIES = [
    Library(
        "torch",
        modules=(
            *("torch", "torch.special", "torch.linalg", "torch.fft", "torch.nn.functional"),
            *("torch.sparse", "torch.signal.windows"),
        ),
        issue_form=IssueForm(
            "🐛 Describe the bug", "Versions", "python -m torch.utils.collect_env"
        ),
        dialects=(TorchDialect(), TorchCuda(), TorchCompile(), TorchScalar()),
        packaging=Packaging(beside=("numpy",), caps=("2.3", ("numpy<2",))),
        shorthands={"F": "torch.nn.functional"},
        aliases=qualified("torch", TORCH_ALIASES),
        keyword_aliases={"axis": "dim", "keepdims": "keepdim"},
        variables=("ATEN_", "TORCH", "ONEDNN_", "CXX"),
        advice=_advice,
    )
]
