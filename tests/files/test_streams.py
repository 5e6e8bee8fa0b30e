import bz2
import gzip
import io
import itertools
import lzma
import os
import sys
import tracemalloc
from types import SimpleNamespace

import pytest
from xopen import xopen

from monitor.files.log import UnreadableLog, open_logs
from monitor.settings import Settings
from tests.files.logs import read_path

TABLE = b"prediction,label\n1,0\n"


class Endless(io.RawIOBase):
    def __init__(self, start: bytes, unit: bytes) -> None:
        self._parts = itertools.chain([start], itertools.repeat(unit * (1 << 12)))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer) -> int:
        part = next(self._parts)[: len(buffer)]
        buffer[: len(part)] = part
        return len(part)


def test_a_compressed_log_is_read_from_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(gzip.compress(TABLE))))
    assert read_path("-").pairs == [("1", "0")]


def test_a_pipe_is_read_by_its_path():
    source, sink = os.pipe()
    os.write(sink, TABLE)
    os.close(sink)
    for log in open_logs([f"/dev/fd/{source}"], Settings()):
        assert [list(b.messages) for b in log.batches()] == [[{"prediction": "1", "label": "0"}]]
        assert (log.size, log.consumed) == (None, len(TABLE))
    os.close(source)


def test_a_missing_file_is_refused_by_name(tmp_path):
    with pytest.raises(UnreadableLog, match=r"gone\.csv: there is no such file"):
        read_path(str(tmp_path / "gone.csv"))


@pytest.mark.parametrize("content", [b"", b"\n\n", b"[]", b"prediction,label\n", b"\xff\xfe"])
def test_an_empty_log_has_no_events(read, content):
    found = read(content)
    assert (found.events, found.rejects) == ([], [])


@pytest.mark.parametrize("name", ["µs", "São Paulo ≥65", "Łódź", "猫"])
def test_a_damaged_line_past_the_head_costs_only_itself(read, name):
    rows = f"{name},{name},{'x' * 1000}\n".encode() * 5000
    found = read(b"prediction,label,text\n" + rows + b"ab\xc3,a,\n" + rows)
    assert (set(found.pairs), found.rejects) == ({(name, name)}, [(5002, "invalid_utf8")])


def test_utf8_that_is_damaged_in_the_head_is_never_read_in_silence(read):
    found = read(b"prediction,label\nab\xc3,a\n" + "café,café\n".encode())
    assert "not UTF-8, so read as Windows-1252" in found.notes


def test_a_damaged_character_in_utf16_costs_its_line(read):
    rows = f"b,b,{'x' * 1000}\n" * 2500
    found = read(
        f"prediction,label,text\n{rows}a\ud800,a,\nb,b,\n".encode("utf-16", "surrogatepass")
    )
    assert (found.pairs, found.rejects) == ([("b", "b")] * 2501, [(2502, "invalid_utf8")])


def test_windows_text_is_noticed_far_into_a_file(read):
    plain = f"a,a,{'x' * 1000}\n" * 1000
    found = read(f"prediction,label,text\n{plain}café,„groß“,\n".encode("cp1252"))
    assert found.pairs[-1] == ("café", "„groß“")
    assert "Windows-1252" in found.notes


def test_another_legacy_encoding_is_taken_for_windows_text_with_a_warning(read):
    found = read("prediction,label\nŤava,a\nkůň,a\n".encode("cp1250"))
    assert (found.lines, found.rejects) == ([3], [(2, "invalid_utf8")])
    assert "Windows-1252" in found.notes


def test_windows_text_past_the_head_is_rejected_and_never_misread(read):
    plain = f"a,a,{'x' * 1000}\n" * 5000
    found = read(f"prediction,label,text\n{plain}café,a,\nb,b,\n".encode("cp1252"))
    assert (found.pairs[-2:], found.rejects) == ([("a", "a"), ("b", "b")], [(5002, "invalid_utf8")])


@pytest.mark.parametrize("padding", range(3))
def test_utf8_stays_utf8_when_the_head_ends_inside_its_first_wide_character(read, padding):
    start = "prediction,label\n" + f"a,{' ' * 1021}\n" * 4095 + "a,"
    found = read(start.ljust((4 << 20) - 2 - padding) + "\n猫,\n")
    assert (found.pairs[-1], found.notes) == (("猫", None), "")


@pytest.mark.parametrize("kind", ["gz", "bz2", "xz", "zst"])
def test_the_bytes_tell_the_compression_and_not_the_name(tmp_path, kind):
    path = tmp_path / ("log.xz" if kind == "gz" else "log.gz")
    with xopen(path, "wb", format=kind, threads=0) as file:
        file.write(TABLE)
    assert read_path(str(path)).pairs == [("1", "0")]


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_a_file_that_lacks_only_its_end_is_refused(read, module):
    with pytest.raises(UnreadableLog, match="cut short"):
        read(module.compress(TABLE + b"10,10\n" * 500 + b"10,1")[:-4])


def test_a_damaged_gzip_is_refused(read):
    with pytest.raises(UnreadableLog, match="damaged"):
        read(gzip.compress(TABLE)[:-8] + bytes(8))


@pytest.mark.parametrize("size", [2000, 1_200_000])
@pytest.mark.parametrize(
    "template",
    [
        'prediction,label\n1,1\n"%s",1\n1,1\n',
        '\n{"prediction": 1}\n{"prediction": "%s"}\n{"prediction": 1}',
        '[\n{"prediction": 1},\n{"prediction": "%s"},\n{"prediction": 1}]',
    ],
)
def test_an_over_long_event_is_one_rejection(read, template, size):
    found = read(template % ("}\\\\" * (size // 3)), limits={"message_bytes": 1000})
    assert (found.lines, found.rejects) == ([2, 4], [(3, "too_large")])


def refusal_and_peak(path: str) -> tuple[str, int]:
    tracemalloc.start()
    try:
        with pytest.raises(UnreadableLog) as refusal:
            read_path(path)
        return str(refusal.value), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        (b"a", b"a"),
        (b"\0", b"\0"),
        (b"\n", b"\n"),
        (TABLE, b"1"),
        (b'{"prediction": "', b"a"),
        (b'[{"prediction": "', b"a"),
        (b"[", b" "),
    ],
)
def test_endless_input_is_refused_in_bounded_memory(monkeypatch, start, unit):
    stdin = SimpleNamespace(buffer=io.BufferedReader(Endless(start, unit)))
    monkeypatch.setattr(sys, "stdin", stdin)
    message, peak = refusal_and_peak("-")
    assert "without" in message
    # An event that is not on a line of its own is held until its end is found.
    assert peak < (200 if b'"' in start else 48) << 20


@pytest.mark.parametrize("unit", [b"\0\0\0\0", b"1,1\n"])
def test_a_bomb_is_refused_in_bounded_memory(tmp_path, unit):
    path = tmp_path / "bomb.gz"
    path.write_bytes(gzip.compress(TABLE) + gzip.compress(unit * (1 << 20)) * 1000)
    message, peak = refusal_and_peak(str(path))
    assert "bomb" in message
    assert peak < 48 << 20
