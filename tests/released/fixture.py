"""Reading the fixtures, and holding today's output against them."""

import json
import lzma
import re
import tarfile
from pathlib import Path

import pytest

FIXTURES = Path(__file__).with_name("fixtures")
_LEARNED = re.compile(
    r"/(baseline|detector|drift|estimated_f1|incidents)$"
    r"|/f1mon_(baseline_\w+|drift_distance|estimated_f1|f1_gap|incident_opened_\w+)\["
)
"""What depends on the minutes that a baseline chose to learn from. The method may improve, so of
these only the keys and types are promised. Every count and score of the events themselves is."""


def recorded(name):
    return json.loads(lzma.decompress((FIXTURES / f"{name}.json.xz").read_bytes()))


def unpack_state(folder, name="state-1"):
    with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "state"


def broken_promises(found, released, path="", is_learned=False, *, is_stored=False):
    """Where `found` lacks or changes something that was released. It may have further keys.

    `is_stored` says that the release did all of the learning, so that its values are promised too.
    """
    is_learned = not is_stored and (is_learned or _LEARNED.search(path))
    if isinstance(released, dict) and isinstance(found, dict):
        for key, value in released.items():
            if key in found:
                yield from broken_promises(
                    found[key], value, f"{path}/{key}", is_learned, is_stored=is_stored
                )
            else:
                yield f"{path}/{key} is gone"
    elif isinstance(released, list) and isinstance(found, list):
        if path.endswith(("/warnings", "/notes")):
            found = [warning for warning in found if warning in released]
        if path.endswith("/incidents"):
            # Which incidents there are is for each test to say.
            by_key = {(own["key"], own["resolution"]): own for own in found}
            found = [by_key.get((own["key"], own["resolution"]), own) for own in released]
        if len(found) != len(released) and not is_learned:
            yield f"{path} was {released!r}, and is {found!r}"
        for index, pair in enumerate(zip(found, released, strict=False)):
            yield from broken_promises(*pair, f"{path}/{index}", is_learned, is_stored=is_stored)
    elif is_learned:
        if None not in (found, released) and type(found) is not type(released):
            yield f"{path} was {released!r}, and is {found!r}"
    else:
        expected = pytest.approx(released, abs=1e-9) if type(released) is float else released
        if type(found) is not type(released) or found != expected:
            yield f"{path} was {released!r}, and is {found!r}"


def story(report):
    """The incidents, without their figures."""
    keys = "model", "kind", "segment", "segment_value", "key", "resolution"
    return [tuple(incident[key] for key in keys) for incident in report["incidents"]]


def baseline_f1s(report):
    return {
        name: model["baseline"] and model["baseline"]["headline_f1"]
        for name, model in report["models"].items()
    }


def assert_as_released(found, released):
    broken = list(broken_promises(json.loads(json.dumps(found)), released))
    assert not broken, broken[:20]
