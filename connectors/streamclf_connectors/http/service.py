"""Runs the pipeline with HTTP as its source and sink, for `serve` and the demo."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamclf.errors import StateError
from streamclf.messages import MessageSettings
from streamclf.pipeline import Pipeline
from streamclf.records import Document
from streamclf.service.request_log import RequestLog, entries_applied
from streamclf.service.runtime import ServiceRuntime
from streamclf.service.startup import warm_up, warm_up_requests
from streamclf.settings import PipelineSettings
from streamclf.state import State
from streamclf_connectors.http.access import advertised
from streamclf_connectors.http.api import Api
from streamclf_connectors.http.settings import ApiSettings
from streamclf_connectors.http.stream import RequestStream
from streamclf_connectors.monitor.status import ProcessStatus


class HttpService:
    """Serves a state in a locked directory."""

    def __init__(
        self,
        directory: Path,
        state: State,
        settings: ApiSettings,
        explain: bool,
        status: ProcessStatus,
        runtime: ServiceRuntime,
    ) -> None:
        if (applied := entries_applied(state.position)) is None:
            raise StateError(
                f"{directory} belongs to a deployment on Kafka, which could not recover if `serve` "
                "changed it. Give a new --state, and this one to --adopt-model."
            )
        self.api = Api("serve", settings, directory, explain, status, runtime)
        self._directory, self._state, self._status = directory, state, status
        self._applied, self._explain = applied, explain

    @contextmanager
    def listening(self) -> Iterator[Api]:
        """Open the port, once the kernels are ready."""
        warm_up(self._state.settings)
        warm_up_requests(self._state.settings)
        self._state.serving.process([Document("", "warm up")])  # It sizes the tables.
        with self.api, advertised(self._directory, self.api.url):
            yield self.api

    def run(self, rules: PipelineSettings, messages: MessageSettings) -> None:
        """Recover, and then take requests until told to stop."""
        state, api, status = self._state, self.api, self._status
        with RequestLog(self._directory, self._applied) as requests:
            stream = RequestStream(state, requests, api.inbox, api.shared, status)
            with api.following(state, messages, stream) as sink:
                pipeline = Pipeline(state, rules, explain=self._explain, watch=status.update)
                pipeline.run(stream, sink)
            stream.trim_log()
