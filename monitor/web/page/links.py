"""Where the page's links lead. All are relative, so the page works behind any path prefix."""

from collections.abc import Mapping, Sequence
from urllib.parse import urlencode

from monitor.alerts.incidents import Kind
from monitor.counts.tally import WHOLE, Slice
from monitor.names import VERSION, split_slice
from monitor.web.page.scope import OVERALL


def asked_slices(query: Mapping[str, str], known: Sequence[Slice]) -> list[Slice]:
    """Those that an address names. A menu has one field, and so sends `segment=NAME=VALUE`."""
    asked = []
    if (pair := (query.get("segment", ""), query.get("value", ""))) != WHOLE:
        asked.append(pair if pair in known else split_slice("=".join(filter(None, pair)), known))
    if version := query.get("version"):
        asked.append((VERSION, version))
    return asked or [WHOLE]


class LiveLinks:
    """A running monitor draws any pane when it is asked, so each link is a query."""

    def __init__(self, window: str, query: Mapping[str, str]) -> None:
        self._window, self._query = window, query
        self._rows = {"rows": "more"} if query.get("rows") == "more" else {}

    def fleet(self, window: str | None = None) -> str:
        return _href({"window": window or self._window, **self._rows})

    def model(self, name: str, part: Slice = WHOLE, window: str | None = None) -> str:
        return _href({**_naming(name, part), "window": window or self._window, **self._rows})

    def history(self, name: str, part: Slice, dates: Mapping[str, str] | None = None) -> str:
        return _href({**_naming(name, part), **(dates or {}), "by": ""})

    def history_csv(self, name: str, part: Slice, dates: Mapping[str, str]) -> str:
        return "api/v1/history" + _href({**_naming(name, part), **dates, "format": "csv"})

    def runbook(self, kind: Kind) -> str:
        """Each entry is named after its alert, as `F1monNewClass` is."""
        return "runbook#f1mon" + kind.replace("_", "")

    def more_rows(self) -> str | None:
        return None if self._rows else _href({**self._query, "rows": "more"})


class FileLinks:
    """A file holds a pane for some models and windows, and none for a segment."""

    def __init__(self, models: Sequence[str], windows: Sequence[str]) -> None:
        self._models, self._windows = {name: i for i, name in enumerate(models)}, windows

    def fleet(self, window: str | None = None) -> str:
        return "#fleet"

    def model(self, name: str, part: Slice = WHOLE, window: str | None = None) -> str | None:
        if name not in self._models or part != WHOLE:
            return None
        return f"#model-{self._models[name]}-{self._windows.index(window or OVERALL)}"

    def history(self, name: str, part: Slice, dates: Mapping[str, str] | None = None) -> None:
        return None

    def runbook(self, kind: Kind) -> None:
        return None

    def more_rows(self) -> None:
        return None


def _naming(model: str, part: Slice) -> dict[str, str]:
    return {"model": model} | ({} if part == WHOLE else {"segment": part[0], "value": part[1]})


def _href(query: Mapping[str, str]) -> str:
    return "?" + urlencode(query, errors="backslashreplace")
