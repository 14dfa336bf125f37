"""The table of requests, from which both the routes and the OpenAPI description are made."""

from typing import Literal

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from streamclf.records import Prediction
from streamclf.reviewing.documents import Decision
from streamclf.reviewing.verdicts import Outcome
from streamclf_connectors.http import groups, lookup, review
from streamclf_connectors.http.answering import Answerer
from streamclf_connectors.http.guard import Guard, error_response, json_response, page_response
from streamclf_connectors.http.messages import Acknowledgement, MessageRoutes
from streamclf_connectors.http.openapi import (
    DocumentMessage,
    Endpoint,
    LabelMessage,
    Operation,
    description,
    one_or_many,
)
from streamclf_connectors.http.roles import Caller, caller_of
from streamclf_connectors.http.shared_model import SharedModel
from streamclf_connectors.http.tokens import Tokens
from streamclf_connectors.inbox import Inbox
from streamclf_connectors.monitor.status import ProcessStatus
from streamclf_connectors.scout import Scout

Command = Literal["score", "run", "serve"]


def application(
    command: Command,
    shared: SharedModel,
    inbox: Inbox,
    token: str,
    named: Tokens,
    explain: bool,
    status: ProcessStatus,
    scout: Scout,
) -> ASGIApp:
    """The API of that command. What is to be kept goes to the inbox."""
    messages = MessageRoutes(shared, inbox, Answerer(shared, explain))
    answered = one_or_many(DocumentMessage), one_or_many(Prediction)
    summary = "Answer, and keep nothing."
    operations = [Operation("/predict", messages.predict, summary, *answered, "predict")]
    if command == "serve":
        summary = "Answer, and keep the documents for their labels."
        operations.append(
            Operation("/documents", messages.documents, summary, *answered, "predict")
        )
    if has_page := command != "score":
        summary = "Take labels and edits. It succeeds once they are durable."
        shapes = one_or_many(LabelMessage), one_or_many(Acknowledgement)
        operations.append(Operation("/labels", messages.labels, summary, *shapes))
        reviewing = review.ReviewRoutes(shared, inbox, status)
        grouping = groups.GroupRoutes(shared, inbox, reviewing.queue, scout)
        operations += _review_operations(reviewing, lookup.LookupRoutes(shared), grouping)
    described = description(command, operations)

    async def openapi(_: Request) -> Response:
        return json_response(described)

    routes = [Route(each.route, _for_its_role(each), methods=[each.method]) for each in operations]
    routes.append(Route("/openapi.json", openapi))
    if has_page:
        routes.append(Route("/", RedirectResponse("review"), methods=["GET"]))

    async def on_error(_: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        if error.status_code in (404, 405) and not isinstance(error, lookup.NotKeptError):
            offered = ", ".join(f"{each.method} {each.path}" for each in operations)
            error.detail = f"`streamclf {command}` takes {offered}. See GET /openapi.json."
        return error_response(error)

    app = Starlette(routes=routes, exception_handlers={HTTPException: on_error})
    app.router.redirect_slashes = False
    return Guard(app, token, named, has_page, status)


def _for_its_role(operation: Operation) -> Endpoint:
    async def checked(request: Request) -> Response:
        caller_of(request).require(operation.role, f"{operation.method} {operation.path}")
        return await operation.endpoint(request)

    return checked


def _review_operations(
    routes: review.ReviewRoutes, kept: lookup.LookupRoutes, grouping: groups.GroupRoutes
) -> list[Operation]:
    async def page(_: Request) -> Response:
        return page_response()

    async def who(request: Request) -> Response:
        return json_response(caller_of(request))

    requests: list[tuple[str, Endpoint, str, type, type]] = [
        ("who", who, "The name and role of the token.", review.Session, Caller),
        ("next", routes.next, "Lease the next document.", review.Next, review.Offer),
        ("open", routes.open, "Show and lease a given document.", review.Hold, review.Offer),
        ("hold", routes.hold, "Renew or end a lease.", review.Hold, review.Held),
        ("label", routes.label, "Label a document.", review.Verdict, Outcome),
        ("outcome", routes.outcome, "Follow a label that was sent.", review.Verdict, Outcome),
        ("undo", routes.undo, "Take a label back.", review.Undo, review.Undone),
        ("groups", grouping.groups, "List the groups.", review.Session, groups.Groups),
        ("group", grouping.group, "Show a group's documents.", groups.Ids, groups.Shown),
        ("name", grouping.name, "Label a group's documents.", groups.Naming, groups.Named),
        ("find", kept.find, "Search the kept documents.", lookup.Find, lookup.Found),
        ("overview", kept.overview, "Count the kept documents.", lookup.Count, lookup.Counted),
    ]
    summary = "A kept document's class, and who decided it."
    return [
        Operation("/documents/{id}", kept.document, summary, gives=Decision),
        Operation("/review", page, "The review page."),
        *(Operation(f"/review/{each[0]}", *each[1:]) for each in requests),
    ]
