"""How many times as long does training take under `difffuzz audit`, judging included?

python benchmarks/audit_cost.py          # the example, whose calls are tiny
python benchmarks/audit_cost.py STEPS    # a Llama, which needs transformers

It gives the peak memory of the largest process too.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXAMPLE = [HERE.parent / "examples" / "train_transformer.py"]
LLAMA = [HERE / "model_scripts" / "transformers_model.py", "llama", "--steps"]


def measured(*arguments: object) -> tuple[float, float]:
    """Seconds and megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        start, command = time.monotonic(), [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, command
        return time.monotonic() - start, usage.ru_maxrss / 1024


def main(steps: str = "") -> None:
    program, ratios = [*LLAMA, steps] if steps else EXAMPLE, []
    for _ in range(1 if steps else 3):
        plain, audited = measured(*program), measured("-m", "difffuzz", "audit", *program)
        ratios.append(audited[0] / plain[0])
        texts = (f"{seconds:.1f} s and {size:.0f} MB" for seconds, size in (plain, audited))
        print("plain {}, audited {}: ".format(*texts) + f"{ratios[-1]:.2f} times", flush=True)
    print(f"median {statistics.median(ratios):.2f} times")


if __name__ == "__main__":
    main(*sys.argv[1:])
