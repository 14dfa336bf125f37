"""Sends an edit to a running `serve`."""

from http.client import HTTPException
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, Request

import msgspec
from msgspec import Struct

from streamclf.errors import EditError, StreamclfError
from streamclf.messages import encode
from streamclf.records import Edit, EditResult

_PATIENCE = 600.0


class _Answer(Struct):
    result: EditResult | None = None
    error: str = ""


def send_edit(url: str, token: str, edit: Edit) -> EditResult:
    """Returns once the edit is durable. The rebuilt model takes over later."""
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    # With no handler for proxies or redirects, the token goes to this address alone.
    opener = OpenerDirector()
    opener.add_handler(HTTPHandler())
    opener.add_handler(HTTPSHandler())
    request = Request(f"{url.rstrip('/')}/labels", encode(edit, multi_label=False), headers)
    try:
        with opener.open(request, timeout=_PATIENCE) as response:
            status, answer = response.status, msgspec.json.decode(response.read(), type=_Answer)
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", error)
        unsent = edit.dry_run or isinstance(cause, ConnectionRefusedError)
        advice = "" if unsent else " It may have been applied: check with --dry-run."
        raise StreamclfError(f"The edit got no answer from {url} ({cause}).{advice}") from None
    if status == 401:
        raise StreamclfError(f"{url} refused the token. Set STREAMCLF_API_TOKEN to the service's.")
    if status != 200:
        raise StreamclfError(f"{url} did not take the edit. {answer.error}")
    if answer.result is None:
        raise StreamclfError(
            f"{url} is a `streamclf run`. It has put the edit on its labels topic, but cannot tell "
            "the result. Use --brokers for such a deployment."
        )
    if answer.result.refusal:
        raise EditError(answer.result.refusal)
    return answer.result
