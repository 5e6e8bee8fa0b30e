"""No value of a format-1 checkpoint is lost on its way through the runtime classes.

This does not repeat the migration's map. It changes each field in turn, and looks for a change in
what is stored next.
"""

import copy
import re
from collections import Counter

import numpy as np
import pytest

from monitor import Settings
from monitor.pipeline import Pipeline
from monitor.storage.checkpoint import StoredCheckpoint
from monitor.storage.format_1 import decode, to_format_2
from monitor.storage.format_2 import to_format_3
from monitor.stored import codec
from tests.released.fixture import unpack_state
from tests.released.traffic import SETTINGS

HEADER_BYTES = 36
RETIRED = {
    # Always "a" and "m".
    r"join/\w+/prefix",
    # Nothing read the last cause of an incident that had resolved.
    r"incidents/resolved/\*/causes",
    # The hours of the week have taken the place of the measured swing and what went with it.
    r"rhythm/slots|baseline/(allowance|reference)",
    # These are worked out from other fields when they are needed.
    r"bounds/paused|detector/cusums/limit|cusums/rank",
    # A floor's limit is its bound, and the test for new classes has no dispersion.
    r"floors/detectors/\*/bounds/upper|new_\w+/cusums/dispersion",
    # Learned counts no longer wait by the minute.
    r"unsettled/minutes",
    # It only says when counts are next compacted.
    r"memory/compact_size",
    # All detectors of labels share one clock, and so do those of traffic.
    r"past_reference|memory/now|confidence/detector/last_minutes",
    # A block that was being filled starts again. The counts in it are kept.
    r"disparity/labels|macro/\*/(in_block|labels|last_block)",
    # A floor's rates come from the settings.
    r"floors/detectors/\*/cusums/(healthy|limit)",
    # Only a version follows, only F1 is reported twice, and only an open row recovers.
    r"confidence/detector/bounds/follows|new_\w+/cusums/next_report|new_predictions/cusums/recovery",
}
CONVERTED = {
    # Only whether they are 0 is kept.
    r"baseline/blocks|open_span",
    # They are summed, subtracted or taken apart.
    r"moments|baseline/(totals|block_start|events)$|memory/(un)?settled",
    # They become the number of events at which the next fit is due, or that are left until it.
    r"events_at_fit|next_fit",
}
OTHER_WORDS = dict.fromkeys(["f1_drop", "new_class", "fairness"], "drift")
OTHER_WORDS |= {"drift": "f1_drop", "recovered": "operator"}
KEYED_BY_DATA = {"buckets", "shelves", "chunks", "windows", "models", "detectors", "macro", "items"}


def fields(node, path=()):
    """Each field that holds a value, as its container, its key and its path."""
    if isinstance(node, list) and node and isinstance(node[0], dict):
        for item in node:
            yield from fields(item, (*path, "*"))
    elif isinstance(node, dict):
        for key, value in node.items():
            own = (*path, "*" if path[-1:] and path[-1] in KEYED_BY_DATA else str(key))
            is_section = isinstance(value, dict) and key not in ("explanation", "join_changes")
            if is_section or (isinstance(value, list) and value and isinstance(value[0], dict)):
                yield from fields(value, own)
            elif value is not None and np.size(np.array(value, object)):
                yield node, key, "/".join(own)


def changed(value, key=None):
    if key in ("lead", "blocks", "open_span"):
        return (value == 0) + 0 * value
    if key == "settings":
        return f"{value} "
    if isinstance(value, dict):
        return {}
    if isinstance(value, list):
        return [changed(value[0]), *value[1:]]
    if isinstance(value, bool | np.ndarray):
        return value == 0 if np.asarray(value).dtype == bool else value + 1
    if isinstance(value, bytes):
        return value + b"x"
    if isinstance(value, str):
        return OTHER_WORDS.get(value, f"{value}:too")
    return value + 1 if abs(value) < 1e15 else 0


def stored_next(plain):
    latest = to_format_3(to_format_2(copy.deepcopy(plain)))
    migrated = codec.decode(codec.encode(latest), StoredCheckpoint)
    migrated.pipeline = Pipeline(Settings.model_validate(SETTINGS), migrated.pipeline).dump()
    return codec.encode(migrated)


def numbers(node):
    """Every number other than 0, with how often it occurs."""
    if isinstance(node, dict):
        return numbers([*node, *node.values()])
    if isinstance(node, list):
        return sum(map(numbers, node), Counter())
    if isinstance(node, np.ndarray | int | float):
        return Counter(value for value in np.ravel(node).tolist() if value)
    return Counter()


@pytest.fixture(scope="module")
def format_1(tmp_path_factory):
    data = (unpack_state(tmp_path_factory.mktemp("state")) / "checkpoint").read_bytes()
    return decode(data[HEADER_BYTES:])


def is_among(patterns, path):
    return any(re.search(pattern, path) for pattern in patterns)


def test_every_number_is_stored_again(format_1):
    stored = numbers(codec.decode(stored_next(format_1), dict))
    missing = {
        path
        for section, key, path in fields(format_1)
        if not is_among(RETIRED | CONVERTED, path) and numbers(section[key]) - stored
    }
    assert missing == set()


@pytest.mark.slow
def test_every_field_makes_a_difference(format_1):
    models, tried, arrived = format_1["pipeline"]["tracked"]["models"], set(), set()
    for name in sorted(models, key=lambda name: name == "intent"):
        plain = copy.deepcopy(format_1)
        plain["pipeline"]["tracked"]["models"] = {name: copy.deepcopy(models[name])}
        unchanged = stored_next(plain)
        for section, key, path in list(fields(plain)):
            if path in arrived or is_among(RETIRED, path):
                continue
            tried.add(path)
            value = section[key]
            section[key] = changed(value, key)
            if stored_next(plain) != unchanged:
                arrived.add(path)
            section[key] = value
    assert len(tried) > 200
    assert not tried - arrived, "\n".join(sorted(tried - arrived))
