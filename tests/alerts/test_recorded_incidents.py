"""Every incident on the real logs, so that a change to a detector shows what it moves.

`UPDATE_GOLDEN=1 pytest tests/alerts/test_recorded_incidents.py` records them again.
"""

import os
from pathlib import Path

import pytest

from benchmarks.alerts.playback import LOGS, played, read_log
from monitor.events.times import iso
from monitor.names import slice_name

RECORDED = Path(__file__).with_name("recorded")
STREAMS = "beijing carrier flights_busy metro_busy occupancy rainfall stops stops_busy"


def line(incident):
    end = f"{iso(incident.resolved)} {incident.resolution}" if incident.resolution else "open"
    place = slice_name(*incident.slice) or "model"
    return f"{iso(incident.opened)} {incident.kind} {place} until {end}\n"


@pytest.mark.slow
@pytest.mark.usefixtures("shared_data")
@pytest.mark.parametrize("log", [*LOGS, *(f"streams/{name}" for name in STREAMS.split())])
def test_a_real_log_has_the_incidents_that_were_recorded(log):
    found = "".join(sorted(map(line, played(read_log(log), LOGS.get(log, {})).incidents())))
    path = RECORDED / f"{Path(log).name}.txt"
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(found)
    assert found == path.read_text()
