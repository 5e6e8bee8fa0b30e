"""Stands in for a pager in the demo: prints the notifications that Alertmanager posts."""

import argparse
import json
from http.server import BaseHTTPRequestHandler, HTTPServer


class Inbox(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        notification = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        for alert in notification["alerts"]:
            text = alert["annotations"]
            print(f"[{notification['receiver']}] {alert['status']}: {text.get('summary')}")
            if alert["status"] == "firing" or text.get("is_over"):
                for key in ("description", "url", "runbook"):
                    for line in text.get(key, "").splitlines():
                        print(f"    {line}")
        self.do_GET()

    def do_GET(self) -> None:
        self.send_response(204)
        self.end_headers()

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Health checks would drown the notifications."""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listen", default="127.0.0.1:9742", metavar="HOST:PORT")
    host, _, port = parser.parse_args().listen.rpartition(":")
    HTTPServer((host, int(port)), Inbox).serve_forever()
