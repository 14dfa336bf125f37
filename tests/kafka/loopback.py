"""HTTP servers on loopback: a mock of a registry, a gateway to one, and an OAuth endpoint."""

import base64
import json
import ssl
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.error import HTTPError
from urllib.parse import parse_qs, unquote
from urllib.request import ProxyHandler, Request, build_opener

USER, SECRET = "classifier", "battery-staple-9"
_BASIC = "Basic " + base64.b64encode(f"{USER}:{SECRET}".encode()).decode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.failure == "hang up":
            return
        self.server.requests.append(self)
        if self.headers["Authorization"] not in (_BASIC, f"Bearer {SECRET}"):
            said = {"error": "invalid_client", "error_description": self.headers["Authorization"]}
            status, answer = 401, json.dumps(said).encode()
        else:
            status, answer = self.server.failure or self.server.answer(self, body)
        self.send_response(status)
        for header in self.server.answer_headers.items():
            self.send_header(*header)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    """It wants a sign-in. Set `failure` to a status and a body, or to "hang up"."""

    failure = None

    def __init__(self, security=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.answer_headers = [], {}
        self.url = f"http{'s' * bool(security)}://127.0.0.1:{self.server_port}"
        if security:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=security.authority)
            context.load_cert_chain(
                *security.issue("web", "-addext", "subjectAltName=IP:127.0.0.1")
            )
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url_with_secret = self.url.replace("//", f"//{USER}:{SECRET}@")
        Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)


class Gateway(_Server):
    def __init__(self, registry, security=None):
        self._registry = registry
        super().__init__(security)

    def answer(self, request, body):
        headers = {"Content-Type": request.headers["Content-Type"]} if body else {}
        asked = Request(self._registry + request.path, body or None, headers)
        try:
            with build_opener(ProxyHandler({})).open(asked) as response:
                return response.status, response.read()
        except HTTPError as refusal:
            return refusal.code, refusal.read()


class MockRegistry(_Server):
    """`answers` maps a path, with its query or for any, to JSON, or to a status and a body."""

    def __init__(self):
        self.answers = {"/subjects": ["some-value"]}
        super().__init__()

    def answer(self, request, _body):
        path, absent = unquote(request.path), (404, b'{"error_code": 40403}')
        found = self.answers.get(path, self.answers.get(path.partition("?")[0], absent))
        return found if isinstance(found, tuple) else (200, json.dumps(found).encode())


class TokenEndpoint(_Server):
    """It issues unsigned tokens for a Kafka user, which last so many seconds."""

    def __init__(self, user, life, security=None):
        self.issued, self._user, self._life = [], user, life
        super().__init__(security)

    def answer(self, _request, body):
        if parse_qs(body.decode()) != {"grant_type": ["client_credentials"], "scope": ["kafka"]}:
            return 400, b'{"error": "invalid_scope"}'
        claims = {"sub": self._user, "iat": time.time() - 1, "exp": time.time() + self._life}
        parts = (json.dumps(each).encode() for each in ({"alg": "none"}, claims))
        token = "".join(base64.urlsafe_b64encode(each).decode().rstrip("=") + "." for each in parts)
        self.issued.append(token)
        return 200, json.dumps({"access_token": token, "expires_in": self._life}).encode()


def all_that_is_shown(deployment, service):
    """Stop the service, and return its pages, log, journal and state."""
    shown = [service.get(path)[1] for path in ("/metrics", "/view.json", "/")]
    shown += [service.stop(), str(deployment.read("journal"))]
    shown += [each.read_text("latin-1") for each in deployment.state.rglob("*") if each.is_file()]
    return "".join(shown)


SECRETS = (SECRET, _BASIC.split()[1])
