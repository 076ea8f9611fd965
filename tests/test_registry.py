"""A plug-in is one file, and the engine treats what it declares as it treats its own."""

import textwrap
from dataclasses import replace

import pytest
from helpers import cli, dense, document, findings_of, judge_of, snippet_of, verdict_on

from difffuzz.corpus.store import Corpus
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Alias, Case
from difffuzz.registry import REGISTRY


def test_a_library_gets_a_further_api_of_an_op(plug_in, tmp_path):
    plug_in('APIS = {"sin": ["numpy.sinh"]}')
    flags = "--op sin --backend numpy --dtype float64 --cases 2 --seed 1"
    assert {each["api"] for each in findings_of(tmp_path / "corpus", flags)} == {"numpy.sinh"}


FALSE_RELATION = """
    from difffuzz.ops.api import spelled
    from difffuzz.oracles.estimate import Estimator

    class Halved(Estimator):
        kind, name = "relation", "twice the call on a / 2"

        def applies_to(self, op, case):
            return op.name == "square" and case.dtype == "float64" and not case.order

        {method}

    ORACLES = [Halved()]
"""


@pytest.mark.parametrize(
    ("method", "in_snippet"),
    [
        ("def estimate(self, call, case): return case.operands[0].values ** 2 / 2", "want = 0.5"),
        (
            'def other_way(self, api, case): return spelled("numpy.square(a / 2) * 2")[0]',
            "result = np.square(a / 2) * 2",
        ),
    ],
    ids=["estimate", "other_way"],
)
def test_a_relation_s_finding_has_its_own_value_beside_a_formula(
    plug_in, tmp_path, method, in_snippet
):
    plug_in(FALSE_RELATION.format(method=method))
    corpus, flags = tmp_path / "corpus", "--op square --backend numpy --dtype float64 --cases 1"
    (found,) = (x for x in findings_of(corpus, flags) if x["want"] == 0.5 and not x["needs"])
    assert found["answers"][0]["ruling"] == "differs"
    assert Corpus(corpus).find(found["id"]).truth == "0.5 at [0]"
    snippet = snippet_of(found["id"], corpus)
    assert in_snippet in snippet
    with pytest.raises(AssertionError, match=r"got 1\.0, expected 0\.5"):
        exec(snippet, {})

    REGISTRY.oracles.pop()
    (replayed,) = document("replay", found["id"], "--corpus", corpus)["entries"]
    assert (replayed["state"], replayed["note"]) == ("cannot-run", "this difffuzz lacks its oracle")


def test_a_convention_excuses_only_its_own_library(plug_in):
    plug_in("""
        from difffuzz.exact.number import Number
        from difffuzz.oracles.referee.conventions import Stage, convention

        @convention("always seven", "It is lucky.", "", Stage.FORMULA, libraries=("numpy",))
        def seven(expectation):
            yield expectation.with_formula(lambda x: Number.of(7.0))

        CONVENTIONS = [seven]
    """)
    judge = judge_of("sin", dense([1]))
    assert verdict_on(judge, "numpy", [7]).excused == {"always seven": 1}
    assert verdict_on(judge, "jax", [7]).mismatches


def test_a_library_brings_its_own_backend(plug_in, tmp_path):
    (tmp_path / "toy.py").write_text("def negative(a):\n    return -abs(a)\n")
    (tmp_path / "toy_adapter.py").write_text(
        textwrap.dedent(f"""
            import sys
            from difffuzz.backends.worker import bits_of

            class Adapter:
                versions = {{"toy": "1.0"}}
                export = staticmethod(bits_of)

                def __init__(self):
                    sys.path.append({str(tmp_path)!r})

                def vectors(self):
                    return ""

                def load(self, bits):
                    import numpy as np
                    return np.frombuffer(bits.data, bits.dtype).reshape(bits.shape).copy()
        """)
    )
    plug_in("""
        from difffuzz.backends.dialect import Import
        from difffuzz.backends.library import IssueForm, Library
        from difffuzz.libraries.numpy.dialects import NumPyDialect

        class ToyDialect(NumPyDialect):
            name, libraries, adapter = "toy", ("toy",), "toy_adapter"
            imports = (NumPyDialect.imports[0], Import("toy", "toy", "import toy"))

        form = IssueForm("What went wrong", "Versions", "toy --version")
        LIBRARIES = [Library("toy", ("toy",), form, [ToyDialect()])]
        APIS = {"neg": ["toy.negative"]}
    """)
    corpus, flags = tmp_path / "corpus", "--op neg --backend toy --dtype float32 --cases 1"
    finding, *_ = findings_of(corpus, flags)
    assert (finding["library"], finding["api"]) == ("toy", "toy.negative")
    assert (
        "What went wrong"
        in cli("snippet", finding["id"], "--format", "issue", "--corpus", corpus).stdout
    )


def test_an_op_with_state_is_called_again_and_again(plug_in, pool):
    plug_in("""
        from difffuzz.generate.drawing import arrays
        from difffuzz.ops.gathers import reading_everything
        from difffuzz.ops.op import Op
        from difffuzz.oracles.reference import Reference

        def descended(a, b, *, iterations):
            return a - iterations * b

        OPS = [
            Op(
                "descend",
                "optimiser",
                arrays(2),
                reading_everything(lambda a, b: a.shape),
                spellings=["numpy.subtract(a, b, out=a)"],
                oracles=[Reference(descended)],
                state=("a",),
            )
        ]
    """)
    op, numpy = REGISTRY.ops["descend"], pool.get("numpy")
    case = Case("descend", (dense([10, 20]), dense([1, 2])), iterations=3)
    outcome = numpy.run(op.apis[0], case)
    verdict = CaseJudge(op, case).verdict(op.apis[0], outcome, numpy)
    assert outcome.result.tolist() == [7, 14]
    assert (verdict.mismatches, verdict.estimated["reference"]) == ([], {0, 1})


def test_operands_can_share_memory(plug_in, pool):
    plug_in('APIS = {"add": ["numpy.multiply(a + b, 1 + numpy.shares_memory(a, b))"]}')
    op, numpy, square = REGISTRY.ops["add"], pool.get("numpy"), dense([[1, 2], [3, 4]])
    apart = Case("add", (square, dense(square.values.T)))
    for case in (apart, replace(apart, aliases=(Alias(1, 0, "transposed"),))):
        verdict = CaseJudge(op, case).verdict(op.apis[-1], numpy.run(op.apis[-1], case))
        assert bool(verdict.mismatches) == bool(case.aliases)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('APIS = {"sine": ["numpy.sin"]}', "plug_in.APIS names 'sine', which is no op"),
        (
            "from dataclasses import replace\nfrom difffuzz.registry import REGISTRY\n"
            "OPS = [replace(REGISTRY.ops['sin'])]",
            "plug_in.OPS has a second 'sin'",
        ),
    ],
)
def test_a_clash_names_its_file(plug_in, source, cause):
    with pytest.raises(ValueError, match=cause):
        plug_in(source)
