"""Declares the help and the limits of a setting, from which its flag is made."""

from typing import Any

from msgspec import Meta


def option(help: str, metavar: str = "", *, flag: str = "", **limits: Any) -> Meta:
    """`flag` replaces the field's own name. The limits are msgspec's, such as `gt`."""
    extra = {key: value for key, value in {"metavar": metavar, "flag": flag}.items() if value}
    return Meta(description=help, extra=extra or None, **limits)
