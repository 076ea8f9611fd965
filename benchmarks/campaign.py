"""A blind run of the whole catalogue: when is each reported fault found, and in how much memory?

python benchmarks/campaign.py FOLDER [--programs] [--seconds 1800] [--jobs 2] [--seed 1]
    [--start-from CORPUS]

With --programs it runs those, and looks for the reported miscompilations. The corpus, the output
and the compilers' caches all go into FOLDER, which has to be new.
"""

import argparse
import os
import shutil
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from compiled_bugs import COMPILED_BUGS
from deep_bugs import DEEP
from recall import shows
from reported_bugs import BUGS

from difffuzz.corpus import codec

SAMPLE_SECONDS = 5
ROWS = 12


def memory(root: psutil.Process) -> tuple[int, int]:
    """Of all its processes: with shared pages counted once (PSS), and once in each (RSS)."""
    shared = resident = 0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.Error):
            info = process.memory_full_info()
            shared, resident = shared + info.pss, resident + info.rss
    return shared, resident


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--programs", action="store_true")
    parser.add_argument("--seconds", type=float, default=1800)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--start-from", type=Path, help="a corpus to copy; the run is not blind")
    arguments = parser.parse_args()
    folder, corpus = arguments.folder.resolve(), arguments.folder / "corpus"
    folder.mkdir()
    if arguments.start_from:
        shutil.copytree(arguments.start_from, corpus)
    flags = [f"--{name}={getattr(arguments, name)}" for name in ("seconds", "jobs", "seed")]
    flags += ["--programs" if arguments.programs else "--all", f"--corpus={corpus}"]
    command = [sys.executable, "-m", "difffuzz", "run", *flags]
    caches = dict.fromkeys(["XDG_CACHE_HOME", "TORCHINDUCTOR_CACHE_DIR"], str(folder / "cache"))
    cold = {**os.environ, **caches}
    lists = {"compiled": COMPILED_BUGS} if arguments.programs else {"reported": BUGS, "deep": DEEP}
    tests = {
        bug.name: bug.shows_in if arguments.programs else partial(shows, bug=bug)
        for bugs in lists.values()
        for bug in bugs
    }

    found: dict[str, float] = {}
    stamps: dict[Path, float] = {}
    start, peak, row, is_running = time.monotonic(), (0, 0), 1, True
    print("seconds  entries  bugs  peak PSS, GB  peak RSS, GB")
    with (folder / "output.txt").open("w") as output:
        run = psutil.Popen(command, stdout=output, env=cold)
        while is_running:
            time.sleep(SAMPLE_SECONDS)
            now, is_running = time.monotonic() - start, run.poll() is None
            with suppress(psutil.Error):
                peak = tuple(map(max, peak, memory(run)))
            for path in corpus.glob("*.json"):
                if not path.name.startswith(".") and stamps.get(path) != path.stat().st_mtime:
                    stamps[path], finding = path.stat().st_mtime, codec.decode(path.read_bytes())
                    found = {name: now for name, test in tests.items() if test(finding)} | found
            if now >= row * arguments.seconds / ROWS or not is_running:
                sizes = "".join(f"{each / 1e9:14.2f}" for each in peak)
                print(f"{now:7.0f} {len(stamps):8} {len(found):5}{sizes}", flush=True)
                peak, row = (0, 0), row + 1
    for name in sorted(tests, key=lambda each: found.get(each, float("inf"))):
        print(f"{name:<32}", f"{found[name]:5.0f} s" if name in found else " missed")
    for kind, bugs in lists.items():
        print(f"{sum(bug.name in found for bug in bugs)} of {len(bugs)} {kind} bugs found")
    print(f"the run exited with {run.returncode}")


if __name__ == "__main__":
    main()
