"""Command lines that are safe to paste into a shell, whatever the names in them."""

import shlex

from monitor.alerts.incidents import Incident, Kind
from monitor.counts.tally import WHOLE


def resolve_command(model: str, incident: Incident) -> str:
    return _command("resolve", model, ["--kind", str(incident.kind), *_segment(incident)])


def accept_command(model: str, incident: Incident) -> str | None:
    """A gap between groups has no baseline to move."""
    return None if incident.kind == Kind.FAIRNESS else _command("accept", model, _segment(incident))


def _segment(incident: Incident) -> list[str]:
    return [] if incident.slice == WHOLE else ["--segment", "=".join(incident.slice)]


def _command(verb: str, model: str, options: list[str]) -> str:
    words = [*options, "--", model] if model.startswith("-") else [model, *options]
    return " ".join(["f1mon", verb, *map(_quoted, words)])


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    # Only the $'...' of bash and zsh can spell a control character on one line.
    plain = (c if c.isprintable() and c not in "'\\" else _bytes(c) for c in word)
    return f"$'{''.join(plain)}'"


def _bytes(character: str) -> str:
    return "".join(f"\\x{byte:02x}" for byte in character.encode())
