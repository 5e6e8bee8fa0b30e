"""The body of a request from `f1mon send`: some rows of files, as they were written.

The monitor decodes them itself, so its own settings decide what they mean. The journal stores these
bodies, so the structs are part of the state's format.
"""

from typing import Annotated

import msgspec

from monitor.settings import Source

ROUTE = "/api/v1/files"
IDEMPOTENCY_KEY = "idempotency-key"
IS_FILE_PART = ":file-part"
"""A header that only the journal has. No client can send one of this name."""
MOST_SOURCES = 100


class FileRow(msgspec.Struct, array_like=True, gc=False):
    source: int
    """Which of the part's sources it is read by."""
    time: Annotated[float, msgspec.Meta(ge=-6e10, le=2.5e11)] | None
    """For a message that has none of its own."""
    message: bytes


class FilePart(msgspec.Struct):
    sender: Annotated[str, msgspec.Meta(max_length=64)]
    has_more: bool
    sources: Annotated[list[str], msgspec.Meta(max_length=MOST_SOURCES)]
    """As JSON."""
    rows: list[FileRow]
    """In order of time."""

    def source(self, number: int) -> Source:
        return Source.model_validate_json(self.sources[number])


def read_part(body: bytes) -> FilePart:
    """Raises ValueError or msgspec's errors."""
    part = msgspec.msgpack.decode(body, type=FilePart)
    for number in {row.source for row in part.rows}:
        if not 0 <= number < len(part.sources):
            raise ValueError("a row has no source")
        part.source(number)
    return part
