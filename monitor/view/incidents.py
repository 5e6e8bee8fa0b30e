"""Incidents as the report, the log and the alerts show them."""

from hashlib import blake2b
from typing import Any

from monitor.alerts.comparison import Comparison
from monitor.alerts.explain import explain
from monitor.alerts.incidents import Incident, Kind
from monitor.events.times import iso
from monitor.names import printable
from monitor.view.model import ModelView


def incident_key(model: str, incident: Incident) -> str:
    """The same in every copy of the monitor, and for each time that this trouble comes back."""
    return blake2b(
        repr((model, str(incident.kind), incident.slice)).encode(), digest_size=6
    ).hexdigest()


def describe(model: str, incident: Incident) -> dict[str, Any]:
    return {
        "key": incident_key(model, incident),
        "model": model,
        "kind": str(incident.kind),
        "segment": incident.slice[0],
        "segment_value": incident.slice[1],
        "began": iso(incident.onset * 60),
        "opened": iso(incident.opened),
        "resolved": None if incident.resolved is None else iso(incident.resolved),
        "resolution": incident.resolution,
        "summary": incident.summary,
        "explanation": incident.explanation,
    }


def incidents(view: ModelView) -> list[dict[str, Any]]:
    """An open one also has `latest`: its explanation over everything since it began."""
    found = [describe(view.name, incident) for incident in view.state.resolved_incidents]
    memory = view.state.label_memory
    for incident in view.state.open_incidents:
        found.append(describe(view.name, incident))
        if incident.kind != Kind.FAIRNESS and incident.slice in view.slices:
            sides = memory.baseline(incident.onset), memory.since(incident.onset)
            code = view.slices.index(incident.slice)
            found[-1]["latest"] = explain(Comparison(view.subject, *sides, code))
    return found


def where(model: str, segment: str, value: str) -> str:
    return f"{model} {segment}={value}" if value else f"{model} {segment}".rstrip()


def log_line(model: str, incident: Incident) -> str:
    what = f"{incident.kind} for {where(model, *incident.slice)}"
    if incident.resolved is None:
        return printable(f"Opened {what} at {iso(incident.opened)}. {incident.summary}")
    return printable(f"Resolved {what} at {iso(incident.resolved)} ({incident.resolution}).")
