import copy
import re
import sys
import textwrap
from contextlib import ExitStack

import hypothesis
import pytest
from helpers import BROADCAST_BUG, CORPUS, planted
from shared_workers import sharing

from difffuzz.backends.dialects import plain_backends
from difffuzz.backends.pool import Pool
from difffuzz.registry import REGISTRY

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    phases=[hypothesis.Phase.explicit, hypothesis.Phase.generate],  # failures show at once
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def shared_workers():
    with sharing():
        yield


@pytest.fixture(scope="session")
def pool(shared_workers):
    """The plain backends, with nothing planted."""
    with Pool(plain_backends()) as started:
        yield started


@pytest.fixture
def backend(request, pool):
    """For `on_each_backend`."""
    return pool.get(request.param)


@pytest.fixture
def planted_pool():
    """`planted_pool("needle").get("numpy")` is a backend with that fault, until the test ends."""
    with ExitStack() as stack:

        def start(plant):
            stack.enter_context(planted(plant))
            return stack.enter_context(Pool([]))

        yield start


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    """`plug_in(source)` adds a module to the registry, until the test ends."""
    assert REGISTRY.ops
    for name, table in list(vars(REGISTRY).items()):
        monkeypatch.setattr(REGISTRY, name, copy.copy(table))
    monkeypatch.syspath_prepend(tmp_path)

    def load(source):
        (tmp_path / "plug_in.py").write_text(textwrap.dedent(source))
        REGISTRY.load("plug_in")

    yield load
    sys.modules.pop("plug_in", None)


@pytest.fixture
def entry(tmp_path):
    """A copy of the broadcast bug's entry, alone in a corpus folder.

    It is from an earlier release, so that a planted repair counts as a fix on any CPU.
    """
    (tmp_path / "corpus").mkdir()
    path = tmp_path / "corpus" / f"{BROADCAST_BUG}.json"
    path.write_text(
        re.sub(r'"torch": "[^"]*"', '"torch": "2.0.0"', (CORPUS / path.name).read_text())
    )
    return path


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The corpus's programs for Inductor take seconds each, and a C++ compiler."""
    for item in items:
        if "torch.compile" in item.extra_keyword_matches:
            item.add_marker(pytest.mark.slow)
