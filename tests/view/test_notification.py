"""The words of a notification."""

import random
import re

import pytest

from monitor.alerts.wording import place
from monitor.view.model import ModelView
from monitor.view.notification import notification
from tests.page.traffic import START, classified, snapshot_of
from tests.support.rig import fed


@pytest.mark.parametrize(
    ("part", "words"),
    [
        (("novelty", ">=5"), "where novelty is 5 or more"),
        (("age", "18 to <65"), "where age is 18 to under 65"),
        (("token", "<unk>"), "where token is <unk>"),
        (("python", ">=3.9,<4"), "where python is >=3.9,<4"),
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


def told_of(events, **settings):
    """The model's one page, as its notification."""
    snapshot = snapshot_of(events, **settings)
    [model] = snapshot.models.values()
    incidents = (*model.open_incidents, *model.resolved_incidents)
    [page] = (own for own in incidents if own.kind == "f1_drop")
    return notification(ModelView(snapshot, model), page, shows_ids=True)


def with_outage(minutes, outage, positives, usual, broken):
    """`usual` and `broken` are the recall and the specificity."""
    chance = random.Random(1)
    for minute in range(minutes):
        recall, specificity = broken if minute in outage else usual
        for _ in range(30):
            label = int(chance.random() < positives)
            is_right = chance.random() < (recall if label else specificity)
            yield {"ts": START + 60 * minute, "label": label, "prediction": label ^ (not is_right)}


def balanced(minutes):
    return with_outage(minutes, range(100, 135), 0.5, (0.93, 0.93), (0.4, 0.4))


def test_the_all_clear_gives_the_level_that_it_is_back_at():
    title, lines = told_of(balanced(170))
    low, high = re.match(r"F1 is back at \S+ \((\S+) to (\S+)\)", lines[1]).groups()
    assert title == "F1 of default recovered" and float(low) <= 0.93 <= float(high)


def test_the_all_clear_gives_no_figure_from_buckets_that_hold_the_outage():
    [line] = told_of(balanced(170), windows=["7d"]).lines[1:]
    assert re.fullmatch(r"F1 is back near its usual 0\.9[234]\.", line)


def test_the_all_clear_gives_no_figure_from_a_handful_of_positives():
    def events(minutes):
        return with_outage(minutes, range(600, 620), 0.01, (0.8, 0.998), (0.8, 0.9))

    [page, *_] = snapshot_of(events(1800)).models["default"].resolved_incidents
    [line] = told_of(events(int(page.resolved - START) // 60 + 1)).lines[1:]
    assert line.startswith("F1 is back near its usual")


def test_the_all_clear_of_a_floor_names_its_figure():
    events = with_outage(300, range(90), 0.5, (0.93, 0.93), (0.93, 0.3))
    title, lines = told_of(events, defaults={"alerts": {"min_precision": 0.8}})
    assert title == "Precision of default recovered"
    assert lines[1:] == ["It is no longer under its floor of 0.8."]


def test_a_claims_model_has_one_figure():
    chance = random.Random(1)
    shares = [0.9] * 1800 + [0.4] * 300
    verdicts = ("entailed" if chance.random() < own else "contradicted" for own in shares)
    events = ({"ts": START + 2 * at, "label": [own]} for at, own in enumerate(verdicts))
    title, lines = told_of(events, defaults={"task": "claims"})
    assert title.startswith("Supported share of default fell from 0.9")
    assert not re.search("F1|precision|recall|in claim", " ".join(lines))
