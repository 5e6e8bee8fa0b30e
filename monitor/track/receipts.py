"""What became of one request's events, which is known only once they have been counted."""

from collections.abc import Callable
from dataclasses import dataclass

from monitor.arrays import Ints
from monitor.events.columns import Events
from monitor.names import DEFAULT_MODEL
from monitor.track.tracker import Tracker


@dataclass
class Receipt:
    paired: int = 0
    """Events that gave a prediction its first label."""
    duplicate: int = 0
    too_old: int = 0
    past_horizon: int = 0
    """Predictions with no label that are older than the horizon, and so will not wait for one."""

    def note_ages(self, predictions: Events, tracker: Tracker) -> None:
        """For new predictions, right after the tracker has taken them."""

        def by_model(figure: Callable[[str], float]) -> Ints:
            return predictions.model.mapped(figure, absent=int(figure(DEFAULT_MODEL)))

        def oldest_minute(name: str) -> float:
            return tracker.models[name].oldest_minute if name in tracker.models else 0

        self.too_old += int((predictions.time // 60 < by_model(oldest_minute)).sum())
        if tracker.settings.join:
            horizons = by_model(lambda name: getattr(tracker.settings.join_of(name), "horizon", 0))
            is_waiting = predictions.id.present & ~predictions.label.present
            self.past_horizon += int(
                (is_waiting & (predictions.time + horizons < tracker.time.now)).sum()
            )
