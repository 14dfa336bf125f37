"""The teacher's settings, in a module that is quick to import for `--help`."""

import re
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from streamclf.errors import SettingsError
from streamclf.options import option

_PERIODS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
LONGEST_PERIOD = max(_PERIODS.values())


class Budget(NamedTuple):
    """The most requests in any period of so many seconds."""

    requests: int
    seconds: float


class TeacherSettings(Struct, frozen=True):
    teacher_url: Annotated[
        str | None,
        option(
            "The base of an OpenAI-compatible API, ending in /v1. Documents are sent there to "
            "be labelled.",
            "URL",
        ),
    ] = None
    teacher_model: Annotated[
        str, option("The LLM to ask, if the server has more than one.", "NAME")
    ] = ""
    teacher_key: Annotated[
        Annotated[str, Meta(pattern=r"^[!-~]{1,4000}\Z")] | None,
        option("The server's API key. Prefer STREAMCLF_TEACHER_KEY.", "TEXT"),
    ] = None
    teacher_budget: Annotated[
        str, option("The most requests in any second, minute, hour or day: s, m, h or d.", "N/UNIT")
    ] = "500/h"

    def __post_init__(self) -> None:
        url = self.teacher_url
        if url is not None and not re.fullmatch(r"https?://[^/@?#\s]+(/[^?#\s]*)?", url):
            raise SettingsError(
                "--teacher-url must start with https:// or http://, and hold no password or "
                "query. Give a key in STREAMCLF_TEACHER_KEY."
            )
        if not re.fullmatch(r"\d{1,9}/[smhd]", self.teacher_budget):
            raise SettingsError("--teacher-budget must be like 500/h, with s, m, h or d.")

    @property
    def budget(self) -> Budget:
        requests, unit = self.teacher_budget.split("/")
        return Budget(int(requests), _PERIODS[unit])

    def __repr__(self) -> str:
        """Without the key."""
        return f"TeacherSettings(teacher_url={self.teacher_url!r}, ...)"
