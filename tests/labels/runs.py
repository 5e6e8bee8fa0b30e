"""Plays joined traffic a few days at a time, so that commands and restarts can come between."""

from benchmarks.alerts.generator import DAY, SHARES, seeded
from benchmarks.alerts.labels import Predictions
from monitor import Settings
from monitor.pipeline import Pipeline, StoredPipeline
from monitor.stored import codec
from monitor.track.history import HistoryLog
from monitor.track.reconcile import reconcile
from monitor.track.tracker import no_baselines
from monitor.view.incidents import incidents
from monitor.view.model import model_views
from monitor.view.notification import notification
from tests.alerts.lives import Run
from tests.alerts.test_batches import rounded

SOURCES = {"fields": {"label_source": "source"}}
JUDGED = {"label_sources": ["human", "judge"]}


def five_classes(days, per_minute=1, seed=0):
    return Predictions.of(seeded("labels", seed), days, per_minute, list(SHARES))


def within(made, first, end):
    return (made.days >= first) & (made.days < end)


def days_late(made, fewest, most):
    return made.labeled(made.rng.uniform(fewest * DAY, most * DAY, len(made)))


class JoinedRun(Run):
    def __init__(self, events, model=None, baselines=no_baselines, **settings):
        super().__init__(events, baselines, model, **{"join": {"horizon": "45d"}} | settings)
        self.pipeline.tracker.history = HistoryLog()

    def restart(self, **settings):
        old = self.pipeline.settings
        new = Settings.model_validate(settings) if settings else old
        stored = codec.decode(codec.encode(self.pipeline.dump()), StoredPipeline)
        (overlay := self.pipeline.joiner.overlay).commit()
        self.pipeline = Pipeline(new, stored, overlay.store, self.baselines)
        list(reconcile(self.pipeline.tracker, old))
        return self

    def view(self):
        [view] = model_views(self.pipeline.snapshot())
        return view

    def described(self):
        return rounded(incidents(self.view()))

    def told(self, incident):
        title, lines = notification(self.view(), incident, shows_ids=False)
        return " ".join([title, *lines])
