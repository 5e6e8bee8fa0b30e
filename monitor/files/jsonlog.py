"""Logs in JSON: one event a line, an array of events, pretty-printed ones, or a whole table."""

import json
import math
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Literal, TextIO

from monitor.events.batch import Message, Reason, Rejected
from monitor.events.codebooks import as_json
from monitor.events.parsing import parse_object, within_limits
from monitor.files.columns import ColumnResolver
from monitor.files.convert import Conversions, Document
from monitor.files.layouts import rows_in
from monitor.files.names import recognized
from monitor.files.reading import (
    BATCH,
    Diagnostics,
    LogContents,
    MessageBatch,
    NumberedMessage,
    ReadOptions,
    batched,
    check_skipped,
)
from monitor.files.text import BLOCK, TextBlock, as_utf8

_SAMPLE = 1000
_BLANK_OR_COMMENT = re.compile(rb"\s*(#|//|$)")
# The second kind was encoded twice, which the decoder will say. A table's cell doubles its quotes.
_OBJECT_LINE = re.compile(rb'\{\s*"(?!"[^:]).*\}|"\{\s*\\".*\}"')
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[{]+|[\]}]', re.DOTALL)
_STARTS_AS_JSON = re.compile(rb"""\{|\[\s*([{\]\["]|$|(-?[0-9.]+|null|true|false)\s*[,\]])""")
_NAME_OF_A_TABLE = re.compile(r"(?i)\.[ct]sv(\.\w+)?$")
_BETWEEN_EVENTS = re.compile(r"(?:[\s,\ufeff]++|(?://|#).*+\n)*+")
# It only finds where an event ends. Judging what is inside is left to the decoder.
_SCANNER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
# An error this near the end of what has been read may be a value that is cut in two.
_MARGIN = 16


def layout(head: str, name: str = "") -> Literal["lines", "documents", "table"]:
    """One JSON object a line, JSON laid out any other way, or a table."""
    top = as_utf8(head).removeprefix("\ufeff".encode()).lstrip().splitlines()[:200]
    lines = [line.strip() for line in top if not _BLANK_OR_COMMENT.match(line)]
    objects = list(filter(_OBJECT_LINE.fullmatch, lines))
    if len(lines) == 1 and _STARTS_AS_JSON.match(lines[0]):
        return "documents"
    if _NAME_OF_A_TABLE.search(name) and lines and re.match(rb"[^{\[]*[,;\t|]", lines[0]):
        return "table"
    # A damaged first line does not decide for the whole file.
    if lines[:1] == objects[:1] or 2 * len(objects) >= len(lines):
        return "lines"
    if _STARTS_AS_JSON.match(lines[0]):
        return "documents"
    return "lines" if objects else "table"


def read_lines(blocks: Iterator[TextBlock], options: ReadOptions) -> LogContents:
    return _resolved(_nonblank(blocks), options)


def read_documents(file: TextIO, options: ReadOptions) -> LogContents:
    events = split_documents(file, options.limit, options.diagnostics, refuses_breaks=True)
    first = list(islice(events, 2))
    is_alone = len(first) == 1 and not options.source.envelope
    document = _parsed(first[0].message) if is_alone else None
    if isinstance(document, dict) and (rows := rows_in(document, options)):
        texts = enumerate(map(as_json, rows), 1)
        return _resolved(batched(NumberedMessage(*row, len(row[1])) for row in texts), options)
    return _resolved(batched(chain(first, events)), options)


