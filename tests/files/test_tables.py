import bz2
import gzip
import lzma

import pytest

from monitor.files.log import UnreadableLog
from tests.files.logs import Event, at

HEADER = "ts,prediction,label,score,segments.city\n"
BODY = "2026-01-13 10:00:00,1,1,0.9,Zürich\n2026-01-14 11:30:00,0,,0.25,Oslo\n"
CLEAN = HEADER + BODY
EVENTS = [
    Event(at("2026-01-13T10:00"), "1", "1", 0.9, {"city": "Zürich"}),
    Event(at("2026-01-14T11:30"), "0", None, 0.25, {"city": "Oslo"}),
]


def cells(template: str, separator: str) -> str:
    rows = (line.split(",") for line in CLEAN.splitlines())
    return "".join(separator.join(map(template.format, row)) + "\n" for row in rows)


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("0.", "0,"),
    "sep line": "sep=~\n" + CLEAN.replace(",", "~"),
    "quoted": cells('"{}"', ","),
    "single quotes": cells("'{}'", ","),
    "quoted with spaces": cells('"{}"', " "),
    "aligned": cells("{:<22}", ", "),
    "kept as text": CLEAN.replace(",1,1,", ',="1",="1",'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "index column": "," + HEADER + "".join(f"7,{line}\n" for line in BODY.splitlines()),
    "markdown": cells("{}", " | ").replace("\n", "\n---|---|---|---|---\n", 1),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final line break": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,,,\n  \n"),
    "title": "Prediction and label export, January\nModel,fraud\n\n" + CLEAN,
    "units": HEADER + "(UTC),-,-,,\n" + BODY,
    "wrapped header": CLEAN.replace("label", '"True\nlabel"'),
    "header in capitals": HEADER.upper() + BODY,
    "usual names": " Time Stamp ,y_pred,Ground Truth,Confidence,segments.city\n" + BODY,
    "repeated header": CLEAN.replace("Zürich\n", f"Zürich\n\ufeff{HEADER}"),
    "total": CLEAN + "Total,1,1,1.15,\n",
    "booleans in German": CLEAN.replace(",1,1,", ",WAHR,WAHR,").replace(",0,", ",FALSCH,"),
    "whole numbers with commas": CLEAN.replace(",1,1,", ',"1,0","1,0",').replace(",0,", ',"0,0",'),
    "NA among numbers": CLEAN.replace(",,", ",NA,"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(HEADER.encode()) + gzip.compress(BODY.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode("utf-16")),
}


@pytest.mark.parametrize("how", SAVED)
def test_every_way_of_saving_reads_like_the_clean_file(read, how):
    found = read(SAVED[how])
    assert (found.events, found.rejects) == (EVENTS, [])


def test_a_clean_file_needs_no_note_and_assumptions_get_one(read):
    assert read(CLEAN).notes == ""
    assert "Windows-1252" in read(SAVED["windows-1252"]).notes
    assert "line 4: took this as the header, and skipped 2 lines" in read(SAVED["title"]).notes
    assert "line 4: skipped a row of totals" in read(SAVED["total"]).notes
    assert 'took "y_pred" as the prediction' in read(SAVED["usual names"]).notes


def test_lines_are_counted_past_blank_rows_and_cells_with_line_breaks(read):
    found = read('prediction,label,text\n\na,a,"two\nlines, ""quoted"""\nb,b,7" tab\n')
    assert (found.pairs, found.lines) == ([("a", "a"), ("b", "b")], [3, 5])


@pytest.mark.parametrize("bad", [b"x", b"x,y,z,1", b'x,"y,z'])
def test_a_bad_row_costs_only_itself(read, bad):
    found = read(b"prediction,label,text\na,a,t\n" + bad + '\nb,b,猫猫\nc,c,"t"\n'.encode())
    assert (found.lines, [line for line, _ in found.rejects]) == ([2, 4, 5], [3])


@pytest.mark.parametrize(
    ("table", "pair"),
    [
        ("Report of the month, page 1\n" * 50 + "prediction;label\na;b\n", ("a", "b")),
        ("prediction,label\n" + "a|b|c,a|b|d\n" * 20, ("a|b|c", "a|b|d")),
        ("prediction\n" + "good film\n" * 20, ("good film", None)),
    ],
    ids=["long title", "pipes in cells", "one column"],
)
def test_the_header_tells_the_separator_when_other_lines_suggest_another(read, table, pair):
    assert set(read(table).pairs) == {pair}


