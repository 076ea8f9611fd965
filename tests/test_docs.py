"""The docs' examples work, and their links lead somewhere."""

import re

import pytest
from helpers import ROOT, document

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def example(page, containing):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)
    (block,) = (each for each in blocks if containing in each)
    return block


def short_run(op, folder):
    flags = f"--op {op} --backend numpy --dtype float64 --cases 6 --seed 1"
    return document("run", *flags.split(), "--corpus", folder)


@pytest.mark.parametrize(("op", "count"), [("polyval", "estimated"), ("cbrt", "refereed")])
def test_an_op_is_one_file(plug_in, tmp_path, op, count):
    """Under another name, as a reader may have added it."""
    plug_in(example("extending.md", f'"{op}"').replace(f'"{op}"', '"example"'))
    run = short_run("example", tmp_path)
    assert run[count]
    assert not run["findings"]


def test_the_guide_s_check_of_an_oracle(plug_in, capsys):
    plug_in(example("extending.md", "Mirrored"))
    exec(example("extending.md", "oracles=mine"), {})
    assert capsys.readouterr().out == "right\ndiffers\n"


def test_an_oracle_is_one_file_and_is_offered_every_case(plug_in, tmp_path):
    plug_in(example("extending.md", "Mirrored").replace('"cosh"', '"sin"'))
    even, odd = (short_run(op, tmp_path) for op in ("cos", "sin"))
    assert even["estimated"]["relation"]
    assert not even["findings"]
    assert {each["oracle"] for each in odd["findings"]} == {"relation"}


def test_the_architecture_s_script_finds_a_fault(capsys):
    exec(example("architecture.md", "CaseJudge"), {})
    assert capsys.readouterr().out == "0.0 for 9.865877e-10\n"


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
