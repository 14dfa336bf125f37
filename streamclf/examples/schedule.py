"""Whether the model needs a rebuild, and what the rebuilds so far have left behind."""

from collections.abc import Iterable

from msgspec import Struct

from streamclf.examples.fingerprints import after_change, after_lesson, id_hash
from streamclf.settings import ModelSettings

_FEWEST_CORRECTIONS = 25
_SHARE_CORRECTED = 1 / 200
_COST_OF_A_START = 500
_FREE_EXAMPLES = 200_000
_MOST_TAKEN_BACK = 10_000


class Plan(Struct, frozen=True):
    """A rebuild that is under way, of the store as it was when `end` was the next number."""

    end: int
    first_example: int
    first_unlearned: int
    began: float
    """When the rebuild began, on the stream's clock."""
    erases: bool
    edited: bool = False
    newest_model: int = 0
    """The rebuild may start from a saved model with this number or a lower one."""


class Switch(Struct, frozen=True):
    """A request for a model with these settings, made from the kept examples alone."""

    settings: ModelSettings
    without_base: bool
    """Whether a base model may be dropped for it."""


class Schedule(Struct):
    """The changes since the last rebuild, and the rebuilds so far. Only these methods change it."""

    due: bool = False
    corrections: int = 0
    edited: bool = False
    """The rebuild is due to an edit, and not to corrections alone."""
    erases: bool = False
    """A document that was learned has been forgotten."""
    plan: Plan | None = None
    described: dict[str, str] = {}
    """The descriptions that the base model has, which follow edits only as a rebuild begins."""
    generation: int = 0
    """How often the model has been replaced, by a rebuild or an adoption."""
    clean_generation: int = 0
    """Models of earlier generations may hold the words of a forgotten document."""
    clean_before: int = 0
    """The serving model holds no document that was forgotten before this entry's number."""
    taken_back: set[int] | None = set()
    """The hashed erasure keys of former examples that earlier models may hold. None means any."""
    fingerprint: int = 0
    base_fingerprint: int = 0
    """The fingerprints of what the serving model and the base model have learned."""
    base_changes: int = 0
    """How often the base model has changed other than by learning."""
    examples: int = 0
    """How many examples the last rebuild had."""
    relearned: int = 0
    """How many examples all the rebuilds had."""
    switch: Switch | None = None
    """A service's switch, while its encoder is being loaded."""
    switch_failure: str | None = None
    next_settings: ModelSettings | None = None
    """The settings of the next model, from the dropping of the base model until the takeover."""
    was_switched: bool = False
    """A running service has changed its settings, so its own flags may be out of date."""

    @property
    def is_erasing(self) -> bool:
        """Whether the serving model may still hold a forgotten document."""
        return self.erases or bool(self.plan and self.plan.erases)

    def learned(self, lesson: int) -> None:
        """Add a lesson of the serving model to its fingerprint."""
        self.fingerprint = after_lesson(self.fingerprint, lesson)

    def described_classes(self, described: dict[str, str]) -> None:
        """Record that the serving model has taken new descriptions."""
        self.fingerprint = after_change(self.fingerprint, described)
        self.generation += 1

    def describe_base(self, described: dict[str, str]) -> None:
        self.described = dict(described)

    def base_learned(self, fingerprint: int) -> None:
        self.base_fingerprint = fingerprint

    def base_changed(self) -> None:
        """Record a change other than by learning: no saved model fits the base model now."""
        self.base_changes += 1
        self.base_fingerprint = after_change(0, self.base_changes)

    def require(self, due: bool = True, erases: bool = False) -> None:
        """Ask for a rebuild that no edit is waiting for."""
        self.due, self.erases = self.due or due, self.erases or erases

    def ask_for(self, switch: Switch | None) -> None:
        """Ask for a switch in place of any other or, with None, for a plain rebuild."""
        self.switch, self.switch_failure = switch, None
        self.due |= switch is None

    def give_up_switch(self, failure: str) -> None:
        self.switch, self.switch_failure = None, failure

    def switch_to(self, settings: ModelSettings, live: bool) -> None:
        self.switch, self.next_settings = None, settings
        self.was_switched |= live

    def corrected(self) -> None:
        """Count a correction. Most learners cannot take the wrong label back, so it adds up."""
        self.corrections += 1
        self.due |= self.corrections >= max(_FEWEST_CORRECTIONS, _SHARE_CORRECTED * self.examples)

    def edit(self, erases: bool = False) -> None:
        self.due, self.edited, self.erases = True, True, self.erases or erases

    def take_back(self, keys: Iterable[str]) -> None:
        """Note a document that has lost its last label, in case it is forgotten later."""
        if self.taken_back is not None:
            self.taken_back.update(map(id_hash, keys))
            if len(self.taken_back) > _MOST_TAKEN_BACK:
                self.taken_back = None

    def abandon_plan(self) -> None:
        """Leave the plan's work to the next rebuild."""
        if plan := self.plan:
            self.plan, self.due = None, True
            self.edited, self.erases = self.edited or plan.edited, self.erases or plan.erases

    def restart(self, keeps_earlier_model: bool) -> None:
        """Drop all pending work, for an adoption. An earlier model may hold any document."""
        self.due = self.erases = self.edited = False
        self.plan, self.corrections, self.switch = None, 0, None
        if keeps_earlier_model:
            self.taken_back = None

    def begin(self, plan: Plan, examples: int) -> None:
        self.plan, self.corrections = plan, 0
        self.due = self.edited = self.erases = False
        self.examples, self.relearned = examples, self.relearned + examples + _COST_OF_A_START
        if plan.erases:
            self.taken_back = set()  # All earlier models are about to be deleted.

    def replaced_model(self, fingerprint: int, erased: bool, end: int) -> None:
        """Record a new serving model, which reflects the edits before the entry number `end`."""
        self.plan, self.generation = None, self.generation + 1
        self.fingerprint, self.clean_before = fingerprint, end
        self.next_settings = None
        if erased:
            self.clean_generation = self.generation

    def within_rebuild_budget(self, entries: int) -> bool:
        """Whether a replay may pause for a rebuild.

        In all a replay relearns about twice what it reads, however many edits its input holds.
        """
        return self.relearned <= _FREE_EXAMPLES + 2 * entries
