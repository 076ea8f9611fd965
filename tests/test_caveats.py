"""What a library's docs warn of is shown as expected, and is no new fault."""

import inspect
import json
import pkgutil
import shutil

import numpy as np
import pytest
import scipy.linalg
import scipy.special
import torch
from helpers import CORPUS, ROOT, cli, committed, dense, document, judge_of, verdict_on

from difffuzz.execute.failure import Failure
from difffuzz.execute.implementation import Implementation
from difffuzz.investigate.confirm import Confirmer
from difffuzz.investigate.investigator import Investigator
from difffuzz.investigate.known import KnownFailures
from difffuzz.judge.caveats import _OF_ALL_LIBRARIES
from difffuzz.libraries.numpy.caveats import _MOMENTS
from difffuzz.libraries.torch.caveats import _FUNCTIONAL, _FUNCTIONAL_WITH_OUT
from difffuzz.model.outcome import Crashed
from difffuzz.registry import REGISTRY

EXPECTED = {
    "airy_ai-3126155e": "Condition_number",
    "avg_pool3d-ddf590ac": "generated/torch.nn.functional.avg_pool3d.html",
    "betaln-f04d20b0": "generated/scipy.special.betaln.html",
    "hermite_polynomial_h-2d52fcc8": "special.html#torch.special.chebyshev_polynomial_t",
    "silu-5a9764b7": "Common_Gotchas_in_JAX.html",
    "hankel1-b879f54e": "special.html#error-handling",
    "householder_product-123e2a7c": "generated/torch.linalg.householder_product.html",
    "nanstd-a23159fb": "generated/numpy.nanstd.html",
    "norm-c224c174": "numerical_accuracy.html#extremal-values",
    "yv-20a3ba1e": "generated/scipy.special.yn.html",
}
# Each is close to one of those, and is a fault.
NEAR_MISSES = [
    *("bessel_j1-cd8b914b", "mish-8794e4fc", "beta-f7ed07f0", "column_stack-5093ce63"),
    *("i0-09b0280b", "beta-477e75fe", "erfcx-762609e9", "norm-2fa4491e", "norm-dbef47ab"),
    *("i0-efca37b7", "hyp2f1-895d813d", "polygamma-a537a75b", "eigh-c175b65f"),
    *("householder_product-6d9b27c4", "div-e8c42fe6"),
]


@pytest.fixture
def folder(tmp_path):
    for id in EXPECTED:
        shutil.copy(CORPUS / f"{id}.json", tmp_path)
    return tmp_path


@pytest.mark.parametrize(("id", "link"), EXPECTED.items())
def test_an_entry_is_shown_as_expected_with_the_link(folder, id, link):
    (row,) = (each for each in document("list", "--corpus", folder) if each["id"] == id)
    assert (row["priority"], row["status"], row["why"].endswith(link)) == ("expected", "open", True)
    (line,) = (x for x in cli("list", "--corpus", folder).stdout.splitlines() if id in x)
    texts = [
        cli(*command, id, "--corpus", folder).stdout
        for command in (["show"], ["snippet"], ["snippet", "--format", "issue"])
    ]
    assert all("expected" in text and link in text for text in [line, *texts])


def test_the_report_counts_none_of_them_as_open(folder):
    cli("report", "--corpus", folder, "--out", folder / "out", "--no-plots")
    summary, page = ((folder / "out" / x).read_text() for x in ("summary.md", "index.html"))
    assert "| wrong | 0 | 0 | 0 | 0 |\n| range | 0 | 0 | 0 | 0 |" in summary
    assert page.count('data-severity="expected"') == len(EXPECTED)
    assert all(link in summary and link in page for link in EXPECTED.values())


def test_they_still_replay_and_fail_no_gate(folder):
    ids = [id for id in EXPECTED if not committed()[id].key.is_hang]
    done = cli("replay", *ids, "--corpus", folder, "--strict", "--json")
    assert done.returncode == 0
    assert {(x["state"], x["priority"]) for x in json.loads(done.stdout)["entries"]} == {
        ("still-fails", "expected")
    }


@pytest.mark.parametrize("id", NEAR_MISSES)
def test_a_fault_that_only_resembles_one_is_not(id):
    assert not committed()[id].mismatch.caveat


def test_a_run_counts_them_and_saves_none(tmp_path):
    flags = ["--op", "nanstd", "--backend", "numpy", "--cases", 60, "--seed", 1]
    run = document("run", *flags, "--dtype", "float64", "--corpus", tmp_path)
    assert [each["caveat"] for each in run["expected"]] == ["moments in the input's precision"]
    assert not run["findings"]
    assert not list(tmp_path.glob("*.json"))


def test_a_fault_with_the_key_of_an_expected_entry_gets_its_own(planted_pool):
    entry, pool = committed()["hankel1-b879f54e"], planted_pool("hankel1_fails_on_small")
    judge, backend = judge_of("hankel1", dense([1]), dense([1e-5])), pool.get("numpy")
    (mismatch,) = Implementation(backend, judge.op.apis[0]).mismatches(judge, None)
    assert mismatch.key == entry.key
    investigator = Investigator(
        KnownFailures([entry]), pool, Confirmer(lambda: [backend], ["float32"])
    )
    finding = investigator.investigate(Failure(judge, mismatch, "numpy"))
    assert (finding.id != entry.id, finding.mismatch.caveat) == (True, None)


