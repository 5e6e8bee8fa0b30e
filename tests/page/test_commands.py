import subprocess

import pytest

from monitor.alerts.explanation import Explanation
from monitor.alerts.incidents import Alert, Cause, Description, Incident, Kind
from monitor.counts.tally import WHOLE
from monitor.view.model import ModelView
from monitor.web.page.commands import accept_command, resolve_command
from tests.programs import require
from tests.support.rig import fed


def view(name):
    snapshot = fed([{"model": name, "prediction": 1}]).snapshot()
    return ModelView(snapshot, snapshot.models[name])


def written(command):
    return command and command.before + command.after


def incident(kind, detector):
    opening = Description(Explanation(0), "", "")
    cause = Cause(detector, Alert(kind, WHOLE, ""), opening)
    return Incident(kind, WHOLE, 0, opening, (cause,), (WHOLE,))


@pytest.mark.parametrize("name", ["plain", '7" tab', "it's $HOME", "it's\n\\n two", "é\u202eb"])
def test_a_shell_reads_names_back_unchanged(name: str) -> None:
    page = incident(Kind.F1_DROP, "f1_drop")
    line = written(resolve_command(view(name), page))
    script = f"f1mon() {{ printf '%s\\0' \"$@\"; }}; {line}"
    shell = [require("bash"), "-c", script]
    words = subprocess.run(shell, capture_output=True, check=True).stdout.decode().split("\0")
    assert words[:-1] == ["resolve", name, "--incident", page.key(name)]
    assert line.isprintable()


def test_a_model_is_never_taken_for_an_option() -> None:
    ticket = incident(Kind.DRIFT, "shares")
    assert (
        written(accept_command(view("-x"), ticket))
        == f"f1mon accept --incident {ticket.key('-x')} -- -x"
    )


@pytest.mark.parametrize(
    ("kind", "detector"), [(Kind.FAIRNESS, "fairness"), (Kind.F1_DROP, "floors")]
)
def test_a_gap_or_a_floor_can_be_resolved_but_not_accepted(kind, detector) -> None:
    gap = incident(kind, detector)
    assert (
        written(resolve_command(view("loans"), gap))
        == f"f1mon resolve loans --incident {gap.key('loans')}"
    )
    assert accept_command(view("loans"), gap) is None
