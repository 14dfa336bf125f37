"""Decides whether this process may write the journal, must wait as a standby, or must stop."""

import logging
import socket
import time
import uuid
from pathlib import Path

from msgspec.structs import replace

from streamclf.errors import StateError, StreamclfError
from streamclf.ports import RebuildEvents
from streamclf.state import State
from streamclf_connectors.kafka.decoding import Decoding
from streamclf_connectors.kafka.journal.journal import (
    AdoptedModel,
    Journal,
    JournalEntry,
    Mode,
    Position,
    Slice,
    read_position,
)

log = logging.getLogger(__name__)

SILENCE = 10.0
"""Seconds without an entry after which a copy of the state may take over from its writer."""
_LONG_DEAD = 300.0
"""An entry this many seconds old is stale, however the clocks of two machines differ."""
_SLOW_LOOK = 2.0
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class Leadership:
    """This process's standing as the journal's only writer, kept across reconnections."""

    def __init__(self, directory: Path, take_over: bool) -> None:
        """The directory must be locked."""
        found = directory.stat()
        # A snapshot of a volume has the same device and inode on a like machine.
        machine = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else socket.gethostname()
        self.claimed: JournalEntry | None = None
        """The entry by which it last claimed the journal."""
        self._id = uuid.uuid4().hex
        self._home = f"{machine}:{found.st_dev}:{found.st_ino}"
        self._locked_at = time.time()
        self._watched: JournalEntry | None = None
        self._silence = self._looked_at = 0.0
        self._directory = directory
        self._take_over = take_over

    def admit(
        self, journal: Journal, lineage: str, position: Position | None
    ) -> JournalEntry | None:
        """Return the journal's last entry, or raise if we may not write the next."""
        last, claimed = journal.last(), self.claimed
        if last and claimed and last.number > claimed.number and last.writer != self._id:
            raise StreamclfError(
                f"Another `streamclf run` has taken over {journal.topic}, so this one stops. "
                "It has published nothing since."
            )
        if (mismatch := _mismatch(last, lineage, position)) and not self._take_over:
            raise StateError(
                f"The state in {self._directory} does not belong to {journal.topic}: {mismatch}. "
                "Give the deployment's own --state, or another --name. To replace the "
                "deployment's model and waiting documents with this state, add --take-over."
            )
        return last

    def check_adoption(self, last: JournalEntry | None, state: State) -> None:
        """Refuse a backup from before the latest adoption, unless it is told which model to use."""
        adopted = last.adopted if last and last.lineage == state.lineage else None
        if adopted is None or state.next_adoption != state.adoption:
            return
        position = read_position(state.position)
        is_older = position is None or position.number <= adopted.since
        if is_older and (state.adoption is None or state.adoption.digest != adopted.digest):
            raise StateError(
                f"The state in {self._directory} is from before {adopted.path} was adopted, and "
                "would bring back the model that this replaced. Use a newer copy of the state, or "
                "give --adopt-model with the model that is to serve."
            )

    def watch_anew(self) -> None:
        """Restart the count of silence, since an outage of Kafka says nothing of a writer."""
        self._silence = 0.0

    def must_stand_by(self, last: JournalEntry | None) -> bool:
        """Whether a process may be at work on a copy of the state. Call it repeatedly."""
        if last is None or last.writer == self._id or self._take_over:
            return False
        if last.home == self._home and last.time < self._locked_at:
            return False  # It held the lock that we now have, so it has ended.
        if self._watched is None and time.time() - last.time > _LONG_DEAD:
            return False
        now = time.monotonic()
        # If Kafka kept us waiting for this entry, it has kept the writer waiting too.
        waited = min(now - self._looked_at, _SLOW_LOOK)
        self._silence = self._silence + waited if last == self._watched else 0.0
        self._watched, self._looked_at = last, now
        return self._silence < SILENCE

    def first_entry(
        self,
        journal: Journal,
        last: JournalEntry | None,
        lineage: str,
        position: Position | None,
        slices: list[Slice],
        decoding: Decoding,
        mode: Mode,
    ) -> JournalEntry:
        number = max(last.number + 1 if last else 0, position.number if position else 0)
        if mismatch := _mismatch(last, lineage, position):
            log.warning("Taking over %s, though %s.", journal.topic, mismatch)
        opened = last.opened if last and not mismatch else Position(number, journal.extent().stop)
        clock, limit = (last.clock, last.complete_until) if last else (0.0, None)
        identity = lineage, opened, self._id, self._home
        adopted = last.adopted if last and not mismatch else None
        entry = JournalEntry(number, *identity, time.time(), clock, slices, decoding, mode, limit)
        return replace(entry, adopted=adopted, rebuild=RebuildEvents())


def adoption_after(first: JournalEntry, state: State) -> AdoptedModel | None:
    """What the live entries say. The first does not, as the state has yet to save a new model."""
    if (adoption := state.next_adoption) is None:
        return None
    if adoption == state.adoption and first.adopted and first.adopted.digest == adoption.digest:
        return first.adopted
    return AdoptedModel(adoption.path, adoption.digest, first.number + 1)


def _mismatch(last: JournalEntry | None, lineage: str, position: Position | None) -> str:
    if last is None:
        return "this state has served before and the journal is empty" if position else ""
    if last.lineage != lineage:
        return "another state has served there"
    if position and position.number > last.number + 1:
        return "the journal has lost entries that this state has applied"
    return ""