def test_one_does_not_hide_a_fault_beside_it():
    judge = judge_of("iv", dense([1, 1], "float64"), dense([1000, 100], "float64"))
    verdict = verdict_on(judge, "scipy", [np.nan, np.nan])
    assert ([x.at for x in verdict.expected], [x.at for x in verdict.mismatches]) == (
        [(0,)],
        [(1,)],
    )


@pytest.mark.parametrize(
    ("op", "library", "values", "result", "ruling"),
    [
        ("norm", "torch", [1e27, 3], np.inf, "expected"),
        ("norm", "torch", [1e27, 1e-27], np.inf, "expected"),
        ("norm", "torch", [3, 1e-27], np.inf, "wrong"),
        ("norm", "torch", [1e27, 3], 5, "wrong"),
        ("norm", "torch", [4, 3], np.inf, "wrong"),
        ("norm", "jax", [1e27, 3], np.inf, "wrong"),
        ("silu", "jax", [-90], [0], "expected"),
        ("silu", "jax", [-60], [0], "wrong"),
        ("silu", "torch", [-90], [0], "wrong"),
        ("ravel", "torch", [1e35], [np.inf], "wrong"),
        ("sin", "numpy", [np.pi], [np.nan], "wrong"),
    ],
)
def test_a_caveat_covers_one_symptom_on_one_kind_of_input(op, library, values, result, ruling):
    assert verdict_on(judge_of(op, dense(values)), library, result).ruling == ruling


@pytest.mark.parametrize(
    ("order", "how", "ruling"),
    [(np.inf, "hang", "expected"), (np.inf, "died", "wrong"), (2, "hang", "wrong")],
)
def test_outside_its_domain_a_function_may_be_slow_but_may_not_die(order, how, ruling):
    judge = judge_of("yv", dense([1, order]), dense([3, 3]))
    assert judge.verdict(judge.op.api("scipy.special.yn"), Crashed(how, "")).ruling == ruling


@pytest.mark.parametrize(("least", "ruling"), [(0, "expected"), (1e-3, "wrong")])
def test_torch_may_clamp_only_a_probability_under_eps(least, ruling):
    judge = judge_of("categorical", dense([least, 1]), quantity="logits", given="probs")
    assert verdict_on(judge, "torch", [-15.942385, np.log(1 / (1 + least))]).ruling == ruling


@pytest.mark.parametrize(
    ("op", "second", "ruling"),
    [("betaln", -0.5, "expected"), ("betaln", 0.5, "wrong"), ("comb", 0.5, "expected")],
)
def test_an_undocumented_argument_excuses_only_its_own_element(op, second, ruling):
    verdict = verdict_on(judge_of(op, dense([4, 4]), dense([second, 2])), "scipy", [-99, 99])
    assert ((0,) in [each.at for each in verdict.expected]) == (ruling == "expected")
    assert verdict.mismatches


@pytest.mark.parametrize(("shape", "ruling"), [((0, 2, 2), "expected"), ((1, 2, 2), "wrong")])
def test_scipy_promises_no_shape_for_a_batch_of_no_matrices(shape, ruling):
    judge = judge_of("svdvals", dense(np.ones(shape)))
    assert verdict_on(judge, "scipy", np.ones((0, 0))).ruling == ruling


def test_explain_says_so():
    shown = cli(
        "explain", "np.std", 0, 1e-29, "--dtype", "fp32", "--option", "ddof=0", "--backend", "numpy"
    ).stdout
    assert "expected" in shown
    assert "generated/numpy.std.html" in shown


def test_the_manual_lists_each_caveat():
    manual = (ROOT / "docs" / "verdicts.md").read_text("utf-8")
    for rule in (*_OF_ALL_LIBRARIES, *REGISTRY.caveats):
        assert (f"| [{rule.name}]({rule.link})" if rule.link else rule.name) in manual


def test_the_libraries_own_docs_say_what_the_caveats_claim():
    assert "Errors are handled by returning NaNs" in scipy.special.__doc__
    assert "Positive, real-valued parameters" in scipy.special.betaln.__doc__
    assert "N : int, ndarray" in scipy.special.comb.__doc__
    assert "zero-size batches are unsupported" in scipy.linalg.svd.__doc__
    assert "`n = 0`, :math:`1` is returned" in torch.special.chebyshev_polynomial_t.__doc__
    for path in _MOMENTS:
        doc = " ".join(pkgutil.resolve_name(path).__doc__.split())
        assert (
            "same precision the input has" in doc or f"Refer to `{path.replace('.ma', '')}`" in doc
        )
    paths = {api.path for op in REGISTRY.ops.values() for api in op.apis}
    names = [path.removeprefix(_FUNCTIONAL) for path in paths if path.startswith(_FUNCTIONAL)]
    docs = {name: inspect.getdoc(getattr(torch.nn.functional, name)) or "" for name in names}
    with_out = {name for name, doc in docs.items() if "out=" in doc or "out (Tensor" in doc}
    assert with_out == set(_FUNCTIONAL_WITH_OUT)
