"""A new detector is one file, one line of the registry, and a sentence of wording."""

import json

from tests.source_copy import SourceCopy

TOY = '''
from dataclasses import dataclass

from monitor.alerts.incidents import BaselineChange
from monitor.alerts.detector import Detector, Reading
from monitor.alerts.explanation import Explanation, Move
from monitor.alerts.incidents import Alert, Kind
from monitor.alerts.steps import Source
from monitor.counts.tally import WHOLE


@dataclass
class Flood(Detector):
    """Twice as many predictions in a minute as there were in the first."""

    name = "flood"
    usual: float | None = None
    latest: float = 0.0

    def reading(self, model):
        return Reading(Source.TRAFFIC)

    def update(self, step, model):
        self.latest = step.events / step.length
        self.usual = self.usual or self.latest
        is_flood = self.latest > 2 * self.usual
        self.suspicious_since = (self.suspicious_since or step.minute) if is_flood else None

    def firing(self, model):
        return [Alert(Kind.DRIFT, WHOLE, "flood")] if self.suspicious_since else []

    def explain(self, alert, model):
        onset = self.suspicious_since
        return Explanation(onset, model.f1_since(onset), flood=Move(self.usual, self.latest))

    def reset(self, alert, model):
        self.suspicious_since = None

    def accept(self, alert, model):
        before, self.usual, self.suspicious_since = self.usual, self.latest, None
        return [BaselineChange("predictions a minute", before, self.usual)]

    def set_baseline(self, file, model):
        self.usual = self.suspicious_since = None
'''
WORDS = """    if why.flood:
        return f"Predictions rose from {why.flood.before:g} to {why.flood.now:g} a minute."
"""
USE = """
import json, pathlib
from monitor.track.operations import Target, accept, resolve
from tests.alerts.traffic import Feed, classifier
from tests.service.states import stored

usual = classifier("ab", 0.9)
with stored(pathlib.Path("state")) as rig:
    run = Feed(rig).send(usual, 10, rate=50).send(usual, 3, rate=200)
    rig.save()
with stored(pathlib.Path("state"), rig.time) as run.rig:
    seen = [run.incidents(), run.rig.series("f1mon_incident", kind="drift")]
    resolve(run.rig.tracker, Target("default"))
    run.send(usual, 3, rate=200).send(usual, 3, rate=50).send(usual, 3, rate=200)
    changes = accept(run.rig.tracker, Target("default")).baselines
    print(json.dumps([*seen, changes, run.send(usual, 3, rate=200).resolutions()]))
"""


def test_its_alerts_open_incidents_that_are_explained_stored_resolved_and_accepted(tmp_path):
    source = SourceCopy(tmp_path)
    source.add("alerts/detectors/flood.py", TOY)
    line = '    __import__("importlib").import_module(f"{__name__}.flood").Flood,\n'
    source.replace(
        "alerts/detectors/__init__.py", "    floors.Floors,\n", "    floors.Floors,\n" + line
    )
    field = "    ood_share: Move | None = None\n"
    source.replace("alerts/explanation.py", field, f"{field}    flood: Move | None = None\n")
    source.replace("alerts/wording.py", "    if why.daily_f1:\n", f"{WORDS}    if why.daily_f1:\n")
    [ticket], series, changes, resolutions = json.loads(source.run(USE))
    assert ticket["summary"].startswith("Predictions rose from 50 to 200 a minute. F1 ")
    assert ticket["explanation"]["flood"] == {"before": 50, "now": 200}
    assert (ticket["began"], ticket["resolved"], series) == ("2026-01-01T12:10:00Z", None, [1])
    assert changes == [["predictions a minute", 50, 200]]
    assert resolutions == ["operator", "recovered", "accepted"]
