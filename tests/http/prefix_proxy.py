"""A reverse proxy that serves a local port under a path prefix, and rewrites nothing in answers."""

from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class _Forwarder(BaseHTTPRequestHandler):
    def do_GET(self):
        prefix, port = self.server.prefix, self.server.target
        if not self.path.startswith(f"{prefix}/"):
            return self.send_error(404)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            with closing(HTTPConnection("127.0.0.1", port)) as connection:
                path = self.path.removeprefix(prefix)
                connection.request(self.command, path, body, dict(self.headers))
                response = connection.getresponse()
                answer = response.read()
        except (OSError, HTTPException):
            return self.send_error(502)
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            self.send_header(name, value)
        self.end_headers()
        return self.wfile.write(answer)

    def do_POST(self):
        self.do_GET()

    def handle(self):
        with suppress(ConnectionError):  # The browser has left.
            super().handle()

    def log_message(self, *_):
        pass


@contextmanager
def prefix_proxy(port, prefix="/teams/support"):
    """Gives the URL that stands for the port's root, without a last slash."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Forwarder) as server:
        server.prefix, server.target = prefix, port
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{prefix}"
        finally:
            server.shutdown()
