"""Every flagged case is reviewed, and 2% of the rest."""

from random import Random

import numpy as np
import pytest

from benchmarks.alerts import sampling
from benchmarks.alerts.generator import DAY, seeded
from monitor.alerts.incidents import Kind
from tests.support.command import replayed
from tests.support.rig import fed


def reviewed(share):
    random, events = Random(0), []
    for _ in range(20_000):
        truth = random.random() < 0.05
        flagged = random.random() < (0.61 if truth else 0.01)
        has_label = flagged or random.random() < share
        events.append({"prediction": flagged, "label": truth if has_label else None})
    return events


def sampling_warnings(rig):
    return [warning for warning in rig.report()["warnings"] if "label_sampling" in warning]


def test_uneven_coverage_is_warned_of_until_it_is_declared():
    [warning] = sampling_warnings(fed(reviewed(0.02)))
    assert '100.0% of its predictions of "1" have a label, but only 2.' in warning
    assert not sampling_warnings(fed(reviewed(0.7)))
    declared = fed(reviewed(0.02), defaults=sampling.SAMPLED)
    low, high = declared.overall()["binary"]["recall_interval"]
    assert low < 0.61 < high and not sampling_warnings(declared)


@pytest.mark.parametrize("minutes", [5, 30])
def test_recalls_interval_covers_the_truth(minutes):
    assert sum(sampling.covers(minutes, run)["recall"] for run in range(100)) >= 93


def test_a_healthy_model_is_quiet_and_a_fall_of_recall_pages():
    assert sampling.incidents_when_healthy(0, sampling.SAMPLED) == 0
    ours, best = sampling.hours_to_page(0.3, 0)
    assert ours < 3 * best


@pytest.mark.parametrize(("floor", "pages"), [(0.55, 0), (0.9, 1)])
def test_a_floor_is_held_against_the_weighted_recall(floor, pages):
    events = sampling.draw(seeded("floor"), np.full(3 * DAY, sampling.RECALL))
    model = sampling.SAMPLED | {"alerts": {"min_recall": floor}}
    assert len(sampling.played(*events, model).incidents(Kind.F1_DROP)) == pages


def test_weights_and_ood_scores_are_read_as_spreadsheets_write_them(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("label;prediction;w;novelty\n1;1;1.250,5;0,5\n1;0;2,5;7,25\n")
    fields, ood = {"weight": "w", "ood_score": "novelty"}, {"ood": {"threshold": 5}}
    model = replayed(tmp_path, log, fields=fields, defaults=ood)["models"]["default"]
    assert model["overall"]["confusion"] == {"1": {"0": 2.5, "1": 1250.5}}
    assert model["segments"]["ood"].keys() == {"in", "out"}
