import json
from dataclasses import replace

import pytest
from helpers import BROADCAST_BUG, CORPUS, any_case, as_first_found, dense, samples, scalar
from hypothesis import given, settings
from hypothesis import strategies as st

from difffuzz.corpus import case_codec, codec, schema
from difffuzz.generate.derivatives import direction
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Alias, Case
from difffuzz.model.derivative import MODES, Derivative
from difffuzz.model.sparse import Sparse
from difffuzz.model.verdict import Key
from difffuzz.model.views import OUTPUT_MODES
from difffuzz.registry import REGISTRY
from difffuzz.report.finding_view import finding_view
from difffuzz.report.issue import issue_text

ENTRIES = [codec.encode(x) for finding in samples() for x in (finding, replace(finding, format=2))]
SAVED = codec.encode(replace(as_first_found(BROADCAST_BUG), format=1))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.integers(-2, 5) | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


def slots(value):
    """Every place in a JSON document, as a container and a key."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


@settings(max_examples=300)
@given(any_case)
def test_operands_come_back_bit_for_bit(case):
    for sent in case.operands:
        text = json.dumps(codec.msgspec.to_builtins(case_codec.encode_operand(sent)))
        back = case_codec.decode_operand(codec.msgspec.convert(json.loads(text), schema.Operand))
        assert (type(back), back.dtype, back.shape) == (type(sent), sent.dtype, sent.shape)
        assert (back.values.shape, back.values.tobytes()) == (
            sent.values.shape,
            sent.values.tobytes(),
        )
        if isinstance(sent, Sparse):
            assert back.coords.tolist() == sent.coords.tolist()
            assert (back.layout, back.block, back.uncoalesced) == (
                sent.layout,
                sent.block,
                sent.uncoalesced,
            )
        else:
            assert back.view == sent.view


@pytest.mark.parametrize("target", OUTPUT_MODES[:5])  # it has one operand
def test_a_call_form_comes_back(target):
    saved = codec.decode((CORPUS / "ndtr-79473f53.json").read_bytes())
    formed = replace(saved, case=replace(saved.case, target=target))
    assert codec.decode(codec.encode(formed)).case.target == target


@given(st.sampled_from(MODES), st.integers(0, 3), st.randoms())
def test_derivatives_come_back_as_they_were(mode, wrt, source):
    sent = Derivative(mode, wrt, direction(source))
    assert case_codec.decode_derivative(case_codec.encode_derivative(sent)) == sent


@pytest.mark.parametrize("number", ["nan", "inf", "0.1", "1e30", "print(1)"])
def test_a_direction_that_some_dtype_would_round_is_refused(number):
    with pytest.raises(ValueError, match=r"every float dtype|not a float64"):
        case_codec.decode_derivative(schema.Derivative("reverse", 0, [number]))


def test_a_long_array_that_repeats_is_stored_once():
    assert case_codec.encode_operand(dense([1, 2, 3] * 10_000 + [1])).values == [
        "1.0",
        "2.0",
        "3.0",
    ]


def test_ids_never_change():
    traits = frozenset({"coo", "broadcast-sparse"})
    key = Key("torch", "sparse_mul", "torch.mul", "value", "wrong number", traits)
    assert key.id == "sparse_mul-3fd69808"


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text), indent="\t", sort_keys=True).encode(),
        lambda text: json.dumps(json.loads(text), separators=(",", ":")).encode(),
    ],
    ids=["BOM", "CRLF", "UTF-16", "tabs and sorted keys", "one line"],
)
def test_an_entry_saved_by_an_editor_reads_the_same(resave):
    original, resaved = codec.decode(SAVED), codec.decode(resave(SAVED.decode()))
    assert json.loads(codec.encode(resaved)) == json.loads(codec.encode(original))


def test_keys_that_people_add_are_kept():
    data = json.dumps(json.loads(SAVED) | {"notes": ["bisected"]}).encode()
    fixed = replace(codec.decode(data), status="fixed")
    assert json.loads(codec.encode(fixed))["notes"] == ["bisected"]


def test_a_format_1_entry_stays_one_and_may_use_any_key():
    """Format 2 keeps its additions under "difffuzz", which in format 1 is the user's."""
    fields = json.loads(SAVED) | {"oracle": "mine", "difffuzz": ["mine too"]}
    finding = codec.decode(json.dumps(fields).encode())
    assert finding.mismatch.oracle == "exact"
    assert json.loads(codec.encode(finding)) == fields


