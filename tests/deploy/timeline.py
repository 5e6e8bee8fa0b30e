"""Scrapes of an imagined monitor, minute by minute, and `promtool test rules` over them."""

import json
import subprocess
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tests.deploy.shipped import RULE_FILES
from tests.programs import require

Scrape = dict[str, float | None]
"""By series, without the `f1mon_` prefix or the target's labels. None leaves one out."""
Labels = Mapping[str, str]
Change = Callable[[int], Scrape]
MINUTES = 175
_ONLY_WHEN_READY = "last_", "series_dropped", "incident"


def healthy(minute: int) -> Scrape:
    return {
        "up": 1,
        "ready": 1,
        "start_timestamp_seconds": -86400,
        "kafka_connected": 1,
        "detector_lag_seconds": 2,
        "incomplete": 0,
        "checkpoint_failing": 0,
        "history_failing": 0,
        "config_last_reload_successful": 1,
        "series_dropped": 0,
        "input_gaps_total": 0,
        'events_total{outcome="accepted"}': 1000 * minute,
        'events_total{outcome="rejected"}': 10 * minute,
        'folded_total{model="fraud",kind="class"}': 0,
        'last_prediction_timestamp_seconds{model="fraud"}': 60 * minute,
        'last_label_timestamp_seconds{model="fraud"}': 60 * minute,
    }


@dataclass
class Target:
    change: Change = lambda _: {}
    instance: str = "a"
    job: str = "f1mon"
    down: Container[int] = ()
    gone: Container[int] = ()
    """Minutes in which it is not a target at all, as when its pod is being replaced."""
    rebuilding: Container[int] = ()
    namespace: str = ""

    def scrape(self, minute: int) -> Scrape:
        scrape = healthy(minute) | self.change(minute)
        if minute in self.gone:
            return {}
        if minute in self.down or not scrape["up"]:
            return {"up": 0}
        if minute in self.rebuilding:
            kept = {k: v for k, v in scrape.items() if not k.startswith(_ONLY_WHEN_READY)}
            return kept | {"ready": 0}
        return scrape

    def series(self) -> Iterable[dict[str, str]]:
        scrapes = [self.scrape(minute) for minute in range(MINUTES)]
        target = f'job="{self.job}",instance="{self.instance}"'
        target += f',namespace="{self.namespace}"' if self.namespace else ""
        for key in {key for scrape in scrapes for key in scrape}:
            name, _, labels = key.removesuffix("}").partition("{")
            name = name if name == "up" else f"f1mon_{name}"
            values = ("stale" if scrape.get(key) is None else scrape[key] for scrape in scrapes)
            yield {
                "series": f"{name}{{{target},{labels}}}",
                "values": " ".join(map(str, values)),
            }


@dataclass
class Timeline:
    targets: list[Target]
    _queries: list[dict[str, Any]] = field(default_factory=list)
    _texts: list[dict[str, Any]] = field(default_factory=list)

    def expect(self, minutes: Iterable[int], *firing: Labels, only: str = ".+") -> None:
        """Exactly these fire, among the alerts whose names match `only`."""
        query = f'sum without (alertstate) (ALERTS{{alertstate="firing",alertname=~"{only}"}})'
        samples = [{"labels": selector(labels), "value": 1} for labels in firing]
        self._queries += [
            {"expr": query, "eval_time": f"{minute}m", "exp_samples": samples} for minute in minutes
        ]

    def expect_text(self, minute: int, labels: Labels, annotations: Labels) -> None:
        own = {key: value for key, value in labels.items() if key != "alertname"}
        expected = [{"exp_labels": own, "exp_annotations": dict(annotations)}]
        self._texts.append(
            {"alertname": labels["alertname"], "eval_time": f"{minute}m", "exp_alerts": expected}
        )

    def failures(self, directory: Path) -> str:
        test = {
            "interval": "1m",
            "input_series": [series for target in self.targets for series in target.series()],
            "promql_expr_test": self._queries,
            "alert_rule_test": self._texts,
        }
        path = directory / "test.yml"
        path.write_text(json.dumps({"rule_files": list(map(str, RULE_FILES)), "tests": [test]}))
        command = [require("promtool"), "test", "rules", str(path)]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.stdout + done.stderr if done.returncode else ""


def selector(labels: Labels) -> str:
    pairs = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in labels.items())
    return "{" + ",".join(pairs) + "}"
