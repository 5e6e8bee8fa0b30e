"""The words of a notification."""

import pytest

from monitor.view.notification import place
from tests.page.traffic import classified
from tests.support.rig import fed


@pytest.mark.parametrize(
    ("part", "words"),
    [
        (("novelty", ">=5"), "where novelty is 5 or more"),
        (("age", "18 to <65"), "where age is 18 to under 65"),
        (("version", "v2"), "in version v2"),
    ],
)
def test_a_slice_is_named_in_words(part, words):
    assert place(part) == words


@pytest.mark.parametrize("token", [None, "secret"])
def test_it_has_ids_only_where_no_token_guards_them(token):
    events = enumerate(classified("intent", range(70), broken=range(50, 70)))
    own = (event | {"id": f"event-{number}"} for number, event in events)
    rig = fed(own, clock="event", api_token=token, defaults={"examples": 10})
    [incident] = rig.report()["incidents"]
    title, lines = incident["notification"].values()
    assert title.startswith("F1 of intent fell from 0.9") and title.endswith("where region is eu")
    assert 3 < len(lines) < 8 and max(map(len, lines)) < 120
    assert lines[0] in rig.text() and ("event-" in rig.text()) == (token is None)