def test_short_rows_are_read_when_empty_last_cells_are_always_left_out(read):
    found = read("id,prediction,label\n1,a\n2,b,b\n3,c\n")
    assert found.pairs == [("a", None), ("b", "b"), ("c", None)]
    assert "short rows" in found.notes


def test_a_later_header_may_reorder_the_columns_but_not_change_them(read):
    assert read("prediction,label\na,b\nlabel,prediction\nb,a\n").pairs == [("a", "b")] * 2
    with pytest.raises(UnreadableLog, match="line 3: a second header"):
        read("prediction,label\na,b\ny_true,y_pred\nb,a\n")


def test_total_and_na_stay_when_they_are_values(read):
    found = read("label,prediction\ntotal,total\nNA,None\naverage,good\n")
    assert found.pairs == [("total", "total"), ("None", "NA"), ("good", "average")]
    rated = (
        "rating,prediction,label\naverage,1,1\ngood,0,0\naverage,1,0\nTotal,2,1\nEnd of report\n"
    )
    assert read(rated).lines == [2, 3, 4]


def test_a_contract_name_wins_and_two_usual_names_are_an_error(read):
    assert read("y_true,label,prediction\na,b,c\n").pairs == [("c", "b")]
    with pytest.raises(UnreadableLog, match=r'"y_true" and "actual" .* --label'):
        read("y_true,actual,prediction\na,b,c\n")
    with pytest.raises(UnreadableLog, match="choose one by giving 1 or 2"):
        read("label,label,prediction\na,b,c\n")


def test_a_given_column_wins_and_a_missing_one_names_the_nearest(read):
    table = "label,Two Year Recid,prediction\na,b,c\n"
    assert read(table, fields={"label": "two_year_recid"}).pairs == [("c", "b")]
    with pytest.raises(UnreadableLog, match='"recid" for the label; the nearest is "Two Year'):
        read(table, fields={"label": "recid"})


def test_a_column_called_label_can_be_the_prediction(read):
    assert read("label,gold\na,b\n", fields={"prediction": "label"}).pairs == [("a", "b")]
    assert read("label,n\na,b\n", fields={"prediction": "label"}).pairs == [("a", None)]


def test_with_a_join_a_table_may_hold_one_side(read):
    fields = {"prediction": "guess", "label": "verdict", "segments": ["region"]}
    assert read("id,verdict\n1,a\n", fields=fields, join={}).pairs == [(None, "a")]


@pytest.mark.parametrize(
    "content",
    [
        "a;b\n1;2\n",
        "1,0\n0,0\n",
        "prediction: 1\nlabel: 0\n",
        'INFO {"label": 1, "prediction": 0}\n' * 3,
    ],
)
def test_a_file_without_known_columns_is_refused(read, content):
    with pytest.raises(UnreadableLog, match="header"):
        read(content)


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("segments", {"os": "ios"}),
        (["race"], {"race": "x"}),
        ("race", {"race": "x"}),
        (["race", "os"], {"race": "x", "os": "ios"}),
        ({"group": "RACE", "tier": "user.tier"}, {"group": "x", "tier": "2"}),
    ],
)
def test_segments_are_only_the_columns_asked_for(read, wanted, expected):
    table = 'prediction,Race,segments,user\n1,x,"{""os"": ""ios""}",{\'tier\': 2}\n'
    assert read(table, fields={"segments": wanted}).events[0].segments == expected


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"PK\x03\x04\x14\x00[Content_Types].xml", "as a workbook .*; save the sheet as CSV"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "save the sheet as CSV"),
        (b"PK\x03\x04\x14\x00log.csv", "unpack the file"),
    ],
)
def test_other_kinds_of_file_are_named(read, content, advice):
    with pytest.raises(UnreadableLog, match=advice):
        read(content)


def test_a_python_object_in_a_cell_may_hold_a_blank(read):
    found = read("label,prediction,segments\na,a,\"{'region': 'eu', 'plan': ' '}\"\n")
    assert (found.rejects, [event.segments for event in found.events]) == ([], [{"region": "eu"}])
