"""How many times as long does the example's training take under `difffuzz audit`?

python benchmarks/audit_cost.py
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCRIPT = Path(__file__).resolve().parent.parent / "examples" / "train_transformer.py"
ROUNDS = 3


def seconds(*arguments: object) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        command = [sys.executable, *map(str, arguments)]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return time.monotonic() - start


def main() -> None:
    ratios = []
    for _ in range(ROUNDS):
        plain, audited = seconds(SCRIPT), seconds("-m", "difffuzz", "audit", SCRIPT)
        ratios.append(audited / plain)
        print(f"plain {plain:.1f} s, audited {audited:.1f} s: {ratios[-1]:.1f} times", flush=True)
    print(f"median {statistics.median(ratios):.1f} times")


if __name__ == "__main__":
    main()
