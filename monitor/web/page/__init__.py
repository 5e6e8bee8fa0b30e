"""The built-in page."""

import html
import json
from collections.abc import Mapping

from monitor.view.report import report
from monitor.view.snapshot import Snapshot


def standalone_page(snapshot: Snapshot) -> str:
    return f"<!doctype html><pre>{html.escape(json.dumps(report(snapshot), indent=2))}</pre>"


def live_page(snapshot: Snapshot, query: Mapping[str, str]) -> str:
    return standalone_page(snapshot)


PAGE_HEADERS = {"Content-Security-Policy": "default-src 'none'"}
