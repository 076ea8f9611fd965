"""How the time to list a corpus, and to load it in full, grows with its size.

python benchmarks/large_corpus.py
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from difffuzz.corpus import codec
from difffuzz.corpus.store import Corpus

SIZES = (0, 2500, 5000, 10_000, 20_000)


def main() -> None:
    """The entries are the project's own, over and over, each time with another key."""
    models = cycle(Corpus(Path(__file__).parent.parent / "corpus").load(print))
    print("entries  difffuzz list, s  every case built, s")
    with tempfile.TemporaryDirectory() as folder:
        for before, size in zip((0, *SIZES), SIZES, strict=False):
            for number, model in zip(range(before, size), models, strict=False):
                key = replace(model.key, traits=model.key.traits | {f"copy-{number}"})
                copy = replace(model, mismatch=replace(model.mismatch, key=key))
                Path(folder, f"{copy.id}.json").write_bytes(codec.encode(copy))
            start = time.monotonic()
            command = [sys.executable, "-m", "difffuzz", "list", "--corpus", folder]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            listed = time.monotonic()
            loaded = len(Corpus(Path(folder)).load(print))
            print(f"{loaded:7,} {listed - start:17.2f} {time.monotonic() - listed:20.2f}")


if __name__ == "__main__":
    main()
