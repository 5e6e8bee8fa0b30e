"""The live page behind a path prefix, with a snapshot that a test can swap."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from monitor.view.snapshot import Snapshot
from monitor.web.page import PAGE_HEADERS, live_page, runbook_page

PREFIX = "/tools/f1mon/"


class Site(ThreadingHTTPServer):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.snapshot = snapshot
        self.url = f"http://127.0.0.1:{self.server_port}{PREFIX}"


class _Handler(BaseHTTPRequestHandler):
    server: Site

    def do_GET(self) -> None:
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query, keep_blank_values=True))
        if address.path not in (PREFIX, f"{PREFIX}runbook"):
            self.send_error(404)
            return
        is_page = address.path == PREFIX
        body = (live_page(self.server.snapshot, query) if is_page else runbook_page()).encode()
        self.send_response(200)
        for name, value in {"Content-Type": "text/html", **PAGE_HEADERS}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Quiet."""
