"""The token goes only to the address that it was meant for."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from monitor.cli.client import ask
from monitor.settings import Settings


def test_a_redirect_is_followed_without_the_token():
    tokens = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            tokens[self.path] = self.headers["Authorization"]
            self.send_response(302 if self.path == "/first" else 200)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(b"{}")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        settings = Settings.model_validate({"api_token": "a-secret-of-some-length"})
        ask(f"http://127.0.0.1:{server.server_port}", "/first", None, settings)
        server.shutdown()
    assert tokens == {"/first": "Bearer a-secret-of-some-length", "/elsewhere": None}
