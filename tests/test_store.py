import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import BROADCAST_BUG, CORPUS

from difffuzz.corpus.store import Corpus
from difffuzz.corpus.tried import FILE, TriedKey, add_tried, read_tried
from difffuzz.investigate.known import DedupCache
from difffuzz.investigate.writer import CorpusWriter
from difffuzz.model.errors import BadInput

FINDING = Corpus(CORPUS).find(BROADCAST_BUG)


def unchanged(entry):
    return entry


def test_saving_twice_makes_one_entry(tmp_path):
    news = [Corpus(tmp_path).save(FINDING, unchanged)[1] for _ in range(2)]
    assert news == [True, False]
    assert [path.name for path in tmp_path.glob("*.json")] == [f"{BROADCAST_BUG}.json"]


def test_writers_that_share_a_folder_lose_nothing(tmp_path):
    def save(number):
        here = replace(FINDING.seen[0], cpu=f"cpu {number}")
        finding = replace(FINDING, seen=(here,))
        return Corpus(tmp_path).save(finding, lambda entry: entry.also_seen(here))[1]

    with ThreadPoolExecutor(8) as threads:
        assert sum(threads.map(save, range(24))) == 1
    assert len(Corpus(tmp_path).find(BROADCAST_BUG).seen) == 24


def test_a_write_that_fails_leaves_the_old_entry(entry, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    before, corpus = entry.read_bytes(), Corpus(entry.parent)
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(BadInput, match="No space left"):
        corpus.save(FINDING, lambda old: replace(old, status="fixed"))
    assert entry.read_bytes() == before
    assert len(corpus.load(pytest.fail)) == 1


def test_an_entry_that_cannot_be_read_is_never_overwritten(entry):
    entry.write_text('{"format": 3}')
    with pytest.raises(BadInput, match="newer"):
        Corpus(entry.parent).save(FINDING, unchanged)
    assert entry.read_text() == '{"format": 3}'


def test_a_renamed_entry_is_still_that_entry(entry):
    renamed = entry.rename(entry.with_name("broadcast.json"))
    corpus = Corpus(entry.parent)
    assert corpus.find(BROADCAST_BUG).id == BROADCAST_BUG
    corpus.save(FINDING, lambda old: replace(old, status="fixed"))
    assert list(entry.parent.glob("*.json")) == [renamed]


def test_things_that_are_not_files_are_reported_without_being_opened(entry):
    os.mkfifo(entry.with_name("pipe.json"))
    entry.with_name("folder.json").mkdir()
    problems = []
    assert len(Corpus(entry.parent).load(problems.append)) == 1
    assert ["not a regular file" in str(problem) for problem in problems] == [True, True]


def test_an_id_may_be_shortened_while_it_stays_clear():
    assert Corpus(CORPUS).find(BROADCAST_BUG[-8:]).id == BROADCAST_BUG
    with pytest.raises(BadInput, match=r"fits \d+ entries"):
        Corpus(CORPUS).find("sparse_")
    with pytest.raises(BadInput, match=f"Did you mean {BROADCAST_BUG}"):
        Corpus(CORPUS).find(f"{BROADCAST_BUG}x")
    with pytest.raises(BadInput, match="no corpus folder"):
        Corpus(Path("nowhere")).find(BROADCAST_BUG)


def test_assertions_on_one_line_of_source_are_linked(tmp_path):
    first, other = (
        Corpus(CORPUS).find(id) for id in ("sparse_add-e95d7de6", "sparse_sum-9c9fda2d")
    )
    again = replace(other, mismatch=replace(other.mismatch, got=first.mismatch.got))
    for folder, second, link in [("alike", again, first.id), ("apart", other, None)]:
        corpus = Corpus(tmp_path / folder)
        corpus.create()
        CorpusWriter(corpus, lambda _: None).record("", DedupCache(), [first])
        CorpusWriter(corpus, lambda _: None).record("", DedupCache(), [second])
        assert corpus.find(second.id).same_as == link


@pytest.mark.parametrize(
    "line", ["<<<<<<< HEAD", "abs\tjax\t1\tVALUE\t1\t0\t0", "a\tb\tc\tvalue\t1"]
)
def test_a_damaged_record_of_calls_names_its_line_and_is_left_alone(tmp_path, line):
    corpus, key = Corpus(tmp_path), TriedKey("abs", "jax", "1", "value")
    add_tried(corpus, {key: Counter(right=2)})
    path = tmp_path / FILE
    path.write_text(damaged := f"{path.read_text()} \n{line}\n")
    with pytest.raises(BadInput, match="line 4 is not"):
        add_tried(corpus, {})
    assert path.read_text() == damaged


def test_a_record_of_calls_from_format_1_gains_a_column(tmp_path):
    corpus, key = Corpus(tmp_path), TriedKey("abs", "jax", "1", "value")
    lines = "op library release check right faulty refused\nabs jax 1 value 5 1 2\n"
    (tmp_path / FILE).write_text(lines.replace(" ", "\t"))
    add_tried(corpus, {key: Counter(right=1, unjudged=3)})
    assert read_tried(corpus) == {key: Counter(right=6, faulty=1, refused=2, unjudged=3)}
