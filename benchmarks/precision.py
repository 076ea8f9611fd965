"""Are the findings true? Recomputes a sample of the open ones without difffuzz's referee.

    python benchmarks/precision.py CORPUS [--count 100] [--seed 0] [--check gradient]

A finding checks out if its snippet fails by assertion and, for a wrong number, mpmath or a second
opinion agrees with its `want`. That leaves what no program can say, whether the library ever
promised that value, so each finding is printed for reading.
"""

import argparse
import cmath
import math
import random
import signal
from collections import Counter
from pathlib import Path

import mpmath as mp
from borrowed import REFERENCES, derivative, reference, snippet_outcome
from second_opinions import second_opinion

from difffuzz.backends.dialects import plain_backends
from difffuzz.backends.pool import Pool
from difffuzz.corpus.store import Corpus
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model import numerals
from difffuzz.model.dtypes import cast, float_format, integer_range, kind
from difffuzz.model.finding import Finding
from difffuzz.model.verdict import ZERO_SIGN
from difffuzz.registry import REGISTRY

REFERENCE_SECONDS = 10


def as_limit(value):
    """An infinity or a zero as a number far past any dtype's, so that its sign counts."""
    if isinstance(value, complex):
        return mp.mpc(as_limit(value.real), as_limit(value.imag))
    if isinstance(value, float) and (value == 0 or math.isinf(value)):
        return math.copysign(1, value) * mp.mpf(2) ** (2400 if value else -2400)
    return mp.mpf(value)


def agrees(value, want, dtype: str) -> bool:
    if kind(dtype) in ("integer", "bool"):
        low, high = integer_range(dtype) if dtype != "bool" else (0, 1)
        return (int(value) - want) % (high - low + 1) == 0
    if kind(dtype) == "float" and abs(mp.im(value)) > abs(value) * 1e-30:
        return want != want
    rounded = cast(complex(value), dtype).item()
    if not cmath.isfinite(want):
        return cmath.isinf(rounded) if isinstance(want, complex) else str(rounded) == str(want)
    limits = float_format(dtype)
    return abs(rounded - want) <= 2 * limits.eps * abs(want) + limits.smallest


def recomputed(finding: Finding) -> str:
    """Whether mpmath agrees with `want`."""
    mismatch, case = finding.mismatch, finding.case
    pieces = CaseJudge(REGISTRY.ops[case.op], case).expected.element(mismatch.at).pieces
    inputs = [[y.value for y in x] if isinstance(x, list) else x.value for x in pieces]
    flat = [y for x in inputs for y in (x if isinstance(x, list) else [x])]
    if mismatch.key.symptom == ZERO_SIGN or any(x != x for x in flat):
        return "by rule"  # mpmath has no signed zero, and its NaNs follow no standard
    want, outcome = numerals.read(mismatch.want, mismatch.result_dtype).item(), "no reference"
    for lift, bits in [
        (mp.mpmathify, 200),
        (as_limit, 200),
        (mp.mpmathify, 3000),
        (as_limit, 6000),
    ]:
        signal.alarm(REFERENCE_SECONDS)
        try:
            with mp.workprec(bits):
                value = mp.mpmathify(reference(case.op, inputs, case.options, lift))
                if agrees(value, want, mismatch.result_dtype):
                    return "agrees"
                outcome = f"DISAGREES: {mp.nstr(value, 17)}"
        except Exception:  # mpmath gives up in many ways
            continue
        finally:
            signal.alarm(0)
    return outcome


def redifferentiated(finding: Finding) -> str:
    """Whether mpmath's differences agree with `want`. Tiny inputs need the smaller steps."""
    mismatch = finding.mismatch
    want, outcome = numerals.read(mismatch.want, mismatch.result_dtype).item(), "no reference"
    for bits in (450, 1500, 7500):
        signal.alarm(REFERENCE_SECONDS)
        try:
            with mp.workprec(bits):
                value = mp.mpmathify(derivative(finding.case)[mismatch.at])
                if agrees(value, want, mismatch.result_dtype):
                    return "agrees"
                outcome = f"DISAGREES: {mp.nstr(value, 17)}"
        except Exception:
            continue
        finally:
            signal.alarm(0)
    return outcome


def rechecked(finding: Finding, pool: Pool) -> str:
    if finding.case.program:
        return "its snippet works out the eager result"
    if not finding.key.is_numeric:
        return "not a number"
    if finding.case.op.removeprefix("sparse_") not in REFERENCES:
        return second_opinion(finding, pool.ready(print))
    return redifferentiated(finding) if finding.case.derivatives else recomputed(finding)


def give_up(*_) -> None:
    raise TimeoutError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--check", help="draw only the findings of this check")
    arguments = parser.parse_args()
    signal.signal(signal.SIGALRM, give_up)

    findings = [each for each in Corpus(arguments.corpus).load(print) if each.is_open_fault]
    findings = [each for each in findings if arguments.check in (None, each.key.check)]
    sample = random.Random(arguments.seed).sample(findings, min(arguments.count, len(findings)))
    counts: Counter[str] = Counter()
    with Pool(plain_backends()) as pool:
        for finding in sorted(sample, key=lambda each: each.id):
            snippet = snippet_outcome(finding)
            truth = rechecked(finding, pool)
            counts[f"snippet {snippet}; {truth.partition(':')[0]}"] += 1
            operands = [
                f"{x.dtype}{list(x.shape)} {' '.join(numerals.write_all(x.repeating_unit[:4]))}"
                for x in finding.case.operands
            ]
            print(f"{finding.id}  snippet {snippet}; {truth}\n  {finding.summary}")
            print(f"  {'; '.join(operands)} {dict(finding.case.options) or ''}", flush=True)
    print(f"\n{len(sample)} of {len(findings)} findings:")
    for outcome, count in counts.most_common():
        print(f"{count:5}  {outcome}")


if __name__ == "__main__":
    main()
