"""The API's settings, in a module that is quick to import for `--help`."""

from typing import Annotated

from msgspec import Meta, Struct

TOKEN_PATTERN = r"^[!-~]{1,1000}\Z"

Port = Annotated[
    Annotated[int, Meta(ge=0, le=65_535)] | None,
    Meta(description="Serve the HTTP API here. 0 picks a free port.", extra={"metavar": "PORT"}),
]
Token = Annotated[
    Annotated[str, Meta(pattern=TOKEN_PATTERN)] | None,
    Meta(
        description="The token that every request must carry. Prefer STREAMCLF_API_TOKEN. By "
        "default one is made, and kept in a file.",
        extra={"metavar": "TEXT"},
    ),
]


class ApiSettings(Struct, frozen=True):
    api_port: Port = None
    api_host: Annotated[
        str,
        Meta(
            min_length=1,
            description="The address to serve the API on. 0.0.0.0 opens it to other machines.",
            extra={"metavar": "ADDRESS"},
        ),
    ] = "127.0.0.1"
    api_token: Token = None

    def __repr__(self) -> str:
        """Without the token."""
        return f"ApiSettings(api_port={self.api_port}, api_host={self.api_host!r}, ...)"


class ServeApiSettings(ApiSettings, frozen=True):
    """`serve` has no other source, so its API is always on."""

    api_port: Port = 8464
