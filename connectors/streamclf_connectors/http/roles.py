"""What the sender of a request may do, by the role of its token."""

import logging
from collections.abc import Sequence
from http import HTTPStatus
from typing import TypeVar, get_args

from msgspec import Struct
from msgspec.structs import replace
from starlette.exceptions import HTTPException
from starlette.requests import Request

from streamclf.records import Document, Edit, Label
from streamclf_connectors.http.settings import Role

Sent = TypeVar("Sent", bound=Document | Label | Edit)

_ROLES: tuple[Role, ...] = get_args(Role)

log = logging.getLogger(__name__)


class Caller(Struct, frozen=True):
    """The sender of a request. The service's own token has no name."""

    name: str | None
    role: Role

    def has(self, role: Role) -> bool:
        return _ROLES.index(self.role) >= _ROLES.index(role)

    def require(self, role: Role, deed: str) -> None:
        if not self.has(role):
            cause = f"{deed} needs a token with the role '{role}'. This token's is '{self.role}'."
            raise HTTPException(HTTPStatus.FORBIDDEN, cause)

    def signed(self, records: list[Sent]) -> list[Sent]:
        """The records under the caller's name. Raises if the role does not allow one of them.

        An admin may pass on the labels of others, so a name that an admin gives is kept.
        """
        return records if self.name is None else list(map(self._signed, records))

    def log_edits(self, records: Sequence[object]) -> None:
        """Log who sent each edit. Ids are left out, since they may be what is being erased."""
        sender = "The service's own token" if self.name is None else f"The token {self.name!r}"
        for edit in records:
            if isinstance(edit, Edit) and not edit.dry_run:
                about = {"ids": len(edit.ids), "class": edit.name, "labeller": edit.by}
                details = "".join(f", {key}: {value!r}" for key, value in about.items() if value)
                log.info("%s sent an edit (%s%s).", sender, edit.action, details)

    def _signed(self, record: Sent) -> Sent:
        is_admin = self.has("admin")
        if isinstance(record, Edit):
            if is_admin:
                return record
            if record.action != "undo" or not record.ids or record.by not in (None, self.name):
                self.require("admin", "An edit, other than taking back one's own label by id,")
            return replace(record, by=self.name, sent_by=self.name)
        if record.labels is None or (is_admin and record.labelled_by):
            return record
        self.require("review", "A label")
        return replace(record, labelled_by=self.name)


def caller_of(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller
