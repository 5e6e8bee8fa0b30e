import json
from itertools import product

import pytest

from monitor.events.batch import Rejected
from monitor.files import jsonlog, text
from monitor.files.body import split_body
from monitor.files.log import UnreadableLog, open_logs
from monitor.settings import Settings
from tests.files.logs import Event, at

DOCUMENTS = [
    {"ts": "2026-01-13T10:00:00Z", "prediction": "café", "label": '}]"\\', "score": 0.5},
    {"ts": "2026-01-14T10:00:00Z", "prediction": "b", "segments": {"os": "ios"}, "x": [{}, {}]},
]
EVENTS = [
    Event(at("2026-01-13T10:00"), "café", '}]"\\', 0.5, {}),
    Event(at("2026-01-14T10:00"), "b", None, None, {"os": "ios"}),
]
EACH = [json.dumps(document, ensure_ascii=False) for document in DOCUMENTS]
LINES = "\n".join(EACH) + "\n"
PRETTY = json.dumps(DOCUMENTS, indent=2)
LAYOUTS = {
    "lines": LINES,
    "crlf and blank lines": LINES.replace("\n", "\r\n \r\n"),
    "array": json.dumps(DOCUMENTS),
    "array of lines": "[\n" + ",\n".join(EACH) + "\n]",
    "pretty array": PRETTY,
    "pretty without indentation": json.dumps(DOCUMENTS, indent=0),
    "pretty objects": "\n".join(json.dumps(document, indent=1) for document in DOCUMENTS),
    "run together": "".join(EACH),
    "bom": LINES.encode("utf-8-sig"),
    "utf-16": PRETTY.encode("utf-16"),
}
FILES = {
    **LAYOUTS,
    "commas without brackets": ",\n".join(EACH) + ",\n",
    "wrapped": json.dumps({"count": 2, "events": DOCUMENTS}, indent=2),
    "comment": f"// exported\n{LINES}",
    "comment above an array": f"# exported\n{PRETTY}",
    "marked twice": "".join(f"\ufeff{line}\n" for line in EACH),
    "windows-1252": LINES.encode("cp1252"),
    "usual keys": LINES.replace('"prediction"', '"y_pred"').replace('"label"', '"Actual"'),
    "capitals": LINES.replace('"ts"', '"TS"').replace('"segments"', '"Segments"'),
    "flattened": LINES.replace('"segments": {"os": "ios"}', '"segments.os": "ios"'),
    "other dates": LINES.replace("2026-01-13T", "13/01/2026 ").replace("2026-01-14T", "14/1/26 "),
    "percent": LINES.replace("0.5", '"50%"'),
    "bare NaN": PRETTY.replace('"b",', '"b", "label": NaN,'),
}


@pytest.mark.parametrize("how", FILES)
def test_every_layout_reads_like_the_clean_file(read, how):
    found = read(FILES[how])
    assert (found.events, found.rejects) == (EVENTS, [])


@pytest.mark.parametrize("how", LAYOUTS)
@pytest.mark.parametrize("chunk", [101, 102, 103, 128])
def test_where_the_chunks_end_changes_nothing(read, monkeypatch, how, chunk):
    whole = read(LAYOUTS[how])
    monkeypatch.setattr(text, "BLOCK", chunk)
    monkeypatch.setattr(jsonlog, "BLOCK", chunk)
    assert read(LAYOUTS[how]) == whole


def test_clean_lines_are_handed_over_unparsed(tmp_path):
    path = tmp_path / "log"
    path.write_text(LINES * 6000)
    for log in open_logs([str(path)], Settings()):
        batches = list(log.batches())
        assert (log.consumed, log.notes) == (log.size, [])
    assert [m for batch in batches for m in batch.messages] == (LINES * 6000).encode().splitlines()
    assert max(len(batch.messages) for batch in batches) <= 5000
    assert batches[-1].record(len(batches[-1].messages) - 1).position == 12_000


UNCLOSED = ['{"prediction": ', '{"prediction": "a', '{"prediction": [1,']
MALFORMED = [*UNCLOSED, '{"a": 1,,}']
INVALID = ["7", "[1]"]


