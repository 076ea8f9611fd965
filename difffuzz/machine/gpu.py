"""What can be learnt of an NVIDIA GPU without starting CUDA, which would not survive a fork."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType

NO_GPU = MappingProxyType({"CUDA_VISIBLE_DEVICES": ""})  # the environment that hides it
_DRIVERS = ("/dev/nvidiactl", "/dev/dxg")  # the second is WSL's


def has_gpu() -> bool:
    """Whether NVIDIA's driver is loaded, and its devices are not hidden."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not is_hidden and any(Path(driver).exists() for driver in _DRIVERS)


def free_gpu_memory() -> int | None:
    """In bytes, of the first visible device, which is the one that workers use."""
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "").partition(",")[0].strip() or "0"
    query = ["--query-gpu=memory.free", "--format=csv,noheader,nounits", f"--id={first}"]
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        mebibytes = subprocess.check_output(
            ["nvidia-smi", *query], stderr=subprocess.DEVNULL, timeout=30
        )
        return int(mebibytes) * 2**20
    return None
