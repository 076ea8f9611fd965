"""`run --programs`: what it draws, and a fault's way from a search to a report."""

import json
import shutil
import sys
from contextlib import suppress

import pytest
from helpers import assert_only_the_plant_fails, cli, document, findings_of, slow
from hypothesis import strategies as st

from difffuzz.backends.program_script import ProgramWriter
from difffuzz.catalogue.motifs import links
from difffuzz.corpus import case_codec, codec, schema
from difffuzz.engine.plan import PROGRAM_DTYPES
from difffuzz.generate.draw import examples
from difffuzz.generate.scope import Scope
from difffuzz.model.errors import InvalidCase
from difffuzz.model.verdict import Key, Mismatch
from difffuzz.programs.builder import Builder
from difffuzz.programs.compiling import Rewrite
from difffuzz.programs.draw import ProgramScope, draw_programs, ops_for
from difffuzz.programs.editing import pruned, renumbered
from difffuzz.programs.failure import ProgramFailure
from difffuzz.programs.shrink import details, structure
from difffuzz.programs.shrink.order import complexity
from difffuzz.programs.variants import VARIANTS, draw_variants
from difffuzz.registry import REGISTRY

PLANT = "flip_lost_before_cumsum"
FEW_OPS = "--programs --backend torch:vmap --op flip --op cumsum --op add --op tanh --check value"
PASSES = (
    *(
        structure.fewer_calls,
        structure.single_outputs,
        structure.single_steps,
        structure.fewer_steps,
    ),
    *(details.plainer_steps, details.plainer_inputs, details.smaller_inputs),
    details.rounder_numbers,
)


def drawn_for(backend, count, **how):
    scope = ProgramScope(ops_for(backend.dialect, tuple(REGISTRY.ops)), PROGRAM_DTYPES, **how)
    return draw_programs(backend, scope, count, seed=1)


@pytest.fixture(scope="module")
def drawn(pool):
    return drawn_for(pool.get("torch:vmap"), 30, calling="other sizes", has_gradients=True)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    return folder, findings_of(folder, f"{FEW_OPS} --cases 30 --seed 1", PLANT)


def test_drawn_programs_survive_the_codec(drawn):
    assert len(drawn) > 20
    assert any(each.formula for baseline in drawn for each in baseline.program.inputs)
    for baseline in drawn:
        case, writer = renumbered(baseline.program).as_case, ProgramWriter(baseline.backend.dialect)
        text = codec.msgspec.json.encode(case_codec.encode_case(case))
        stored = codec.msgspec.json.decode(text, type=tuple[schema.Case, schema.CaseExtension])
        back = case_codec.decode_case(case.op, *stored)
        assert case_codec.encode_case(back) == case_codec.encode_case(case)
        assert writer.lines(back.program) == writer.lines(case.program)


def test_every_edit_gives_a_program_or_is_refused_and_each_pass_finds_a_simpler_one(drawn):
    useful = set()
    for baseline in drawn[:8]:
        key = Key("torch", "program", "torch.vmap", "value", "wrong", frozenset())
        failure, start = (
            ProgramFailure(baseline, Mismatch(key, "wrong", "", ""), 0),
            baseline.program,
        )
        for each in PASSES:
            for edited in (pruned(edit(start)) for edit in each(failure)):
                with suppress(InvalidCase):
                    ProgramWriter(baseline.backend.dialect).lines(edited)
                    useful |= {each} if complexity(edited) < complexity(start) else set()
    assert useful == set(PASSES)


def test_whatever_a_compiler_has_rewritten_its_variants_are_sound_programs(drawn):
    sizes = []
    for seed, baseline in enumerate(drawn[:8]):
        names = baseline.program.names
        for changed in (names[:1], names[-2:]):
            rewrite = Rewrite("", baseline, frozenset(changed))
            variants = draw_variants([rewrite], PROGRAM_DTYPES, seed)
            assert all(set(x.program.names) <= set(names) for x in variants)
            sizes.append(len(variants))
    assert (min(sizes), max(sizes)) == (0, VARIANTS)


@pytest.mark.parametrize("op", ["conv", "max_pool", "matmul", "maximum", "concatenate", "where"])
def test_a_link_of_a_chain_mostly_takes_the_array_that_it_is_given(pool, op):
    backend = pool.get("torch:vmap")
    ops = ops_for(backend.dialect, tuple(REGISTRY.ops))

    @st.composite
    def linked(draw):
        b = Builder(draw, Scope(("float32",), ()), backend, ops, max_steps=4)
        b.may_start_anew, array = False, b.fresh((2, 5, 6, 6))
        with suppress(InvalidCase):
            links.link(b, op, array)
            return array in b.last_step.arguments
        return False

    assert sum(examples(linked(), 20, seed=1)) >= 17


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (0, 2, 0, 3), (1, 1)])
def test_any_link_takes_a_degenerate_array_or_refuses_it(pool, shape):
    backend = pool.get("torch:vmap")
    ops, added = ops_for(backend.dialect, tuple(REGISTRY.ops)), set()

    @st.composite
    def linked(draw):
        for op in draw(st.permutations(sorted({*links._LINKS, "add"})))[:12]:
            b = Builder(draw, Scope(("float32",), ()), backend, ops, max_steps=4)
            with suppress(InvalidCase):
                links.link(b, op, b.call("neg", b.fresh(shape)))
                added.add(op)

    examples(linked(), 10, seed=1)
    assert len(added) > 5


