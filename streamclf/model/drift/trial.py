"""The state of a drift trial: how high the error went, and whether the error has come down."""

from msgspec import Struct

MOSTLY_WRONG = 0.6
"""Labels on which the model's error is lower than this are not just complaints."""

_LENGTH = 2048
"""The examples that the newest challenger gets in which to prove itself."""
_RENEW_EVERY = 384
_MOST_RENEWALS = 12
"""An error that stays high after this many fresh starts belongs to the task, not to a drift."""


class Trial(Struct):
    """Times the end of a trial and its fresh starts."""

    calm: float
    """The error before the rise."""
    age: int
    """The examples since the rise began."""
    peak: float = 0.0
    recovered: bool = False
    """The error has come halfway down. Until then, a further rise is the same drift."""
    renewals: int = 0
    complaints: bool = False
    """The labels may be of mistakes alone, on which any rival looks better than the model."""
    dormant: list[str] | None = None
    """The classes that have stopped coming without changing. None until that can be told."""
    unchanged: list[str] | None = None
    """The classes that the change has clearly left alone. None until a challenger leads."""
    unproven: float | None = None
    """The error after a rise that the choice of labels could explain, until a challenger leads."""

    @property
    def over(self) -> bool:
        return self.age >= _LENGTH + self.renewals * _RENEW_EVERY

    def observe(self, error: float) -> None:
        self.complaints &= error >= MOSTLY_WRONG
        self.peak = max(self.peak, error)
        self.recovered |= error < (self.calm + self.peak) / 2

    def renew(self) -> bool:
        """Whether it is time for another fresh start.

        In a gradual change, a fresh start made early learns a mixture of the old and new targets.
        """
        due = self.age >= (self.renewals + 1) * _RENEW_EVERY
        if due and not self.recovered and self.renewals < _MOST_RENEWALS:
            self.renewals += 1
            return True
        return False
