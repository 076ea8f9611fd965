"""Which programs are sound, and which differences from their eager runs are faults."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import dense, scalar, slow
from programs import program, step

from difffuzz.backends.dialects import dialect_of
from difffuzz.backends.exceptions import outcome_of
from difffuzz.backends.program_script import ProgramWriter
from difffuzz.model.case import Index
from difffuzz.model.errors import InvalidCase
from difffuzz.model.outcome import Crashed, Refused
from difffuzz.model.program import Formula, Input, Program, Subject
from difffuzz.model.verdict import Key, Mismatch
from difffuzz.ops.steps import plan
from difffuzz.programs.baseline import Baseline, quickest_trace, shapes_in
from difffuzz.programs.compiling import Rewrite, run_alone, run_packed
from difffuzz.programs.editing import pruned
from difffuzz.programs.examine import examine, screen
from difffuzz.programs.failure import ProgramFailure
from difffuzz.programs.judge import ProgramJudge
from difffuzz.programs.observe import Observed, observe_eagerly
from difffuzz.programs.trace import Trace
from difffuzz.programs.variants import MAX_DUE, draw_variants, due_for_variants

ROW, SQUARE = dense([1.5, -2, 4]), dense([[1, 2], [3, 4]])
RESULT = Subject("result", "y2")


@pytest.fixture
def torch(pool):
    """It traces and runs eagerly as any torch does, and is quick to start."""
    return pool.get("torch:vmap")


def judged(baseline, values, subject=RESULT):
    """What the judge says if the compiler gives these numbers."""
    eager = baseline.eager[0]
    given = Observed(np.asarray(values, eager[subject].values.dtype), eager[subject].memory)
    return ProgramJudge(baseline).compare([{**eager, subject: given}])


def test_a_write_through_a_view_reaches_its_base(torch):
    view, write = (
        step("y2 = select_index y1", axis=0, place=1),
        step("y2 = neg y2", form="in-place"),
    )
    steps = program([SQUARE], step("y1 = abs x1"), view, write, outputs=("y1", "y2"))
    (eager,) = Baseline.of(steps, torch).eager
    assert eager[Subject("result", "y1")].values.tolist() == [[1, 2], [-3, -4]]
    assert eager[Subject("result", "y1")].overlaps(eager[RESULT])
    assert not eager[Subject("input", "x1")].overlaps(eager[RESULT])


@pytest.mark.parametrize(
    ("operands", "steps", "reason"),
    [
        ([ROW], [step("y1 = log x1")], "not an ordinary one"),
        ([dense([20])], [step("y1 = exp x1")], "not an ordinary one"),
        (
            [dense(np.arange(9).reshape(3, 3))],
            [
                step("y1 = narrow x1", axis=1, start=0, length=2),
                step("y2 = narrow x1", axis=1, start=1, length=2),
                step("y2 = add y2 y1", form="in-place"),
            ],
            "the order in which elements are written",
        ),
        (
            [ROW, Index(np.array([True, False, True]))],
            [step("y1 = getitem x1 x2", key="M")],
            "mask",
        ),
    ],
    ids=["NaN", "vast", "overlapping write", "data-dependent shape"],
)
def test_a_step_with_no_sound_eager_result_is_not_kept(torch, operands, steps, reason):
    with pytest.raises(InvalidCase, match=reason):
        Trace.of(program(operands, *steps), torch)


@pytest.mark.parametrize(("sources", "is_defined"), [([5, 6], False), ([5, 5], True)])
def test_two_writes_to_one_place_are_defined_only_if_they_agree(torch, sources, is_defined):
    steps = step("y1 = abs x1"), step("y1 = setitem y1 x2 x3", key="I", form="in-place")
    trace = Trace.of(program([ROW, dense(sources), Index(np.array([1, 1]))], *steps), torch)
    assert trace.is_vouched_for() == is_defined


def test_the_pieces_of_a_split_come_from_one_call_unless_a_write_is_between(torch):
    first, second = (step(f"y{x + 1} = split x1", sizes=(1, 2), axis=0, part=x) for x in (0, 1))
    start, write = step("y0 = abs x1"), step("y0 = neg y0", form="in-place")
    for between, calls in (([], 1), ([write], 2)):
        steps = program([ROW], start, first, *between, second, outputs=("y1", "y2"))
        writer = ProgramWriter(torch.dialect)
        assert "".join(writer.definition(steps, writer.lines(steps))).count("split(") == calls
        ((_, _, comparison),) = examine([Baseline.of(steps, torch)])
        assert (comparison.mismatch, comparison.compared) == (None, 6)


def test_a_number_is_worked_out_from_a_size_in_each_call(torch):
    ones = (scalar(1),) * 2
    inputs = (
        Input("x1", (ROW, dense([1, 2, 3, 4, 5]))),
        Input("x2", ones, size_of=("x1", 0)),
        Input("x3", ones, formula=Formula("x2", "//", 2)),
    )
    halved = pruned(Program(inputs, (step("y2 = mul x1 x3"),), ("y2",)))
    baseline = Baseline.of(halved, torch)
    assert baseline.traces[0].lines == ["y2 = torch.mul(x1, (x1.shape[0] // 2))"]
    assert [x.values.item() for x in halved.input("x3").values] == [1, 2]
    assert baseline.eager[1][RESULT].values.tolist() == [2, 4, 6, 8, 10]
    for wrong in (Formula("x3", "+", 1), Formula("x1", "+", 1), Formula("x2", "//", 0)):
        with pytest.raises(InvalidCase, match="not worked out"):
            plan(replace(halved, inputs=(*inputs[:2], replace(inputs[2], formula=wrong))))


def test_no_input_is_complex_though_only_its_size_is_read(torch):
    inputs = (
        Input("x1", (dense([1j, 2], "complex64"),)),
        Input("x2", (scalar(2),), size_of=("x1", 0)),
        Input("x3", (ROW,)),
    )
    with pytest.raises(InvalidCase, match="not of real numbers"):
        Baseline.of(Program(inputs, (step("y2 = mul x3 x2"),), ("y2",)), torch)


def test_an_updated_input_is_one_array_for_as_long_as_its_shape_stays(pool):
    values = (ROW, dense([7, 8, 9]), dense([1, 2]))
    doubled = Program((Input("x1", values, is_updated=True),), (step("y2 = add x1 x1"),), ("y2",))
    backend = pool.get("torch:compile")
    baseline, writer = Baseline.of(doubled, backend), ProgramWriter(backend.dialect)
    lines, shapes = baseline.traces[0].lines, [shapes_in(x) for x in baseline.traces]
    script = [*writer.definition(doubled, lines), "held = []"]
    for call in enumerate(shapes):
        script += [*writer.call(doubled, lines, "program", *call), "held.append(x1)"]
    first, second, third = observe_eagerly(backend, [*script, "keep(*held)"], writer.arrays)
    assert first.values.tolist() == second.values.tolist() == [7, 8, 9]
    assert first.overlaps(second)
    assert not first.overlaps(third)


def test_a_small_error_on_ordinary_numbers_is_a_fault(torch):
    baseline = Baseline.of(
        program([ROW], step("y1 = exp x1"), step("y2 = cumsum y1", axis=0)), torch
    )
    right = baseline.eager[0][RESULT].values
    assert not judged(baseline, np.nextafter(right, 0)).mismatch
    slight, gross = (judged(baseline, right * [1, 1, x]).mismatch for x in (1.002, 1.2))
    assert (slight.at, slight.severity, gross.severity) == ((2,), "precision", "wrong")
    assert judged(baseline, right * [1, np.nan, 1]).mismatch.got == "nan"


def test_another_of_tied_indices_is_counted_and_no_fault(torch):
    steps = step("y1 = relu x1"), step("y2 = argmin y1")
    tied, clear = (
        Baseline.of(program([dense(x)], *steps), torch) for x in ([-1, -2, 3], [1, 2, 3])
    )
    assert (judged(tied, 1).mismatch, judged(tied, 1).undecided) == (None, 1)
    assert judged(clear, 1).mismatch.want == "0"


def test_a_sum_that_nearly_cancels_may_come_to_zero(torch):
    steps = step("y1 = sum x1"), step("y2 = logical_not y1")
    near, clear = (
        Baseline.of(program([dense([0.1, 0.6, x])], *steps), torch) for x in (-0.7, -0.5)
    )
    assert (judged(near, True).mismatch, judged(near, True).undecided) == (None, 1)
    assert judged(clear, True).mismatch


def test_so_may_a_remainder(torch):
    steps = step("y1 = remainder x1 x2"), step("y2 = div y1 y1")
    near, clear = (
        Baseline.of(program([dense([100]), dense([x])], *steps), torch) for x in (0.16, 0.17)
    )
    assert (judged(near, [np.nan]).mismatch, judged(near, [np.nan]).undecided) == (None, 1)
    assert judged(clear, [np.nan]).mismatch


def test_digits_that_eager_loses_may_be_kept(torch):
    casts = (
        step(f"{y} = astype_inexact {x}", dtype=z)
        for x, y, z in (("x1", "y1", "float16"), ("y1", "y2", "float32"))
    )
    baseline = Baseline.of(program([dense([2049, 0.1])], *casts), torch)
    assert not judged(baseline, [2049, 0.1]).mismatch
    assert judged(baseline, [2149, 0.1]).mismatch


def test_a_gradient_is_compared(torch):
    squares = program([ROW], step("y1 = mul x1 x1"), step("y2 = neg y1"), by=["x1"])
    baseline, gradient = Baseline.of(squares, torch), Subject("gradient", "x1")
    assert baseline.eager[0][gradient].values.tolist() == [-3, 8, -24]
    assert judged(baseline, [-3, 8, -8], gradient).mismatch.key.check == "gradient"


@pytest.mark.parametrize(
    ("first", "eager", "compiled", "is_excused"),
    [
        ("y1 = neg x1", 7, 3, True),
        ("y1 = neg x1", 3, 7, False),
        ("y1 = detached x1", 0, 3, False),
    ],
    ids=["eager is wrong", "the compiler is wrong", "the compiler drops a detach"],
)
def test_the_slope_of_the_loss_says_whose_gradient_is_wrong(
    torch, first, eager, compiled, is_excused
):
    squared = program([ROW], step(first), step("y2 = mul y1 y1"), by=["x1"])
    baseline, subject = Baseline.of(squared, torch), Subject("gradient", "x1")
    key = Key("torch", "program", "torch.vmap", "gradient", "wrong", frozenset(), 1)
    place = squared.subjects.index(subject)
    mismatch = Mismatch(key, "wrong", str(compiled), str(eager), at=(0,), operand=place)
    assert ProgramFailure(baseline, mismatch, 0).is_excused == is_excused


def test_a_sketch_has_the_numbers_and_dtypes_of_the_eager_run(pool):
    jax = pool.get("jax:jit")
    steps = [step(x, "jax") for x in ("y1 = mul x1 x2", "y2 = softsign y1", "y3 = add y2 x3")]
    mixed = program([dense([1, -3], "float16"), scalar(1.0), dense([3, 4], "int32")], *steps)
    sketch, eager = (kind.of(mixed, jax).arrays["y3"] for kind in (quickest_trace(jax), Trace))
    assert quickest_trace(jax) is not Trace
    assert (sketch.dtype, sketch.values.tolist()) == (eager.dtype, eager.values.tolist())


def test_a_program_that_differs_from_its_sketch_is_held_to_the_eager_run(pool):
    """A sketch does not know that an int times a Python float is weakly typed."""
    jax, steps = pool.get("jax:jit"), [step(x, "jax") for x in ("y1 = mul x1 x2", "y2 = add y1 x3")]
    weak = program([dense([1, -2], "int32"), scalar(0.5), dense([3, 4], "float16")], *steps)
    sketched = Baseline.of(weak, jax, quickest_trace(jax))
    ((baseline, _, comparison),) = examine([sketched])
    assert [x.eager[0][RESULT].dtype for x in (sketched, baseline)] == ["float64", "float16"]
    assert (comparison.mismatch, comparison.is_undefined) == (None, False)


@pytest.mark.parametrize(
    ("backend", "operands", "lines"),
    [
        ("jax:jit", [dense([1e30])], ["y1 = square x1", "y2 = abs y1", "y3 = sqrt y2"]),
        (
            "jax:jit",
            [dense([1100.1]), dense([-1100.1]), dense([330.3])],
            ["y1 = mul x1 x3", "y2 = mul x2 x3", "y3 = add y1 y2"],
        ),
        slow("torch:compile", [dense([20.3, 0.1], "bfloat16")], ["y1 = square x1", "y2 = sin y1"]),
    ],
    ids=["an overflow is rewritten away", "a fused multiply-add", "more digits are kept"],
)
def test_what_a_real_compiler_may_do_is_no_fault(pool, backend, operands, lines):
    steps = (step(line, backend.partition(":")[0]) for line in lines)
    try:
        baseline = Baseline.of(program(operands, *steps), pool.get(backend))
    except InvalidCase:
        assert operands[0].values.max() == np.float32(1e30)  # no such program is drawn
        return
    ((_, (compiled,), comparison),) = examine([baseline])
    last = baseline.program.subjects[0]
    assert compiled[last].values.tolist() != baseline.eager[0][last].values.tolist()
    assert not comparison.mismatch


@pytest.mark.slow
def test_the_graph_passes_alone_are_right_forward_and_backward(pool):
    layer = program(
        [SQUARE, ROW], step("y1 = matmul x1 x1"), step("y2 = softmax y1", axis=0), by=["x1"]
    )
    update = program([ROW], step("y1 = relu x1"), step("x1 = mul x1 y1", form="foreach-in-place"))
    backend = pool.get("torch:compile")
    baselines = [Baseline.of(each, backend) for each in (layer, update)]
    passed, in_full, _ = screen(baselines, backend.compiler.screen)
    assert ([each.comparison.compared for each in passed], in_full) == ([15, 6], [])


@pytest.mark.slow
def test_a_rewrite_is_noted_with_its_steps_and_its_variants_keep_them(pool):
    steps = [step(x) for x in ("y1 = sin x1", "y2 = exp y1", "y3 = matmul y2 x1", "y4 = add y3 x1")]
    layer, plain = program([SQUARE], *steps, step("y5 = tanh y4")), program([ROW], steps[0])
    backend = pool.get("torch:compile")
    baselines = [Baseline.of(each, backend) for each in (plain, layer)]
    (rewrite,) = screen(baselines, backend.compiler.screen).rewrites
    assert rewrite == ("post_grad add mm together", baselines[1], {"y3", "y4"})
    variants = draw_variants([rewrite], ("float32", "float64"), seed=1)
    assert len(variants) > 1
    assert {tuple(x.op for x in each.program.steps) for each in variants} == {
        ("exp", "matmul", "add")
    }


def test_a_rewrite_is_due_for_variants_less_and_less_often(torch):
    baseline, seen = Baseline.of(program([ROW], step("y1 = sin x1")), torch), {}
    pairs = [Rewrite(str(name), baseline, frozenset("ab")) for name in range(MAX_DUE + 1)]
    assert due_for_variants(pairs, seen) == pairs[:MAX_DUE]
    assert due_for_variants(pairs, seen)[0] == pairs[-1]  # it had to wait
    times = [time for time in range(3, 40) if due_for_variants(pairs[:1], seen)]
    assert times == [3, 4, 8, 16]


@pytest.mark.slow
def test_a_pack_gives_what_each_gives_alone_and_survives_one_that_is_refused(pool):
    programs = [
        program([SQUARE], step("y1 = matmul x1 x1"), step("y2 = sin y1")),
        program([SQUARE], step("x1 = swapaxes x1", axis1=0, axis2=1, form="in-place")),
        program([ROW], step("y1 = exp x1"), step("x1 = add x1 y1", form="in-place")),
    ]
    baselines = [Baseline.of(each, pool.get("torch:compile")) for each in programs]
    first, refusal, last = run_packed(baselines, "inductor")
    assert refusal.message.startswith("Unsupported")
    for baseline, (packed,) in zip(baselines[::2], (first, last), strict=True):
        (alone,) = run_alone(baseline, "inductor")
        assert [x.values.tolist() for x in packed.values()] == [
            x.values.tolist() for x in alone.values()
        ]


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        (
            "backend='inductor' raised:\nKeyError: 'a'",
            Crashed("compiler error", "InductorError: KeyError: 'a'"),
        ),
        (
            "CppCompileError: C++ compile error\n\nOutput:\na.cpp:3:9: error: no match for call\n",
            Crashed(
                "compiler error",
                "InductorError: CppCompileError: C++ compile error: no match for call",
            ),
        ),
        (
            "AssertionError: N > 2 is not supported",
            Crashed("compiler error", "InductorError: AssertionError: N > 2 is not supported"),
        ),
        ("NotImplementedError: not yet", Refused("InductorError: NotImplementedError: not yet")),
    ],
)
def test_a_compilers_error_is_a_crash_unless_it_is_meant(text, outcome):
    assert outcome_of(dialect_of("torch", "compile"), "InductorError", text, "call") == outcome
