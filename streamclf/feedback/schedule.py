"""When the model is rebuilt. It depends on the stream alone, so recovery repeats it exactly."""

from msgspec import Struct

from streamclf.settings import NO_ENCODER, STATIC, ModelSettings

_FEWEST_CORRECTIONS = 25
_SHARE_CORRECTED = 1 / 200
_EXAMPLES_A_SECOND = 5000
_BYTES_A_SECOND = 4e6
"""Several times slower than the default learners are, so that a rebuild is seldom waited for."""
_SLOW_LEARNERS = ("kernel-perceptron", "mlp", "tree", "river")
_TRANSFORMER_SECONDS = 0.01, 0.04
"""What is allowed for encoding a text: from the shortest, up to those of 500 bytes or more."""
_COST_OF_A_START = 500
_FREE_EXAMPLES = 200_000


class Plan(Struct, frozen=True):
    """A rebuild that is under way, of the store as it was when `end` was the next number."""

    end: int
    first_example: int
    first_unlearned: int
    takeover: float
    """The stream's time at which the new model replaces the old."""
    erases: bool
    edited: bool = False


class Schedule(Struct):
    """What has changed since the last rebuild began, and the rebuilds so far."""

    due: bool = False
    corrections: int = 0
    edited: bool = False
    """It is due to an edit, and not to corrections alone."""
    erases: bool = False
    """A document that was learned has been forgotten."""
    plan: Plan | None = None
    described: dict[str, str] = {}
    """The descriptions that the base model has, which follow edits only as a rebuild begins."""
    generation: int = 0
    """How often the model has been replaced, by a rebuild or an adoption."""
    clean_generation: int = 0
    """Models of earlier generations may hold the words of a forgotten document."""
    examples: int = 0
    """How many the last rebuild learned."""
    relearned: int = 0
    """How many all the rebuilds learned."""

    def corrected(self) -> None:
        """Count a correction. Most learners cannot take the wrong label back, so it adds up."""
        self.corrections += 1
        self.due |= self.corrections >= max(_FEWEST_CORRECTIONS, _SHARE_CORRECTED * self.examples)

    def edit(self, erases: bool = False) -> None:
        self.due, self.edited, self.erases = True, True, self.erases or erases

    def abandon_plan(self) -> None:
        """Leave what it was to do to the next rebuild."""
        if plan := self.plan:
            self.plan, self.due = None, True
            self.edited, self.erases = self.edited or plan.edited, self.erases or plan.erases

    def begin(self, plan: Plan, examples: int) -> None:
        self.plan, self.corrections = plan, 0
        self.due = self.edited = self.erases = False
        self.examples, self.relearned = examples, self.relearned + examples + _COST_OF_A_START

    def replaced_model(self, erased: bool) -> None:
        self.plan, self.generation = None, self.generation + 1
        if erased:
            self.clean_generation = self.generation

    def afford(self, entries: int) -> bool:
        """Whether a replay may pause for a rebuild.

        In all it relearns about twice what it reads, however many edits its input holds.
        """
        return self.relearned <= _FREE_EXAMPLES + 2 * entries


def seconds_allowed(examples: int, size: int, classes: int, settings: ModelSettings) -> float:
    """How long a service gives a rebuild before the new model takes over."""
    work = examples / _EXAMPLES_A_SECOND * (1 + classes / 100) + size / _BYTES_A_SECOND
    slow = sum(spec.startswith(_SLOW_LEARNERS) for spec in settings.learners)
    seconds = 2 + work * (1 + 4 * slow)
    if settings.encoder not in (STATIC, NO_ENCODER):
        least, most = _TRANSFORMER_SECONDS
        seconds += min(most * examples, least * examples + (most - least) * size / 800)
    return seconds