@pytest.mark.parametrize("name", [slow("torch:compile"), slow("jax:jit")])
def test_every_form_of_step_and_kind_of_input_is_drawn(pool, name):
    backend = pool.get(name)
    programs = [each.program for each in drawn_for(backend, 300, calling="once")]
    steps, inputs = ([y for x in programs for y in getattr(x, z)] for z in ("steps", "inputs"))
    assert {step.form for step in steps} == set(backend.dialect.compiler.forms)
    assert any(step.by_caller for step in steps) == backend.dialect.compiler.keeps_memory
    assert any(step.passed_options for step in steps)
    assert any(each.size_of for each in inputs)
    assert len({(each.is_number, each.is_constant) for each in inputs}) == 4
    assert len({step.op for step in steps}) > 150


def test_a_fault_of_two_ops_is_one_entry_of_two_steps(found):
    _, (finding,) = found
    assert (finding["op"], finding["api"]) == ("program", "torch.vmap")
    assert finding["steps"] == ["torch.flip", "torch.cumsum"]
    assert (finding["oracle"], finding["priority"]) == ("relation", "high")
    assert finding["elements"] == 2
    assert finding["got"] != finding["want"]


def test_its_entry_lists_replays_and_gives_a_snippet_and_a_report(found, tmp_path):
    folder, (finding,) = found
    assert [x["steps"] for x in document("list", "--corpus", folder)] == [finding["steps"]]
    for plant, state in ((PLANT, "still-fails"), ("", "fixed")):
        (entry,) = document("replay", "--corpus", folder, plant=plant)["entries"]
        assert (entry["state"], entry["backend"]) == (state, "torch:vmap")
    assert_only_the_plant_fails(folder, finding["id"], PLANT)
    assert (
        "in float64"
        in cli("snippet", finding["id"], "--format", "issue", "--corpus", folder).stdout
    )
    assert cli("report", "--corpus", folder, "--out", tmp_path).returncode == 0
    assert "torch.cumsum(y1" in (tmp_path / "index.html").read_text()


def test_another_seed_meets_the_same_entry_and_a_sound_library_gives_none(found, tmp_path):
    folder, (finding,) = found
    shutil.copytree(folder, tmp_path / "again")
    (again,) = findings_of(tmp_path / "again", f"{FEW_OPS} --cases 40 --seed 3", PLANT)
    assert (again["id"], again["new"]) == (finding["id"], False)
    run = document(
        "run", *FEW_OPS.split(), "--cases", 10, "--seed", 2, "--corpus", tmp_path / "sound"
    )
    assert (run["cases"], run["findings"]) == (10, [])
    assert run["estimated"]["relation"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"result": "y1"', '"result": "y1 = exit(); y1"', "matching regex"),
        ('"op": "flip"', '"op": "exit"', "no op called 'exit'"),
        ('"api": "torch.flip"', '"api": "exit"', "no API called 'exit'"),
        ('"axis": ', '"axis": "exit()", "_": ', "option"),
        ('"arguments": ["y1"]', '"arguments": ["y7"]', "does not exist yet"),
        ('"operand": 0', '"operand": 9', "an array that its program lacks"),
    ],
)
def test_an_entry_is_data_and_never_code(found, old, new, cause):
    folder, (finding,) = found
    text = json.dumps(json.loads((folder / f"{finding['id']}.json").read_text()))
    assert old in text
    with pytest.raises(ValueError, match=cause):
        codec.decode(text.replace(old, new).encode())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--backend numpy", "numpy runs no programs"),
        ("--op sparse_mul", "can have sparse_mul"),
        ("--dtype complex64", "take no complex64"),
        ("--dtype int8 --check gradient", "no gradient"),
        ("--exhaustive", "not both"),
    ],
)
def test_what_cannot_be_a_program_is_refused_with_its_cause(tmp_path, flags, cause):
    done = cli("run", "--programs", *flags.split(), "--corpus", tmp_path)
    assert done.returncode == 2
    assert cause in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("line", "outcomes"), [("unset PLANT", ["passes"]), (":", [])])
def test_a_fault_that_the_baseline_has_too_is_counted_and_not_saved(tmp_path, line, outcomes):
    (python := tmp_path / "python").write_text(f'#!/bin/sh\n{line}\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    flags = f"{FEW_OPS} --cases 30 --seed 1 --baseline torch@{python} --json".split()
    run = json.loads(cli("run", *flags, "--corpus", tmp_path, plant=PLANT).stdout)
    assert [each["baseline"] for each in run["findings"]] == outcomes
    assert len(list(tmp_path.glob("program-*.json"))) == len(outcomes)
    assert bool(run["shared_with_baseline"]) == (not outcomes)


@pytest.mark.slow
def test_under_jit_a_fault_is_found_from_a_sketch(tmp_path):
    flags = "--programs --backend jax --op tanh --op add --check value --cases 10 --seed 1"
    finding = findings_of(tmp_path, flags, "traced_tanh_halved")[0]
    assert (finding["backend"], finding["steps"]) == ("jax:jit", ["jax.numpy.tanh"])
    assert_only_the_plant_fails(tmp_path, finding["id"], "traced_tanh_halved")
