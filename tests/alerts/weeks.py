"""Weeks of one model's counts, drawn by the minute, through all of its detectors."""

import numpy as np

from benchmarks.alerts.generator import START, expected
from benchmarks.alerts.model import Watched, label_rows, opened_in, prediction_rows, subject_of
from monitor.alerts.commands import Commands

HOUR, DAY, WEEK = 60, 1440, 7 * 1440


class Weeks:
    """Minute 0 is a Monday's first. Change `labels`, `errors` and `shares`, and then ask."""

    def __init__(self, days, per_minute=20, error_rate=0.1):
        self.labels = np.full(days * DAY, float(per_minute))
        self.errors = np.full(days * DAY, error_rate)
        self.shares = np.tile([0.5, 0.3, 0.2], (days * DAY, 1))
        self.difficulty = np.ones(3)
        self.accepted_at = None
        """The minute at which an operator accepts whatever is open."""

    def spoil(self, begin, minutes, error_rate):
        self.errors[begin : begin + minutes] = error_rate
        return self

    def incidents(self, kind=None):
        errors = self.errors[:, None, None] * self.difficulty
        means = expected(self.labels[:, None], errors, self.shares[:, None])
        sample = means.draw(np.random.default_rng(0), np.full(3, 1 / 3))
        traffic = prediction_rows((sample.tp + sample.fp)[:, 0])
        watched, rows = Watched(subject_of(3)), (label_rows(sample), traffic)
        if self.accepted_at:
            now, alerts = START + self.accepted_at, watched.alerts
            watched.take(*(own.where(own.minutes < now) for own in rows))
            Commands(alerts, watched.subject, now * 60).accept(alerts.incidents.open, None)
            rows = [own.where(own.minutes >= now) for own in rows]
        return watched.take(*rows).incidents(kind)

    def opened(self, kind):
        return [opened_in(incident) for incident in self.incidents(kind)]

    def pages(self):
        return self.opened("f1_drop")
