"""An OpenAI-compatible server on loopback, which can be slow, fail and talk nonsense."""

import json
import random
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread

NONSENSE = "As a language model, I would rather not say."


class StandIn(ThreadingHTTPServer):
    """Answers `answer(text)`. Its attributes may be changed while it runs.

    It takes `delay` seconds, and the shares `failing` and `nonsense` of its answers are a 500 and
    no class. `refuse(body, headers)` may give the status and headers of any other failure.
    """

    request_queue_size = 64

    def __init__(self, answer, *, delay=0.0, failing=0.0, nonsense=0.0, refuse=None, seed=0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.refuse = answer, refuse or (lambda body, headers: None)
        self.delay, self.failing, self.nonsense = delay, failing, nonsense
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.flags = ["--teacher-url", self.url]
        self.asked, self.times = [], []
        """The document and the time of every request."""
        self.under_way = self.most_under_way = 0
        self._random, self._lock = random.Random(seed), Lock()

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that is killed is no fault."""

    def respond(self, body, headers):
        text = body["messages"][-1]["content"]
        with self._lock:
            self.asked.append(text)
            self.times.append(time.monotonic())
            self.under_way += 1
            self.most_under_way = max(self.most_under_way, self.under_way)
            draw = self._random.random()
        time.sleep(self.delay)
        with self._lock:
            self.under_way -= 1
        if failure := self.refuse(body, headers) or (draw < self.failing and (500, {})):
            # Real servers quote the key, too.
            return *failure, {"error": {"message": f"No, {headers['Authorization']}."}}
        content = NONSENSE if draw < self.failing + self.nonsense else self.answer(text)
        choice = {"index": 0, "message": {"role": "assistant", "content": content}}
        return 200, {}, {"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 1}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.path == "/v1/chat/completions"
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, headers, reply = self.server.respond(body, self.headers)
        with suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass
