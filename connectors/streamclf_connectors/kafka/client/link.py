"""Sizes fetches and batches to the speed of the link, so that each takes a few seconds at most.

Kafka aborts a transaction that stays open too long, however steadily its records arrive.
"""

BATCH_RECORDS = 2000

_AIM, _TOO_SLOW = 2.0, 4.0
"""A transfer that takes between these two numbers of seconds changes no size."""
_FASTEST_GROWTH = 4


class Window:
    """An adaptive limit on how much to transfer at once."""

    def __init__(self, size: int, least: int, most: int) -> None:
        self.size, self._least, self._most = size, least, most

    def record(self, amount: int, seconds: float) -> None:
        """Adjust the size after a transfer, finished or failed, of this amount."""
        fits = int(amount * _AIM / max(seconds, 1e-6))
        if amount and seconds > _TOO_SLOW:
            self.size = max(min(fits, self.size), self._least)
        elif 2 * amount >= self.size and fits > self.size:
            self.size = min(fits, _FASTEST_GROWTH * self.size, self._most)


class Link:
    """The transfer sizes that suit the link to the brokers, kept across reconnections."""

    def __init__(self) -> None:
        self.fetch_bytes = Window(1 << 17, least=1 << 12, most=1 << 30)
        """The bytes to fetch from each partition."""
        self.batch_records = Window(BATCH_RECORDS, least=1, most=BATCH_RECORDS)
