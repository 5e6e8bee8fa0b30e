"""What a batch has at a field's path, which may also be `$key`, `$key.id` or `$headers.model`."""

from typing import Any

from monitor.events.batch import MessageMetadata
from monitor.events.documents import Documents
from monitor.events.steps import HEADERS, KEY, cuts, follow, top_keys, value_in
from monitor.settings import Constant
from monitor.settings.fields import FieldPath


def values_at(documents: Documents, path: FieldPath) -> list[Any]:
    """What each document has at `path`, or None."""
    if isinstance(path, Constant):
        return [path.constant] * len(documents.origins)
    if top_keys(path):
        return follow(documents.values.__getitem__, path)
    records = map(documents.batch.record, documents.origins)
    first, rest = cuts(path)[-1]
    if first != KEY:
        return [_header(record, path.removeprefix(HEADERS).lower()) for record in records]
    keys = [_text(record.key) for record in records]
    return [value_in(key, rest) for key in keys] if rest else keys


def _header(record: MessageMetadata, name: str) -> str | None:
    return next((_text(v) for key, v in reversed(record.headers) if key.lower() == name), None)


def _text(raw: bytes | None) -> str | None:
    return None if raw is None else raw.decode(errors="backslashreplace")
