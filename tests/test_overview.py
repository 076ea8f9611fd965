"""`difffuzz report`: its files, and its page in a real browser."""

import csv
import math
import os
import shutil
from collections import Counter
from dataclasses import replace

import pytest
from helpers import BROADCAST_BUG, as_first_found, cli
from playwright.sync_api import expect, sync_playwright

from difffuzz.corpus import codec
from difffuzz.corpus.store import Corpus
from difffuzz.corpus.tried import TriedKey, add_tried
from difffuzz.diagnose.error_curves import curves_of
from difffuzz.report.snippet import python_snippet
from difffuzz.triage.causes import causes

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
HOSTILE = '=1+1" onclick="x <img src=x onerror="document.title=1"></script> |\n[a](b)'
BUG, NDTR = as_first_found(BROADCAST_BUG), as_first_found("ndtr-79473f53")


def copy_of(finding, name, **changes):
    key = replace(finding.key, traits=finding.key.traits | {name})
    return replace(finding, mismatch=replace(finding.mismatch, key=key), **changes)


EDITED = copy_of(
    BUG, "edited", summary=HOSTILE, truth=HOSTILE, needs=(HOSTILE,), upstream="javascript:alert(1)"
)
LINKED = copy_of(BUG, "linked", same_as=BUG.id, summary="a linked one", dtypes=("int8",))


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    corpus = Corpus(folder / "corpus")
    corpus.create()
    for finding in (BUG, NDTR, EDITED, LINKED):
        corpus.path(finding.id).write_bytes(codec.encode(finding))
    tried = {"scipy": Counter(right=5), "jax": Counter(refused=2)}
    add_tried(corpus, {TriedKey("ndtr", x, "1.0", "value"): calls for x, calls in tried.items()})
    assert cli("report", cwd=folder).returncode == 0
    return folder / "reports"


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("there is no chromium on PATH, and CHROMIUM names none")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, written):
    """It must load nothing else, and have no error."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], offline=True)
    page, requests, errors = context.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(address := (written / "index.html").as_uri())
    yield page
    context.close()
    assert (requests, errors) == ([address], [])


def shown(page):
    return page.locator("li:visible > .entry").evaluate_all("all => all.map(each => each.id)")


def test_findings_come_worst_first_and_can_be_filtered(page):
    assert shown(page) == [BUG.id, EDITED.id, NDTR.id]
    for name, choice, ids in [
        ("op", "ndtr", [NDTR.id]),
        ("library", "jax", []),
        ("dtype", "complex64", [BUG.id, EDITED.id]),
        ("severity", "precision", [NDTR.id]),
        ("check", "value", [BUG.id, EDITED.id, NDTR.id]),
    ]:
        page.select_option(f"[name={name}]", choice)
        assert shown(page) == ids
        page.get_by_role("button", name="Clear").click()
        expect(page.locator("#shown")).to_have_text("3 of 3 shown")
    page.fill("[name=search]", "LINKED one")
    assert shown(page) == [BUG.id]
    expect(page.locator(f"#{LINKED.id}")).to_be_visible()


def test_a_finding_has_its_answers_a_plot_and_a_snippet_to_copy(page):
    entry = page.locator(f"#{NDTR.id}")
    entry.locator("summary").click()
    expect(entry.locator(".answers")).to_contain_text(NDTR.truth)
    expect(entry.locator("svg .curve")).to_have_count(3)
    entry.get_by_role("button").first.click()
    expect(entry.get_by_role("button").first).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == python_snippet(NDTR)


def test_the_table_tells_clean_from_not_tried(page):
    def row(op):
        return page.locator(f"tr[data-op={op}] .badge").all_inner_texts()

    assert row("ndtr") == ["precision", "refused", "none", "clean"]
    assert row("sin") == ["not tried", "not tried", "not tried", "none"]
    page.locator("tr[data-op=ndtr] a").click()
    expect(page.locator("#shown")).to_have_text("1 of 3 shown")


def test_text_from_an_entry_stays_text_on_the_page(page):
    entry = page.locator(f"#{EDITED.id}")
    entry.locator("summary").click()
    expect(entry.locator("summary")).to_contain_text('<img src=x onerror="document.title=1">')
    assert page.locator("img, [onclick], a[href^=javascript]").count() == 0
    assert page.title() == "difffuzz report"


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_text_from_an_entry_stays_text_in_the_tables(written):
    with (written / "findings.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["id"]: row for row in csv.DictReader(file)}
    assert rows[EDITED.id]["summary"].startswith("'=1+1")
    assert (rows[LINKED.id]["rank"], rows[NDTR.id]["want"]) == ("1", NDTR.mismatch.want)
    (line,) = [x for x in (written / "summary.md").read_text().splitlines() if EDITED.id in x]
    assert line.count("|") - line.count("\\|") == 7
    assert "\\<img" in line


def test_a_curve_shows_who_is_wrong_where():
    curves = curves_of([NDTR, BUG], pytest.fail)[NDTR.id]
    at_own = {api: errors[curves.inputs.index(-5)] for api, errors in curves.errors.items()}
    got, want = (float(each) for each in (NDTR.mismatch.got, NDTR.mismatch.want))
    ulps = abs(got - want) / 2.0 ** (math.frexp(want)[1] - 24)
    assert at_own["torch.special.ndtr"] == pytest.approx(ulps, rel=1e-3)
    assert at_own["scipy.special.ndtr"] < 1
    assert curves.errors["torch.special.ndtr"][0] < 4


def test_links_that_dangle_or_go_round_lose_no_entry():
    first, second = copy_of(BUG, "first"), copy_of(BUG, "second")
    linked = [
        replace(first, same_as=second.id),
        replace(second, same_as=first.id),
        replace(NDTR, same_as="gone"),
    ]
    assert [len(cause.others) for cause in causes(linked)] == [1, 0]


def test_a_folder_that_cannot_be_written_is_one_line(entry):
    done = cli("report", "--corpus", entry.parent, "--out", entry)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


def test_the_first_screen_explains_the_worst_causes(page):
    page.set_viewport_size({"width": 1280, "height": 720})
    cards = page.locator("#worst article")
    assert cards.count() == 3
    assert all(
        each.bounding_box()["y"] + each.bounding_box()["height"] < 720 for each in cards.all()
    )
    text = cards.first.inner_text()
    assert all(x in text for x in ("torch.mul(a, b)", "[2.0, 0.0]", "[2.0, 3.0]", "silent"))


@pytest.mark.parametrize(
    ("name", "value", "count"),
    [
        ("priority", "high", 2),
        ("decision", "none", 3),
        ("decision", "wontfix", 0),
        ("release", "torch 2.13.0", 3),
        ("newest", "not tried", 3),
        ("newest", "passes", 0),
    ],
)
def test_causes_are_filtered_by_what_is_known_of_them(page, name, value, count):
    page.select_option(f"[name={name}]", value)
    assert len(shown(page)) == count


def test_the_issue_text_can_be_copied(page):
    page.click(f"#{NDTR.id} > summary")
    page.locator(f"#{NDTR.id} button").last.click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("# torch.special.ndtr of")
    assert "### Versions" in copied
