"""Starts the HTTP API for each command that has one."""

import copy
import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from streamclf.messages import MessageSettings
from streamclf.model.model import Model
from streamclf.ports import Batch, Sink
from streamclf.service.runtime import ServiceRuntime
from streamclf.service.startup import warm_up_requests
from streamclf.state import State
from streamclf.task.scorer import Scorer
from streamclf.teaching.settings import TeacherSettings
from streamclf_connectors.http.access import TOKEN_FILE, kept_token
from streamclf_connectors.http.bodies import BodyReader
from streamclf_connectors.http.limits import API_PORT
from streamclf_connectors.http.settings import ApiSettings
from streamclf_connectors.http.shared_model import SharedModel
from streamclf_connectors.inbox import Inbox
from streamclf_connectors.kafka.settings import ConnectionSettings, LabelFieldSettings
from streamclf_connectors.monitor.links import Address, link
from streamclf_connectors.monitor.status import ProcessStatus
from streamclf_connectors.scout import Scout

if TYPE_CHECKING:
    from streamclf_connectors.http.app import Command

log = logging.getLogger(__name__)


class Api(ExitStack):
    """The API of a command, open while this is entered. With no port, it serves nothing."""

    def __init__(
        self,
        command: "Command",
        settings: ApiSettings,
        directory: Path,
        explain: bool,
        status: ProcessStatus,
        runtime: ServiceRuntime,
    ) -> None:
        """Unless the settings give a token, it is kept in the directory."""
        super().__init__()
        self.shared, self.inbox, self.url, self.token = SharedModel(runtime), Inbox(), "", ""
        self._command, self._settings = command, settings
        self._scout = Scout(self.shared, status)
        self._is_used = settings.api_port is not None
        """Whether requests or a teacher need the inbox."""
        self._directory, self._explain, self._status = directory, explain, status

    def __enter__(self) -> "Api":
        settings, status = self._settings, self._status
        address = None if settings.api_port is None else self._serve(settings.api_port)
        live, review = status.address, None if self._command == "score" else address
        status.link_to_live_page = link(settings.live_page_url, review, live, "/")
        status.link_to_review_page = link(settings.review_page_url, live, review, "/review")
        if self._command != "score" and (live or review):
            self.enter_context(self._scout.watching())
        return self

    def _serve(self, port: int) -> Address:
        from streamclf_connectors.http.app import application
        from streamclf_connectors.http.server import serve
        from streamclf_connectors.http.tokens import Tokens

        self.token = self._settings.api_token or kept_token(self._directory)
        tokens, seen = (self.token, Tokens(self._directory)), (self._status, self._scout)
        app = application(self._command, self.shared, self.inbox, *tokens, self._explain, *seen)
        address = self.enter_context(serve(app, self._settings.api_host, port, API_PORT))
        self.url = address.url
        self.callback(self.inbox.close)
        page = "" if self._command == "score" else f" and the review page at {self.url}/review"
        log.info("The API is at %s/%s", self.url, page)
        if not self._settings.api_token:
            log.info("Its token is in %s", self._directory / TOKEN_FILE)
        if self._command == "score":
            log.info("For named tokens, give `streamclf tokens` --state %s", self._directory)
        return address

    def consult(self, teacher: TeacherSettings) -> None:
        """Start the teacher, if the settings name one. It needs no port."""
        if teacher.teacher_url:
            from streamclf_connectors.teacher import ServiceClassroom, teaching

            self._is_used, classroom = True, ServiceClassroom(self.shared, self.inbox)
            self.enter_context(teaching(teacher, self._directory, classroom, self._status))

    def write_labels_to(self, connection: ConnectionSettings, topic: str) -> None:
        if self._is_used:
            from streamclf_connectors.kafka.label_writer import writing_labels

            self.enter_context(writing_labels(self.inbox, connection, topic))

    def between(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """A source's batches. Requests are answered while it waits for each."""
        return self.shared.between(batches)

    def following(
        self,
        state: State,
        messages: MessageSettings,
        sink: Sink,
        labels: LabelFieldSettings | None = None,
    ) -> AbstractContextManager[Sink]:
        """Answer from this state while a pipeline runs on it, with the sink that this gives."""
        if self._is_used:
            warm_up_requests(state.settings)
        return self.shared.following(state.task, _reader(messages, state.serving, labels), sink)

    def answer_from_copy(self, scorer: Scorer, messages: MessageSettings) -> None:
        if self.url:
            self.shared.offer(copy.deepcopy(scorer), _reader(messages, scorer.model))


def _reader(
    messages: MessageSettings, model: Model, labels: LabelFieldSettings | None = None
) -> BodyReader:
    """As in `predict`, the text is by default in the fields that the model was taught on."""
    texts = messages.text_fields or tuple(dict.fromkeys([*model.text_fields, "text"]))
    messages = replace(messages, text_fields=texts)
    return BodyReader(
        messages, labels.over(messages) if labels else messages, model.settings.multi_label
    )
