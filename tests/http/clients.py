"""A service with an API, driven from outside as a user's program would."""

import json
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from typing import Any, NamedTuple

from deploy.kafka.broker import free_ports
from tests.kafka.process import Process

TOKEN = "token-of-the-tests"


class Reply(NamedTuple):
    status: int
    body: Any
    headers: Any


class Client:
    def __init__(self, port=None, token=TOKEN):
        self.port, self.token = port or free_ports(1)[0], token
        self.url = f"http://127.0.0.1:{self.port}"
        self.flags = ["--api-port", self.port, *(["--api-token", token] if token else [])]

    def request(self, method, path, body=None, headers=None):
        """Bytes are sent as they are, and anything else as JSON."""
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        given = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=240)) as connection:
            connection.request(method, path, content, {k: v for k, v in given.items() if v})
            response = connection.getresponse()
            answer = response.read()
        is_json = answer and response.headers["Content-Type"] == "application/json"
        return Reply(response.status, json.loads(answer) if is_json else answer, response.headers)

    def post(self, path, body, status=200, **details):
        reply = self.request("POST", path, body, **details)
        assert reply.status == status, reply.body
        return reply.body

    def version(self):
        return self.post("/predict", {"text": "any"})["model_version"]


class Served(Client, ExitStack):
    """`streamclf serve` on one state and one port, through any number of starts."""

    def __init__(self, folder, *arguments, token=TOKEN):
        Client.__init__(self, token=token)
        ExitStack.__init__(self)
        self.folder, self.state, self.arguments = folder, folder / "state", arguments
        self.starts = 0

    def launch(self, *arguments, prelude=None):
        self.starts += 1
        port, log = free_ports(1)[0], self.folder / f"serve-{self.starts}.log"
        own = ["--state", self.state, "--metrics-port", port, *self.flags, *self.arguments]
        self.process = Process(["serve", *own, *arguments], port, log, None, prelude, not prelude)
        self.callback(self.process.kill)
        return self.process

    def start(self, *arguments, **details):
        self.launch(*arguments, **details).ready()
        return self
