"""The numbers behind the charts."""

import re

import pytest

from monitor.counts.tally import WHOLE
from monitor.tasks.base import class_table
from monitor.view.model import ModelView, confusion
from monitor.view.snapshot import Snapshot
from monitor.web.page.axes import Axis, time_ticks
from monitor.web.page.confusion import heat_map
from monitor.web.page.points import extent, points
from monitor.web.page.scope import OVERALL, Scope
from monitor.web.page.timeline import timeline
from tests.page.traffic import START, classified, snapshot_of


def scope_of(snapshot, model, window, part):
    view = ModelView(snapshot, snapshot.models[model])
    return Scope.one(view, window, view.slices.index(part))


def test_thin_buckets_are_pooled_and_busy_ones_are_not() -> None:
    thin, busy = (classified(f"m{n}", range(60), per_minute=n) for n in (3, 300))
    snapshot = snapshot_of([*thin, *busy])
    thin, busy = (scope_of(snapshot, name, "1h", WHOLE) for name in ("m3", "m300"))
    minutes, found = points(thin, thin.view.state.history["1h"], 120, *extent(thin))
    assert minutes > 5
    assert sum(point.labeled for point in found) == 180
    assert points(busy, busy.view.state.history["1h"], 120, *extent(busy))[0] == 1


@pytest.mark.parametrize("middle", [[], [(0, 0)]], ids=["no labels", "no positives"])
def test_an_undefined_score_is_a_gap(middle: list[tuple[int, int]]) -> None:
    snapshot = snapshot_of(
        {"ts": START + 60 * minute, "label": label, "prediction": prediction}
        for minute in range(60)
        for label, prediction in (middle if 20 <= minute < 40 else [(1, 1), (0, 0)]) * 20
    )
    chart = timeline(scope_of(snapshot, "default", OVERALL, WHOLE))
    assert chart.line.count("M") == 2
    assert {stretch.of.f1.value for stretch in chart.points} == {1.0}


def test_an_incident_is_marked_from_its_onset(fleet: Snapshot) -> None:
    chart = timeline(scope_of(fleet, "intent", "1h", ("region", "eu")))
    assert chart.pages[0].left == pytest.approx(50, abs=5)
    assert chart.pages[0].left + chart.pages[0].width == pytest.approx(100)
    assert chart.last[1] > float(re.fullmatch(r"M0[.0]*,(.*)H100[.0]*", chart.baseline)[1])


@pytest.mark.parametrize("minutes", [1, 61, 1500, 60 * 1440, 900 * 1440, 20_000 * 1440])
def test_any_length_of_time_has_a_few_marks(minutes: int) -> None:
    ticks = time_ticks(Axis(START / 60 - minutes, START / 60))
    assert 2 <= len(ticks) <= 8
    assert all(0 <= tick.at <= 100 for tick in ticks)


def test_the_grid_holds_the_largest_confusion_and_whole_rows(many_classes: Snapshot) -> None:
    scope = scope_of(many_classes, "wide", OVERALL, WHOLE)
    names = scope.view.classes
    heat = heat_map(class_table(scope.span.labels, len(names)), names)
    matrix = confusion(scope.span.labels, names)
    assert (len(heat.grid), heat.map.size) == (12, 150)
    assert any(heat.largest[0] in row for row in heat.grid)
    for row in heat.grid:
        truth = matrix[row[0].truth]
        assert [cell.events for cell in row[:-1]] == [truth.get(c.predicted, 0) for c in row[:-1]]
        assert sum(cell.events for cell in row) == sum(truth.values())
