"""The dashboards as code. `make generate` writes them to `grafana/dashboards`."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana.source import drift, evaluations, fleet, model, pipeline

FOLDER = Path(__file__).resolve().parents[1] / "dashboards"


def _in_view(node: dict[str, object]) -> dict[str, object]:
    """The SDK always tucks links and annotation switches away in a menu."""
    return {key: value for key, value in node.items() if value != "inControlsMenu"}


def as_json(dashboard: Dashboard) -> str:
    plain = json.loads(json.dumps(dashboard, cls=JSONEncoder), object_hook=_in_view)
    return json.dumps(plain, indent=2) + "\n"


def files() -> dict[Path, str]:
    built = [page.dashboard().build() for page in (fleet, model, drift, evaluations, pipeline)]
    return {FOLDER / f"{each.uid}.json": as_json(each) for each in built}
