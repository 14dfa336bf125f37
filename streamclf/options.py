"""Declares the help and the limits of a setting, from which its flag is made."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Meta


def option(
    help: str,
    metavar: str = "",
    *,
    flag: str = "",
    read: Callable[[Path], object] | None = None,
    **limits: Any,
) -> Meta:
    """`flag` replaces the field's own name. The limits are msgspec's, such as `gt`.

    With `read`, the flag names a file, and the setting is what `read` makes of that file.
    """
    given = {"metavar": metavar, "flag": flag, "read": read}
    extra = {key: value for key, value in given.items() if value}
    return Meta(description=help, extra=extra or None, **limits)
