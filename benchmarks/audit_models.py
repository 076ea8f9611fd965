"""How much of a real model's training does `audit` judge, and does it find a planted fault?

python benchmarks/audit_models.py [NAME]...

It needs transformers, flax and optax.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

MODELS = Path(__file__).resolve().parent / "model_scripts"
PROGRAMS = {
    "llama": [MODELS / "transformers_model.py", "llama"],
    "resnet": [MODELS / "transformers_model.py", "resnet"],
    "flax": [MODELS / "flax_model.py"],
}
WAYS = ["--dtype float32", "--dtype bfloat16", "--dtype bfloat16 --autocast", "--plant"]


def audited(*arguments: object) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "difffuzz", "audit", "--json", *map(str, arguments)]
        return json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)


def main(names: list[str]) -> None:
    for name in names or PROGRAMS:
        for way in (x for x in WAYS if name != "flax" or "autocast" not in x):
            found = audited(*PROGRAMS[name], *way.split())
            judged, seen = found["pairs"]["judged"], found["pairs"]["seen"]
            print(f"{name} {way}: {judged} of {seen} pairs judged, {judged / seen:.1%}", flush=True)
            for each in found["unjudged"]:
                print(f"  unjudged: {each['api']}, as {each['reason']}")
            for each in found["findings"]:
                where = f"line {each['line']}, {each.get('inside') or 'in the script'}"
                print(f"  {each['severity']} on {where}: {each['summary']}")
            for each in found["nonfinite"]:
                print(f"  not finite on line {each['line']}: {each['api']}, {each['why']}")


if __name__ == "__main__":
    main(sys.argv[1:])