def split_documents(
    file: TextIO, limit: int, diagnostics: Diagnostics, *, refuses_breaks: bool = False
) -> Iterator[NumberedMessage]:
    """The events of an array, or of a run of objects, up to the first break in the JSON."""
    text, start, line, in_array = "", 0, 1, False
    skipped, at_end = 0, False
    while True:
        gap = _BETWEEN_EVENTS.match(text, start)
        assert gap is not None
        start, line, skipped = gap.end(), line + gap[0].count("\n"), skipped + len(gap[0])
        if text.startswith("]" if in_array else "[", start):
            start, in_array = start + 1, not in_array
            continue
        problem = None
        try:
            end = _SCANNER.raw_decode(text, start)[1]
        except json.JSONDecodeError as error:
            end = len(text) if error.msg.startswith("Unterminated") else error.pos
            problem = Reason.INVALID_JSON, error.msg.removesuffix(" at").lower()
        except RecursionError:
            if not (end := _end_by_brackets(text, start)):
                end, problem = len(text), (Reason.TOO_DEEP, "nested too deeply")
        if len(text) - end < _MARGIN and not at_end:
            check_skipped(skipped + len(text) - start, limit, diagnostics, line)
            more = file.read(max(BLOCK, (len(text) - start) // 4))
            text, start, at_end = text[start:] + more, 0, not more
        elif start == len(text) and not in_array:
            return
        elif problem:
            reason, cause = problem
            cause = "it is cut short" if end == len(text) and reason != Reason.TOO_DEEP else cause
            said = f"the JSON breaks off in this event ({cause})"
            # A last word after the events, such as a script's "Done", costs none of them.
            if refuses_breaks and (in_array or "{" in text[start:] or file.read(1)):
                raise diagnostics.refusal(f"{said}; mend it, or copy the file again", line)
            yield NumberedMessage(line, Rejected(reason, f"{said}, and nothing after it was read"))
            return
        else:
            event = as_utf8(text[start:end])
            yield NumberedMessage(line, event, len(event))
            start, line, skipped = end, line + event.count(b"\n"), 0


def _end_by_brackets(text: str, start: int) -> int:
    """Where a value that is too deep to parse ends, or 0 if it does not."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        if token[0][0] in "[{":
            depth += len(token[0])
        elif token[0] in "]}" and not (depth := depth - 1):
            return token.end()
    return 0


def _nonblank(blocks: Iterator[TextBlock]) -> Iterator[MessageBatch]:
    for block in blocks:
        lines = as_utf8(block.text).split(b"\n")
        # Even parts, so that a block just over the size leaves no tiny batch behind.
        size = math.ceil(len(lines) / math.ceil(len(lines) / BATCH))
        for start in range(0, len(lines), size):
            part = lines[start : start + size]
            numbers = range(block.first_line + start, block.first_line + start + len(part))
            # Blank lines and comments sort before "{", so one pass in C shows there are none.
            if min(part) >= b"{":
                yield MessageBatch(numbers, part)
            elif kept := [at for at, line in enumerate(part) if not _BLANK_OR_COMMENT.match(line)]:
                yield MessageBatch([numbers[at] for at in kept], [part[at] for at in kept])


def _resolved(batches: Iterator[MessageBatch], options: ReadOptions) -> LogContents:
    """Events stay bytes, for the decoder to parse, unless a sample shows values to convert."""
    if options.source.envelope:
        return LogContents(options.fields, batches)
    limits = options.settings.limits
    head: list[MessageBatch] = []
    sample: list[Document] = []
    for batch in batches:
        head.append(batch)
        step = len(batch.messages) // _SAMPLE + 1
        picked = within_limits([*batch.messages[:100], *batch.messages[100::step]], limits)
        sample += [document for document in map(_parsed, picked) if isinstance(document, dict)]
        if len(sample) > 1 or len(head) == 10:
            break
    keys = list(dict.fromkeys(chain.from_iterable(sample)))
    columns = ColumnResolver(keys, sample, options, complete=False)
    fields = columns.resolve(options.fields)
    batches = _watched(chain(head, batches), columns, options)
    conversions = Conversions(fields, sample, columns.added, options)
    if conversions.needed():
        parsed = (
            MessageBatch(lines, list(map(_parsed, within_limits(messages, limits))))
            for lines, messages in batches
        )
        batches = conversions.apply(parsed)
    return LogContents(fields, batches)


def _watched(
    batches: Iterator[MessageBatch], columns: ColumnResolver, options: ReadOptions
) -> Iterator[MessageBatch]:
    """Says so when a field that the sample lacked turns up later under another name."""
    absent = [
        field
        for field in ("label", "prediction", "time")
        if not columns.has(field) and field not in options.fields.model_fields_set
    ]
    for batch in batches:
        spot_checks = range(len(batch.lines) - 1, -1, -500) if absent else ()
        for index in spot_checks:
            if not isinstance(document := _parsed(batch.messages[index]), dict):
                continue
            for field in recognized(document, options.fields).intersection(absent):
                if getattr(options.fields, field) not in document:
                    said = f"a key that looks like the {field} is not read; name it with --{field}"
                    options.diagnostics.note(said, batch.lines[index])
        yield batch


def _parsed(message: Message) -> Message:
    try:
        return parse_object(message) if isinstance(message, bytes) else message
    except Rejected as rejected:
        return rejected.with_traceback(None)
