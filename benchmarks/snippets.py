"""Does every open entry's snippet fail, and for the reason that the entry states?

python benchmarks/snippets.py [CORPUS]
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from borrowed import AS_STATED, snippet_outcome

from difffuzz.corpus import SHIPPED
from difffuzz.corpus.store import Corpus


def main(folder: Path = SHIPPED) -> None:
    findings = [each for each in Corpus(Path(folder)).load(print) if each.status == "open"]
    as_stated = 0
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        for finding, result in zip(findings, threads.map(snippet_outcome, findings), strict=True):
            as_stated += result == AS_STATED
            if result != AS_STATED:
                print(f"{finding.id}  {finding.summary}\n  {result}", flush=True)
    print(f"{as_stated} of {len(findings)} snippets fail as stated")


if __name__ == "__main__":
    main(*sys.argv[1:])
