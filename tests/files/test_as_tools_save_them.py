"""Tables from pandas, pyarrow and the `csv` module, with the options that other tools use."""

import csv
import io
import json
from random import Random

import pandas as pd
import pytest

from monitor.files.log import UnreadableLog
from tests.files.logs import at, read_path

random = Random(0)
FRAME = pd.DataFrame(
    {
        "y_true": random.choices("abc", k=30),
        "y_pred": random.choices("abc", k=30),
        "timestamp": pd.date_range("2026-03-01", periods=30, freq="h"),
    },
    index=range(100, 130),
)
PAIRS = list(zip(FRAME.y_pred, FRAME.y_true, strict=True))
ROWS = json.loads(FRAME.to_json(orient="records", date_format="iso"))
SAVED = {
    **{
        orient: FRAME.to_json(orient=orient, date_format="iso")
        for orient in ("records", "columns", "index", "split", "table")
    },
    "lists": json.dumps(FRAME.to_dict("list"), default=str, indent=1),
    "lists beside a summary": json.dumps(
        FRAME.to_dict("list") | {"model": "m", "metrics": {"f1": 1}, "score": 0.5}, default=str
    ),
    "rows beside a summary": json.dumps({"score": 0.5, "runs": [{"seed": 1}], "samples": ROWS}),
    "rows further in": json.dumps({"eval": {"results": {"rows": ROWS}}}),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_table_in_one_json_value(read, how):
    found = read(SAVED[how])
    assert (found.pairs, found.rejects) == (PAIRS, [])
    assert found.events[-1].time == at("2026-03-02T05:00")


def test_such_a_table_may_be_larger_than_a_message_but_its_rows_may_not(read):
    rows = [*ROWS, ROWS[0] | {"text": "x" * 1000}, ROWS[0] | {"x": [[[[[1]]]]]}]
    found = read(json.dumps({"events": rows}), limits={"message_bytes": 500, "depth": 5})
    assert (found.pairs, found.rejects) == (PAIRS, [(31, "too_large"), (32, "too_deep")])


def test_naming_a_nested_path_leaves_the_rows_to_be_found(read):
    samples = [{"target": truth, "scores": {"match": {"answer": one}}} for one, truth in PAIRS]
    found = read(json.dumps({"samples": samples}), fields={"prediction": "scores.match.answer"})
    assert found.pairs == PAIRS


@pytest.mark.parametrize(
    ("document", "said"),
    [
        ({"train": ROWS, "test": ROWS}, 'both "train" and "test"'),
        ({"results": ROWS, "errors": [{"y_true": "a"}]}, 'both "results" and "errors"'),
        ({"y_true": ["a"] * 30, "y_pred": ["a"] * 27}, "from 27 to 30 rows"),
    ],
)
def test_an_object_that_is_no_single_table_is_refused(read, document, said):
    with pytest.raises(UnreadableLog, match=said):
        read(json.dumps(document))


def test_a_list_of_rows_may_be_called_as_a_column_is(read):
    assert read('{"predictions": [{"id": 1, "prediction": "a"}]}').pairs == [("a", None)]


def test_columns_with_names_of_their_own(read):
    saved = FRAME.rename(columns={"y_true": "topic", "y_pred": "guess"}).to_json(date_format="iso")
    assert len(read(saved).events) == 30
    assert read(saved, fields={"label": "topic", "prediction": "guess"}).pairs == PAIRS


def test_a_files_own_columns_win_over_its_path_and_a_link_repeats_nothing(tmp_path):
    (folder := tmp_path / "label=species" / "score=0.9").mkdir(parents=True)
    (folder / "log.csv").write_text("y_true,y_pred,model_score\na,b,0.5\n")
    (tmp_path / "a link").symlink_to(tmp_path / "label=species")
    (folder / "up").symlink_to(tmp_path)
    assert read_path(str(tmp_path)).events == [(None, "b", "a", 0.5, {})]
    (tmp_path / "empty").mkdir()
    with pytest.raises(UnreadableLog, match="no files"):
        read_path(str(tmp_path / "empty"))


def test_a_number_inside_an_object_is_converted(read):
    rows = [("prediction", "segments"), ("a", '{"amount": "700,25"}'), ("a", '{"amount": "1.200"}')]
    found = read(with_doubled_quotes(rows), bins={"amount": [500]})
    assert [event.segments for event in found.events] == [{"amount": ">=500"}] * 2


@pytest.mark.parametrize(
    ("task", "value"),
    [("multilabel", list("abcdefg")), ("multiclass", [0, 1, 0]), ("set", [["a", "b", "c"]] * 2)],
)
def test_under_a_task_one_event_with_lists_stays_one(read, task, value):
    found = read(json.dumps({"label": value, "prediction": value}), defaults={"task": task})
    assert len(found.events) == 1


def test_columns_of_lists_are_a_table_of_lists(read):
    columns = {"y_true": [["a"], ["a", "b"]] * 3, "y_pred": [[], ["b"]] * 3}
    assert len(read(json.dumps(columns), defaults={"task": "multilabel"}).events) == 6


def test_a_folder_that_is_partitioned_by_pyarrow(tmp_path):
    frame = FRAME.assign(model_version=["v 1/a", "v2", None] * 10, date="2020-01-01")
    frame.to_parquet(tmp_path / "log", partition_cols=["model_version", "date"])
    for marker in ("_SUCCESS", ".part-0.crc"):
        (tmp_path / "log" / marker).write_bytes(b"\0\1")
    found = read_path(str(tmp_path / "log"))
    in_order = sorted(found.events, key=lambda event: event.time)
    assert [(event.prediction, event.label) for event in in_order] == PAIRS
    assert [event.segments.get("version") for event in in_order] == ["v 1/a", "v2", None] * 10


@pytest.mark.parametrize("content", ["prediction\na\n", '{"prediction": "a"}\n'])
def test_a_files_path_gives_the_columns_that_it_lacks(tmp_path, content):
    path = tmp_path / "prediction=b" / "label=c" / "day=13.01.2026" / "region=eu" / "part"
    path.parent.mkdir(parents=True)
    path.write_text(content)
    (event,) = read_path(str(path), fields={"time": "day", "segments": ["region"]}).events
    assert event == (at("2026-01-13"), "a", "c", None, {"region": "eu"})


def test_a_folder_with_a_log_of_its_own_files_is_refused(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    (tmp_path / "_delta_log" / "0.json").write_text("{}")
    with pytest.raises(UnreadableLog, match='"_delta_log" may say'):
        read_path(str(tmp_path))


TEXTS = [
    'she said "no", twice',
    'ends in "',
    '", starts so',
    "C:\\temp\\",
    'a \\" b',
    '{"topic": "a", "said": "a \\"b\\""}',
    json.dumps({"ranked": [{"topic": "a"}] * 30}).replace('{"t', '\n{"t'),
    '\n{"topic": "a"}\n{"topic": "b"}\n',
    "Answer as:\nprediction,label,score,ts\nprediction;label;score",
    "plain",
]


def with_backslashes(rows):
    def cell(text):
        escaped = text.replace("\\", "\\\\").replace('"', '\\"')
        return f'"{escaped}"' if set(text) & set('",\n') else text

    return "".join(",".join(map(cell, row)) + "\n" for row in rows)


def with_doubled_quotes(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("write", [with_backslashes, with_doubled_quotes])
@pytest.mark.parametrize("seed", range(12))
def test_cells_with_quotes_json_or_several_lines(read, write, seed):
    texts = Random(seed).choices(TEXTS, k=len(PAIRS))
    rows = [(one, text, truth) for (one, truth), text in zip(PAIRS, texts, strict=True)]
    found = read(write([("prediction", "text", "label"), *rows]))
    assert (found.pairs, found.rejects, found.notes) == (PAIRS, [], "")


def test_a_path_reaches_into_json_that_is_escaped_with_backslashes(read):
    text = with_backslashes([("reply", "label"), (json.dumps({"class": 'a "b"'}), "c")])
    assert read(text, fields={"prediction": "reply.class"}).pairs == [('a "b"', "c")]


def test_a_refusal_lists_the_real_header(read):
    with pytest.raises(UnreadableLog, match=r'found "question", "answer"\)'):
        read('question,answer\nq,"Reach us:\nby post, by mail, by phone"\n')


def test_the_ending_decides_between_a_table_and_lines_of_json(tmp_path):
    (path := tmp_path / "log.tsv").write_text(
        "in\tprediction\tout\n" + '{"a": 1}\tb\t{"c": 2}\n' * 3
    )
    assert read_path(str(path)).pairs == [("b", None)] * 3


@pytest.mark.parametrize("name", ["sample_weight", "Weight", "count"])
def test_a_column_of_weights_is_not_passed_over_in_silence(read, name):
    text = f"prediction,label,{name}\na,a,20\n"
    assert "`fields.weight`" in read(text).notes
    assert read(text, fields={"weight": name}).notes == ""
