"""Plays a model's life a few days at a time, so that commands and restarts can come between."""

from benchmarks.alerts.generator import DAY, START, seeded
from benchmarks.alerts.life import Life, day_of
from benchmarks.alerts.playback import Playback
from monitor.pipeline import Pipeline, StoredPipeline
from monitor.stored import codec
from monitor.track import operations
from monitor.track.tracker import no_baselines
from monitor.view.report import report


def life(days, f1=0.93, seed=0, per_minute=2):
    return Life.of(seeded("life", seed), days, f1, per_minute)


class Run(Playback):
    def __init__(self, events, baselines=no_baselines, model=None, **settings):
        super().__init__(model or {}, baselines, **settings)
        self.events = events.events() if isinstance(events, Life) else events
        self.baselines = baselines

    def until(self, day=10_000):
        end = self.events.time.searchsorted((START + day * DAY) * 60)
        return self.play(self.events[len(self.times) : end]) if end > len(self.times) else self

    def restart(self):
        stored = codec.decode(codec.encode(self.pipeline.dump()), StoredPipeline)
        self.pipeline = Pipeline(self.pipeline.settings, stored, None, self.baselines)
        return self

    def command(self, name, kind=None):
        return getattr(operations, name)(self.pipeline.tracker, operations.Target("default", kind))

    def story(self):
        return [(incident.kind, incident.resolution) for incident in self.incidents()]

    def days(self, kind):
        return [int(day_of(incident)) for incident in self.incidents(kind)]

    def model(self):
        return report(self.pipeline.snapshot())["models"]["default"]

    def baseline(self, region=None):
        model = self.model()
        if region:
            return model["detector"]["segments"]["region"][region]["baseline_f1"]
        return model["baseline"]["headline_f1"]

    def changes(self, segment=""):
        return [it for it in self.model()["baseline_changes"] if it["segment"] == segment]
