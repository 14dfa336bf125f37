"""Edits the examples that a state directory keeps, and rebuilds its model from them."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from streamclf.errors import EditError, SettingsError
from streamclf.examples.edits import apply_edit
from streamclf.examples.remasking import remask
from streamclf.examples.schedule import Switch
from streamclf.examples.switching import changed_settings, check_switch
from streamclf.messages import encode, standard_time
from streamclf.messages.classes import class_name
from streamclf.messages.masking import Masker
from streamclf.messages.values import as_text
from streamclf.records import Document, Edit, EditResult
from streamclf.service.recovery import editable_state
from streamclf.state import State, load_scorer
from streamclf.state.examples import kept_examples
from streamclf.task.loading import loaded_settings

Name = str | int
Moment = datetime | float | str
Progress = Callable[[Callable[[], tuple[int, int]]], AbstractContextManager[object]]
"""Shows a rebuild's progress, given a function for the examples learned and their total."""


class IncompleteErasureError(EditError):
    """A `forget` erased what it could. The message says what remains, and how to remove it."""

    def __init__(self, result: EditResult) -> None:
        super().__init__(result.remains)
        self.result = result


class KeptExamples:
    """The labelled examples that a state directory keeps.

    An edit rebuilds the model and saves it, whole or not at all, so no service may hold the state.
    One that is refused raises `EditError`. With `dry_run`, it only counts what it would touch, and
    with `yes` it may remove most of the examples.
    """

    def __init__(
        self, state: str | PathLike[str], progress: Progress = lambda _: nullcontext()
    ) -> None:
        self._directory, self._progress = Path(state), progress

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Each example as a message, in the order in which a rebuild learns them."""
        return map(msgspec.json.decode, self.lines())

    def lines(self) -> Iterator[bytes]:
        """Each example as a line of JSON that `replay` reads."""
        multi_label = load_scorer(self._directory).model.settings.multi_label
        for entry in kept_examples(self._directory):
            last, text = entry.history[-1], entry.text or ""
            example = Document(entry.id, text, last.labels, entry.fields, last.time, last.by)
            example.metadata, example.owner = entry.metadata, entry.owner
            yield encode(example, multi_label) + b"\n"

    def undo(
        self,
        *ids: Name,
        by: str | None = None,
        label: Name | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        dry_run: bool = False,
        yes: bool = False,
    ) -> EditResult:
        """Take back the last label of each id, or else every label that fits all that is given."""
        name = None if label is None else _class(label)
        start, end = (None if each is None else _seconds(each) for each in (since, until))
        return self.apply(Edit("undo", _ids(ids), by, name, None, start, end, dry_run, yes))

    def forget(
        self, *ids: Name, owner: Name | None = None, dry_run: bool = False, yes: bool = False
    ) -> EditResult:
        """Erase documents, by id or all of one owner, and what was learned from them.

        If any may remain, it erases all else and then raises `IncompleteErasureError`.
        """
        whose = None if owner is None else _ids((owner,))[0]
        return self.apply(Edit("forget", _ids(ids), dry_run=dry_run, yes=yes, owner=whose))

    def rename_class(self, old: Name, new: Name, *, dry_run: bool = False) -> EditResult:
        """Rename a class, or merge it into one that exists. Labels under the old name land."""
        return self.apply(Edit("rename", name=_class(old), new_name=_class(new), dry_run=dry_run))

    def retire_class(self, name: Name, *, dry_run: bool = False, yes: bool = False) -> EditResult:
        """Drop a class, with its labels."""
        return self.apply(Edit("retire", name=_class(name), dry_run=dry_run, yes=yes))

    def split_class(
        self, old: Name, *new: Name, dry_run: bool = False, yes: bool = False
    ) -> EditResult:
        """Replace a class by two or more, and queue its examples to be labelled again."""
        parts = tuple(dict.fromkeys(map(_class, new)))
        return self.apply(Edit("split", name=_class(old), parts=parts, dry_run=dry_run, yes=yes))

    def apply(self, edit: Edit) -> EditResult:
        with editable_state(self._directory) as state:
            result = apply_edit(edit, state.task.ledger, state.task.class_limit(), state.task.base)
            if result.refusal:
                raise EditError(result.refusal)
            if not edit.dry_run:
                schedule = state.task.ledger.schedule
                if schedule.due or schedule.plan:
                    with self._progress(state.task.rebuilder.progress):
                        state.task.rebuilder.run()
                state.checkpoint()
                if edit.action == "forget":
                    _check_erased(state, result)
        return result

    def rebuild(
        self, *, shuffle: int | None = None, without_base: bool = False, **settings: Any
    ) -> int:
        """Learn the kept examples afresh, and return how many examples the new model has learned.

        `shuffle` is a seed for a new order. `settings` are the model's, where they are to change.
        `without_base` drops all that is not in the kept examples, which new settings require.
        """
        with editable_state(self._directory) as state:
            base = state.task.base
            wanted = changed_settings(base.settings, settings)
            if without_base or wanted != base.settings:
                switch = Switch(wanted, without_base)
                check_switch(switch, base.settings, state.task.ledger, base.examples)
                state.task.rebuilder.drop_base(loaded_settings(wanted))
            if masker := Masker(wanted.mask if "mask" in settings else ()):
                remask(state.task.ledger, masker)
            with self._progress(state.task.rebuilder.progress):
                state.task.rebuilder.run(afresh=True, seed=shuffle)
            state.checkpoint()
            if masker:
                _check_erased(state, EditResult())
            return state.task.model.version


def _check_erased(state: State, result: EditResult) -> None:
    if not (result.remains or state.is_erased):
        result.remains = (
            "Another process is reading examples.db, so copies of the text may remain in it. "
            "They are overwritten at the next edit, replay or start of a service."
        )
    if result.remains:
        raise IncompleteErasureError(result)


def _ids(ids: tuple[Name, ...]) -> tuple[str, ...]:
    if not all(isinstance(each, str | int) for each in ids):
        raise TypeError("An id is text or a number. Give a list of them as *ids.")
    return tuple(as_text(each, "id") for each in ids)


def _class(name: Name) -> str:
    return class_name(as_text(name, "label"))


def _seconds(moment: Moment) -> float:
    found = standard_time(moment.isoformat() if isinstance(moment, datetime) else moment)
    if found is None:
        raise SettingsError(f"{moment!r} is no time. Give one such as {time.strftime('%FT%R')}.")
    return found