def test_a_new_entry_records_its_oracle_and_keeps_what_a_later_release_adds():
    fields = json.loads(codec.encode(replace(codec.decode(SAVED), format=0)))
    assert (fields["format"], fields["difffuzz"]) == (2, {"oracle": "exact"})
    fields["difffuzz"]["later"] = [1]
    assert json.loads(codec.encode(codec.decode(json.dumps(fields).encode()))) == fields
    fields["difffuzz"]["case"] = {"later": 1}  # it would change the call
    with pytest.raises(ValueError, match="unknown field `later`"):
        codec.decode(json.dumps(fields).encode())


SQUARE = dense([[1, 2], [3, 4]])


@pytest.mark.parametrize(
    "case",
    [
        Case.of("interp", [scalar(0.5), dense([0, 1]), dense([3, 5])], {"left": scalar(-1.0)}),
        Case("matmul", (SQUARE, dense(SQUARE.values.T)), aliases=(Alias(1, 0, "transposed"),)),
        Case("sin", (SQUARE,), derivatives=(Derivative("reverse", 0, (1.0,)),) * 3),
        Case("step", (SQUARE, SQUARE), {"rate": 0.5}, iterations=10),
        Case("sin", (SQUARE,), context="vmap-first"),
        Case("matmul", (SQUARE, SQUARE), target="out-is-b"),
    ],
    ids=["array options", "aliases", "third derivative", "state", "context", "overlap"],
)
def test_format_2_has_room_for(case):
    types = tuple[schema.Case, schema.CaseExtension | None]
    text = codec.msgspec.json.encode(case_codec.encode_case(case))
    back = case_codec.decode_case(case.op, *codec.msgspec.json.decode(text, type=types))
    assert repr(back) == repr(case)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not valid JSON"),
        (SAVED[:200], "not valid JSON"),
        (b"\xff\xfe\x00\xd8", "not valid JSON|not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b"[]", "no format number"),
        (SAVED.replace(b'"format": 1', b'"format": 3'), "newer than the 2"),
        (SAVED.replace(b'"format": 1', b'"format": 2'), "in its key `difffuzz`"),
        (SAVED.replace(b'"status": "open"', b'"status": "open", "status": "fixed"'), "twice"),
        (SAVED.replace(b'"op": "sparse_mul"', b'"op": "later"'), "no op called 'later'"),
        (SAVED.replace(b'"wrong number"', b'"nan"'), "its key makes the id"),
        (SAVED.replace(b'"shape": [2]', b'"shape": [3]'), "2 values where it needs 3"),
        (SAVED.replace(b'"shape": [2]', b'"shape": [99999, 99999]'), "over the limit"),
        (SAVED.replace(b'"coords": [[0]]', b'"coords": [[5]]'), "out of range"),
        (SAVED.replace(b'"at": [1]', b'"at": [2]'), "does not describe a value fault"),
        (SAVED.replace(b'"want": "3.0"', b'"want": "exit()"'), "is not a float32 value"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(data, cause):
    with pytest.raises(ValueError, match=cause):
        codec.decode(data)


@settings(max_examples=800)
@given(st.sampled_from(ENTRIES), st.data())
def test_any_edit_is_refused_cleanly_or_leaves_a_usable_entry(saved, data):
    fields = json.loads(saved)
    container, key = data.draw(st.sampled_from(list(slots(fields))))
    if data.draw(st.booleans()):
        container[key] = data.draw(JSON)
    else:
        del container[key]
    try:
        finding = codec.decode(json.dumps(fields).encode())
    except ValueError:
        return
    if not finding.case.program:
        CaseJudge(REGISTRY.ops[finding.case.op], finding.case)
    assert finding.id in finding_view(finding, "open", in_full=True).plain
    assert issue_text(finding).count("\n```") == 2
    assert codec.decode(codec.encode(finding)).id == finding.id
