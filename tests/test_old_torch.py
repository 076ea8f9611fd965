"""Two faults of real old releases of torch, found blind. `tox -e old-torch` runs these."""

import pytest
from helpers import (
    CORPUS,
    difffuzz,
    document,
    fails_by_assertion,
    findings_of,
    python_of,
    run_script,
    snippet_of,
)

pytestmark = pytest.mark.old_torch


@pytest.fixture(scope="module", autouse=True)
def installed():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PIP_CONSTRAINT", raising=False)
        backends = [f"--backend=torch=={version}" for version in ("1.1.0", "1.7.1", "1.9.0")]
        done = difffuzz("doctor", *backends, timeout=3600)
    assert done.returncode == 0, done.stdout + done.stderr


def test_softplus_has_a_zero_gradient_in_1_7_1(tmp_path):
    findings = findings_of(tmp_path, "--op softplus --backend torch==1.7.1 --seed 1")
    zeros = [x["id"] for x in findings if x["order"] == 1 and x["got"] == 0 < x["want"]]
    (id,) = [id for id in zeros if (CORPUS / f"{id}.json").exists()]
    script = snippet_of(id, tmp_path)
    assert fails_by_assertion(run_script(script, python=python_of("torch==1.7.1")))
    assert run_script(script, python=python_of("torch==1.9.0")).returncode == 0
    states = document("bisect", id, "--versions", "1.7.1,1.9.0", "--corpus", tmp_path)["versions"]
    assert states == {"1.7.1": "still-fails", "1.9.0": "fixed"}


def test_l1_loss_has_an_inaccurate_mean_in_1_1_0(tmp_path):
    findings = findings_of(tmp_path, "--op l1_loss --backend torch==1.1.0 --seed 1")
    (finding,) = [x for x in findings if (CORPUS / f"{x['id']}.json").exists()]
    assert (finding["check"], finding["dtype"]) == ("value", "float32")
    script = snippet_of(finding["id"], tmp_path)
    assert fails_by_assertion(run_script(script, python=python_of("torch==1.1.0")))
    assert run_script(script).returncode == 0


def test_what_an_old_release_documents_otherwise_is_not_a_fault():
    done = difffuzz("explain", "floor_divide", "-1", "2", "--backend", "torch==1.7.1")
    assert "it meant something else before torch 1.13" in done.stdout
