"""Cuts a connection's bytes into responses, in place of kafka-python 3.0.

The client copies each response five times before it decodes it, and a fetch has megabytes.
"""

import io
from typing import Any

_LENGTH_BYTES = 4


class FrameReader:
    """Collects each response as it arrives, and has the client's parser decode it."""

    def __init__(self, parser: Any) -> None:
        self._parser = parser
        self._parts: list[memoryview] = []
        self._missing, self._has_length = _LENGTH_BYTES, False

    def receive(self, data: bytes) -> list[Any]:
        """The responses that these bytes complete."""
        responses, rest = [], memoryview(data)
        while len(rest) >= self._missing:
            whole = b"".join([*self._parts, rest[: self._missing]])
            self._parts, rest = [], rest[self._missing :]
            if self._has_length:
                self._missing, self._has_length = _LENGTH_BYTES, False
                responses.append(self._parser._process_response(_Frame(whole)))
            else:
                self._parser._validate_frame_size(length := int.from_bytes(whole, signed=True))
                self._missing, self._has_length = length, True
        if rest:
            self._parts.append(rest)
            self._missing -= len(rest)
        return responses


class _Frame(io.BytesIO):
    def read(self, size: int | None = None, /) -> Any:
        """The client asks for all that follows the header, which needs no copy."""
        return memoryview(self.getvalue())[self.tell() :] if size is None else super().read(size)
