"""Does `audit` name the line on which a NaN began? And do the libraries' own tools?

python benchmarks/nan_origins.py [NAME]...

Each failing script in nan_scripts/ marks that line with `# origin`. A healthy one has none.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent / "nan_scripts"
PEERS = {
    "torch": "import torch; torch.autograd.set_detect_anomaly(True)",
    "jax": "import jax; jax.config.update('jax_debug_nans', True)",
}


def python(*arguments: object) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def by_audit(script: Path) -> tuple[int | None, str]:
    document = json.loads(python("-m", "difffuzz", "audit", "--json", script).stdout)
    faults = "".join(f"; found: {each['summary']}" for each in document["findings"])
    if not document["nonfinite"]:
        return None, faults
    first = document["nonfinite"][0]
    more = f"; and {len(document['nonfinite']) - 1} more" * (len(document["nonfinite"]) > 1)
    repeat = "" if first["snippet"] else "; no snippet"
    return first["line"], f"{first['api']}, {first['phase']}, {first['why']}{more}{repeat}{faults}"


def by_the_peer(script: Path) -> int | None:
    """The innermost line of the script in its error: for torch, in that of the forward call."""
    library = "jax" if re.search(r"^import jax", script.read_text(), re.MULTILINE) else "torch"
    run = f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
    if not (done := python("-c", f"{PEERS[library]}; {run}")).returncode:
        return None
    text = done.stderr.partition("(Triggered internally")[0]
    lines = re.findall(rf'{re.escape(script.name)}", line (\d+)', text)
    return int(lines[-1]) if lines else 0


def main(names: list[str]) -> None:
    scores = {"failing": [0, 0, 0], "healthy": [0, 0, 0]}
    for script in sorted(SCRIPTS.glob("*.py")):
        if names and not any(name in script.name for name in names):
            continue
        lines = enumerate(script.read_text().splitlines(), 1)
        right = next((number for number, line in lines if "# origin" in line), None)
        (ours, what), theirs = by_audit(script), by_the_peer(script)
        score = scores[script.name.partition("_")[0]]
        score[:] = score[0] + (ours == right), score[1] + (theirs == right), score[2] + 1
        print(f"{script.stem}: line {right}, audit {ours}, peer {theirs}. {what}", flush=True)
    for kind, (ours, theirs, scripts) in scores.items():
        print(f"{kind}: audit is right on {ours} of {scripts}, and the peers on {theirs}")


if __name__ == "__main__":
    main(sys.argv[1:])
