"""Logs in JSON: one event a line, an array of events, or pretty-printed ones."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from monitor.events.batch import Message, Reason, Rejected
from monitor.events.parsing import parse_object, within_limits
from monitor.files.columns import ESSENTIAL, Columns, recognized
from monitor.files.convert import Conversions, Document, Job
from monitor.files.lines import Block
from monitor.files.reading import BATCH, Reading, Rows, batched
from monitor.files.scanner import Scanner

_SAMPLE = 1000
_IDLE = re.compile(rb"\s*(#|//|```|$)")


def read_lines(blocks: Iterator[Block], job: Job) -> Reading:
    return _resolved(_nonblank(blocks), job)


def read_documents(chunks: Iterator[bytes], job: Job) -> Reading:
    found = Scanner(chunks, job.limit, job.voice)
    sized = ((line, m, len(m) if isinstance(m, bytes) else 0) for line, m in found)
    return _resolved(batched(sized), job)


def _nonblank(blocks: Iterator[Block]) -> Iterator[Rows]:
    for first, lines in blocks:
        if isinstance(lines, Rejected):
            yield Rows([first], [lines])
            continue
        # Even parts, so that a block just over the size leaves no tiny batch behind.
        size = -(-len(lines) // -(-len(lines) // BATCH))
        for start in range(0, len(lines), size):
            part = lines[start : start + size]
            numbers = range(first + start, first + start + len(part))
            # Blank lines and comments sort before "{", so one pass in C shows there are none.
            if min(part) >= b"{":
                yield Rows(numbers, part)
            elif kept := [index for index, line in enumerate(part) if not _IDLE.match(line)]:
                yield Rows([numbers[index] for index in kept], [part[index] for index in kept])


def _resolved(batches: Iterator[Rows], job: Job) -> Reading:
    """Events stay bytes, for the decoder to parse, unless a sample shows values to convert."""
    if job.enveloped:
        return Reading(job.fields, batches)
    head: list[Rows] = []
    sample: list[Document] = []
    for rows in batches:
        head.append(rows)
        step = len(rows.messages) // _SAMPLE + 1
        picked = chain(rows.messages[:100], rows.messages[100::step])
        sample += [document for m in picked if isinstance(document := _parsed(m), dict)]
        if len(sample) > 1 or len(head) == 10:
            break
    if len(sample) == 1 == sum(len(rows.lines) for rows in head) and (
        events := _wrapped(sample[0], job)
    ):
        line = head[0].lines[0]
        return _resolved(batched((line, _as_event(event), 0) for event in events), job)
    nested: dict[str, set[str]] = {}
    for document in sample:
        for key, value in document.items():
            if isinstance(value, dict):
                nested.setdefault(key, set()).update(value)
    keys = list(dict.fromkeys(chain.from_iterable(sample)))
    columns = Columns(keys, nested, job.voice, complete=False, partial=True)
    fields = columns.resolve(job.fields)
    batches = _watched(chain(head, batches), columns, job)
    conversions = Conversions(fields, sample, job)
    if conversions.needed():
        limits = job.settings.limits
        parsed = (
            Rows(lines, list(map(_parsed, within_limits(messages, limits))))
            for lines, messages in batches
        )
        batches = conversions.apply(parsed)
    return Reading(fields, batches)


def _wrapped(document: Document, job: Job) -> list[Any]:
    """The events of a file like `{"events": [...]}`."""
    lists = [
        value
        for value in document.values()
        if isinstance(value, list) and value and isinstance(value[0], dict)
        if recognized(value[0], job.fields) & ESSENTIAL
    ]
    plain = [key for key, value in document.items() if not any(value is held for held in lists)]
    is_event = recognized(plain, job.fields) & ESSENTIAL or {"label", "prediction"} & set(document)
    given = job.fields.model_fields_set & ESSENTIAL
    paths = any("." in str(getattr(job.fields, field)) for field in given)
    return lists[0] if len(lists) == 1 and not is_event and not paths else []


def _watched(batches: Iterator[Rows], columns: Columns, job: Job) -> Iterator[Rows]:
    """Says so when a field that the sample lacked turns up later under another name."""
    absent = [
        field
        for field in ("label", "prediction", "time")
        if not columns.has(field) and field not in job.fields.model_fields_set
    ]
    for rows in batches:
        for index in range(len(rows.lines) - 1, -1, -500) if absent else ():
            if not isinstance(document := _parsed(rows.messages[index]), dict):
                continue
            for field in recognized(document, job.fields).intersection(absent):
                if getattr(job.fields, field) not in document:
                    said = f"a key that looks like the {field} is not read; name it with --{field}"
                    job.voice.note(said, rows.lines[index])
        yield rows


def _parsed(message: Message) -> Message:
    try:
        return parse_object(message) if isinstance(message, bytes) else message
    except Rejected as rejected:
        return rejected.with_traceback(None)


def _as_event(value: Any) -> Message:
    return value if isinstance(value, dict) else Rejected(Reason.NOT_AN_OBJECT, "not a JSON object")
