"""Command lines that are safe to paste into a shell, whatever the names in them."""

import shlex
from typing import NamedTuple

from monitor.alerts.detectors import DETECTORS
from monitor.alerts.incidents import Incident
from monitor.counts.tally import WHOLE, Slice
from monitor.names import printable
from monitor.view.model import ModelView

_ACCEPTING = {detector.name for detector in DETECTORS if not detector.why_not_accepted}


class Command(NamedTuple):
    """A live page puts `--url` between the two parts, and the browser corrects the address."""

    before: str
    url: str
    after: str


def resolve_command(view: ModelView, incident: Incident) -> Command:
    return _command("resolve", view, ["--incident", incident.key(view.name)])


def accept_command(view: ModelView, incident: Incident) -> Command | None:
    """A floor or a gap between groups has no baseline to move."""
    if not any(cause.detector in _ACCEPTING for cause in incident.causes):
        return None
    return _command("accept", view, ["--incident", incident.key(view.name)])


def examples_command(
    view: ModelView, incident: Incident | None = None, part: Slice = WHOLE
) -> Command:
    options = ["--incident", incident.key(view.name)] if incident else []
    if part != WHOLE:
        options += ["--segment", "=".join(part)]
    return _command("examples", view, options)


def _command(verb: str, view: ModelView, options: list[str]) -> Command:
    url, model = _quoted(view.snapshot.settings.page_url), _quoted(view.name)
    words = list(map(_quoted, options))
    if view.name.startswith("-"):
        return Command(" ".join(["f1mon", verb, *words]), url, f" -- {model}")
    return Command(" ".join(["f1mon", verb, model, *words]), url, "")


def _quoted(word: str) -> str:
    if printable(word) == word:
        return shlex.quote(word)
    # Only the $'...' of bash and zsh can spell a control character on one line.
    plain = (c if c.isprintable() and c not in "'\\" else _bytes(c) for c in word)
    return f"$'{''.join(plain)}'"


def _bytes(character: str) -> str:
    return "".join(f"\\x{byte:02x}" for byte in character.encode())
