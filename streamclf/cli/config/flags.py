"""Flags that several commands have among their own settings."""

from typing import Annotated

from msgspec import Meta

Explain = Annotated[
    bool, Meta(description="Add the deciding terms and the nearest examples to predictions.")
]
