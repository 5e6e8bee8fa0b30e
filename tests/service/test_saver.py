"""When a checkpoint is due, and what a start with other settings says."""

from monitor.service import saver
from tests.alerts.traffic import Feed, classifier
from tests.service.states import stored


def test_counts_that_wait_for_the_history_bring_a_checkpoint_forward(tmp_path, monkeypatch):
    monkeypatch.setattr(saver, "_SAVE_AT_COUNTS", 100)
    with stored(tmp_path, checkpoint_interval="1h") as rig:
        rig.save()
        run = Feed(rig).send(classifier("ab", 0.9), 1)
        assert not rig.saver.is_due()
        run.send(classifier("abcdefghij", 0.5), 5)
        assert rig.saver.is_due()


def test_an_incident_that_new_settings_resolve_is_logged_once(tmp_path, caplog):
    with stored(tmp_path) as rig:
        Feed(rig).send(classifier("01", 0.95), 30).send(classifier("01", 0.5), 10)
        rig.save()
    with stored(tmp_path, rig.time, defaults={"label_sampling": {"0": 0.5, "1": 1}}):
        assert caplog.text.count("resolved its f1_drop incident") == 1
