"""The stream's time, worked out from its records' times so that no single one can move it."""

from collections.abc import Container

from msgspec import Struct


class Clock(Struct):
    """Counts the seconds since a state first saw a time, and never goes back.

    A record that is further ahead than the `tolerance` may be a stray, or the first after a pause.
    Such a record is stamped with the present time. If a later record confirms the leap, the first
    record's id is returned, to be stamped again.
    """

    now: float = 0.0
    """What entries are stamped with. It follows any step within the tolerance."""
    confirmed: float = 0.0
    """What waiting is measured to: a time that two of three records in a row have reached."""
    skew: float | None = None
    """What turns the source's times into these. None until a new source has shown its time."""
    recent: list[tuple[str, float]] = []
    """The last two ids that came with a time, and those times."""

    def observe(self, id: str, time: float, tolerance: float, limit: float) -> list[str]:
        """Take in a record's time, confirming none past `limit`.

        A document and its label do not confirm each other.
        """
        others = [each for each in self.recent if each[0] != id]
        self.recent = [*others[-1:], (id, time)]
        times = sorted([time, *[own for _, own in others]])
        leapt = self._confirm(times[-2], limit, others) if others else []
        if self.skew is not None and self.now < time + self.skew <= self.now + tolerance:
            self.now = time + self.skew
        return leapt

    def trust(self, time: float, limit: float) -> list[str]:
        """Take in a time that the source vouches for."""
        if self.skew is not None and time + self.skew <= self.confirmed:
            return []
        others, self.recent = self.recent, []
        return self._confirm(time, limit, others)

    def forget(self, ids: Container[str]) -> None:
        """Keep the times of these ids, but not the ids."""
        self.recent = [("" if id in ids else id, time) for id, time in self.recent]

    def change_source(self) -> None:
        """Go on from the present time, whatever times the next source gives."""
        self.skew, self.recent = None, []

    def _confirm(self, time: float, limit: float, others: list[tuple[str, float]]) -> list[str]:
        if self.skew is None:
            self.skew = self.now - time
        self.confirmed = max(self.confirmed, min(time, limit) + self.skew)
        if time + self.skew <= self.now:
            return []
        leapt = [id for id, own in others if own + self.skew > self.now]
        self.now = time + self.skew
        return leapt
