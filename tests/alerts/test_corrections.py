"""Labels that are corrected through the join reach the detectors."""

from random import Random

import pytest

from tests.alerts.test_batches import incidents_of
from tests.support.rig import NOON, Rig


class Labeled:
    """A model that is right nine times in ten, and a source of labels that can have a bug."""

    def __init__(self, rate=20, **model):
        self.rig, self.random = Rig(join={}, defaults=model), Random(0)
        self.sent = []
        self.rate, self.minute, self.mislabeled = rate, 0, []

    def play(
        self, minutes, bug=0.0, accuracy=0.9, wrong_label=None, version=None, new_region=False
    ):
        events = []
        for number in range(self.rate * self.minute, self.rate * (self.minute + minutes)):
            truth, other, third = self.random.sample("abc", 3)
            answer = truth if self.random.random() < accuracy else other
            where = {"id": number, "ts": NOON + 60 * number / self.rate}
            is_new = new_region and self.random.random() < 0.03
            region = {"region": "latam" if is_new else self.random.choice(["eu", "us"])}
            events.append({**where, "prediction": answer, "segments": region, "version": version})
            if is_bug := self.random.random() < bug and (is_new or not new_region):
                self.mislabeled.append({"id": number, "label": truth})
            events.append({**where, "label": (wrong_label or third) if is_bug else truth})
        self.minute += minutes
        return self._send(events)

    def correct(self, share=1.0):
        count = int(share * len(self.mislabeled))
        events, self.mislabeled = self.mislabeled[:count], self.mislabeled[count:]
        return self._send([{**event, "ts": self.rig.time} for event in events])

    def _send(self, events):
        self.rig.time = NOON + 60 * self.minute + 35
        self.sent += events
        assert self.rig.send(*events) == []
        self.rig.flush()
        return self

    def story(self):
        return [(it["kind"], it["resolution"]) for it in self.rig.report()["incidents"]]

    def baseline(self):
        return self.rig.model()["baseline"]["headline_f1"]


@pytest.mark.parametrize(
    "alerts", [{}, {"min_f1": 0.8}, {"min_class_f1": {"a": 0.8}, "min_recall": 0.8}]
)
def test_the_page_of_a_labeling_bug_resolves_when_it_is_corrected_and_does_not_return(alerts):
    run = Labeled(alerts=alerts).play(240).play(120, bug=0.4)
    assert run.story() == [("f1_drop", None)]
    run.rig.restart()
    assert run.correct(0.3).story() == [("f1_drop", None)]
    assert run.correct().story() == [("f1_drop", "corrected")]
    assert run.play(240).story() == [("f1_drop", "corrected")]


def test_corrections_leave_a_page_open_if_the_model_fell_too():
    run = Labeled().play(240).play(120, bug=0.3, accuracy=0.6)
    assert run.correct().story() == [("f1_drop", None)]


def test_wrong_labels_leave_the_baseline_so_that_a_fall_to_their_level_pages():
    run = Labeled().play(600, bug=0.3)
    assert run.baseline() == pytest.approx(0.63, abs=0.02)
    run.correct().play(60)
    assert run.baseline() == pytest.approx(0.9, abs=0.01)
    [change] = (it for it in run.rig.model()["baseline_changes"] if not it["segment"])
    assert change["why"] == "corrected"
    assert run.play(120, accuracy=0.65).story() == [("f1_drop", None)]


def test_labels_that_are_always_corrected_later_neither_cause_a_page_nor_close_one():
    run = Labeled()
    for _ in range(20):
        run.play(60, bug=0.2).correct()
    assert run.story() == []
    for _ in range(6):
        run.play(60, bug=0.2, accuracy=0.72).correct()
    assert run.story() == [("f1_drop", None)]


def test_corrections_of_labels_that_were_never_learned_leave_the_baseline_alone():
    run = Labeled().play(240).play(120, bug=0.4)
    before = run.rig.model()["baseline"]
    after = run.correct().rig.model()["baseline"]
    assert after["n"] == before["n"]
    assert after["headline_f1"] == pytest.approx(before["headline_f1"], abs=0.002)


def test_a_class_that_was_only_a_wrong_label_is_no_new_class_once_corrected():
    run = Labeled().play(240).play(60, bug=0.05, wrong_label="oops")
    assert ("new_class", None) in run.story()
    assert ("new_class", "corrected") in run.correct().story()


def test_labels_that_are_always_corrected_on_their_day_are_no_gain():
    run = Labeled(rate=1)
    for _ in range(17 * 3):
        run.play(480, bug=0.2).correct()
    assert (run.story(), run.rig.model()["baseline_changes"]) == ([], [])


def test_a_page_that_has_outlived_a_version_can_be_corrected():
    run = Labeled().play(240, version="v1").play(60, 0.4, version="v1").play(60, 0.4, version="v2")
    assert run.correct().story() == [("f1_drop", "corrected")]


def test_a_new_value_that_only_had_wrong_labels_is_not_weak_once_they_are_corrected():
    run = Labeled().play(600).play(240, bug=0.5, new_region=True)
    assert run.story() == [("weak_segment", None)]
    assert run.correct().story() == [("weak_segment", "corrected")]


def test_a_replay_opens_the_page_of_labels_that_it_also_has_the_corrections_of():
    run = Labeled().play(240).play(120, bug=0.4).correct()
    [live], [replayed] = (
        run.rig.report()["incidents"],
        incidents_of(run.sent, {"join": {}})["default"],
    )
    assert (replayed["opened"], replayed["resolution"]) == (live["opened"], "corrected")