@pytest.mark.parametrize(
    ("template", "broken"),
    [
        *product(["\n{0}\n{1}\n{0}\n"], MALFORMED + INVALID),
        *product(["[\n{0},\n{1},\n{0}\n]"], INVALID),
    ],
)
def test_a_broken_event_costs_only_itself(read, template, broken):
    found = read(template.format(EACH[0], broken))
    assert (found.lines, [line for line, _ in found.rejects]) == ([2, 4], [3])


@pytest.mark.parametrize("broken", MALFORMED)
def test_a_break_in_an_array_refuses_a_file_and_costs_a_request_the_rest(read, broken):
    array = f"[\n{EACH[0]},\n{broken},\n{EACH[1]}\n]"
    with pytest.raises(UnreadableLog, match="line 3: the JSON breaks off"):
        read(array)
    good, rejected = split_body(array.encode())
    assert good == EACH[0].encode()
    assert "nothing after it was read" in rejected.detail


def test_an_array_that_is_nested_without_end_is_a_break(read):
    with pytest.raises(UnreadableLog, match="nested too deeply"):
        read("[" * 1_000_000)


@pytest.mark.parametrize("chunk", range(1000, 1007))
def test_a_chunk_may_end_anywhere_in_a_string_of_an_array(read, monkeypatch, chunk):
    monkeypatch.setattr(jsonlog, "BLOCK", chunk)
    events = [{"text": '\\"}]{' * 3000, "prediction": name} for name in "abc"]
    found = read(json.dumps(events, indent=1))
    assert (found.pairs, found.lines) == ([(name, None) for name in "abc"], [2, 6, 10])


def test_an_array_that_is_cut_short_is_refused(read):
    with pytest.raises(UnreadableLog, match=r"line 8: .* cut short"):
        read(PRETTY[:-30])


def test_a_word_after_an_array_costs_none_of_its_events(read):
    found = read(f"{PRETTY}\nDone in 3 seconds, with no errors.\n")
    assert (found.events, len(found.rejects)) == (EVENTS, 1)


def test_two_usual_keys_are_an_error_until_one_is_chosen(read):
    line = '{"pred": "a", "predicted": "b", "meta": {"truth": "c"}}'
    with pytest.raises(UnreadableLog, match="--prediction"):
        read(line)
    assert read(line, fields={"prediction": "pred", "label": "meta.truth"}).pairs == [("a", "c")]


def test_a_label_key_that_turns_up_after_the_sample_is_reported(read):
    found = read('{"prediction": 1}\n' * 6000 + '{"prediction": 1, "y_true": 1}\n')
    assert "line 6001: a key that looks like the label" in found.notes


@pytest.mark.parametrize("how", LAYOUTS)
def test_a_body_is_split_into_its_events(how):
    body = LAYOUTS[how] if isinstance(LAYOUTS[how], bytes) else LAYOUTS[how].encode()
    assert [json.loads(message) for message in split_body(body)] == DOCUMENTS


def test_a_body_of_one_object_or_none():
    assert list(map(json.loads, split_body(json.dumps(DOCUMENTS[1], indent=1).encode()))) == [
        DOCUMENTS[1]
    ]
    assert split_body(b" \n") == split_body(b"[]") == []


@pytest.mark.parametrize(
    ("template", "broken"),
    [
        *product(["{1}\n{0}\n{0}"], MALFORMED + INVALID),
        *product(["[\n{1},\n{0},\n{0}\n]"], INVALID),
    ],
)
def test_a_broken_event_in_a_body_costs_only_itself(template, broken):
    assert split_body(template.format(EACH[0], broken).encode())[1:] == [EACH[0].encode()] * 2


def test_a_body_that_is_cut_short_says_so():
    good, cut = split_body(f"[{EACH[0]},".encode())
    assert good == EACH[0].encode()
    assert isinstance(cut, Rejected)


@pytest.mark.parametrize("day", ["2026-01-13", "13/01/2026"])
@pytest.mark.parametrize("layout", ["{}\n{}\n", "[{},\n{}]"])
def test_the_depth_limit_holds_in_every_layout(read, layout, day):
    good = {"ts": day, "prediction": "a"}
    text = layout.format(json.dumps(good), json.dumps(good | {"x": [[[[[1]]]]]}))
    found = read(text, limits={"depth": 5})
    assert (found.pairs, found.rejects) == ([("a", None)], [(2, "too_deep")])
