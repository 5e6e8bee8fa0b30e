"""The built-in page."""

import html
import json

from monitor.view.report import report
from monitor.view.snapshot import Snapshot


def standalone_page(snapshot: Snapshot) -> str:
    return f"<!doctype html><pre>{html.escape(json.dumps(report(snapshot), indent=2))}</pre>"
