"""Checks a change of the model's settings, and takes a live deployment's request for one."""

from collections.abc import Mapping
from typing import Any

import msgspec

from streamclf.errors import EditError, SettingsError
from streamclf.examples.entries import LABELLED
from streamclf.examples.host import Host
from streamclf.examples.ledger import Ledger
from streamclf.examples.schedule import Switch
from streamclf.learners import default_learners
from streamclf.records import Edit, EditResult
from streamclf.settings import ModelSettings


def changed_settings(saved: ModelSettings, changes: Mapping[str, Any]) -> ModelSettings:
    """Apply the changes, without loading anything."""
    has_default_learners = saved.learners == default_learners(saved)
    try:
        wanted = msgspec.convert(msgspec.to_builtins(saved) | changes, ModelSettings)
    except msgspec.ValidationError as error:
        raise SettingsError(f"{error}.") from None
    if wanted.multi_label != saved.multi_label:
        raise SettingsError(
            "--multi-label cannot change in a state. Replay `labels export` into a new one."
        )
    # The default learners depend on the encoder, so a model that has them gets the new ones.
    if not wanted.learners or (has_default_learners and "learners" not in changes):
        return msgspec.structs.replace(wanted, learners=default_learners(wanted))
    return wanted


def check_switch(switch: Switch, saved: ModelSettings, ledger: Ledger, in_base: int) -> None:
    """Raise unless a model can be made from the kept examples alone, with the user's consent."""
    kept, most = ledger.cursors.counts[LABELLED], switch.settings.max_classes
    if in_base and not switch.without_base:
        raise EditError(
            f"The base model has learned {in_base:,} examples, and cannot change its settings. "
            f"--without-base learns from the {kept:,} kept examples alone."
        )
    if not kept:
        raise EditError("The state keeps no examples, so the new model would know nothing.")
    labels = ledger.store.latest_labels(kept) if most < saved.max_classes or in_base else ()
    if (classes := len({name for each in labels for name in each})) > most:
        raise SettingsError(f"The kept examples have {classes:,} classes. Raise --max-classes.")


def request_rebuild(edit: Edit, ledger: Ledger, host: Host) -> EditResult:
    """Schedule a service's rebuild, or refuse it. The result says how the last switch stands.

    Recovery repeats this, so whether the encoder loads is left to the rebuilder, which records it.
    """
    schedule, kept = ledger.schedule, ledger.cursors.counts[LABELLED]
    result = EditResult(examples=kept, kept=kept)
    try:
        if host.rebuilds != "beside" or not host.base:
            raise EditError("Only a service takes a rebuild as a message.")
        saved = host.base.settings
        wanted = changed_settings(saved, edit.settings)
        if "encoder_files" in edit.settings:
            raise SettingsError("A service finds an encoder's files itself.")
        switch = Switch(wanted, edit.without_base) if edit.without_base or wanted != saved else None
        if switch:
            check_switch(switch, saved, ledger, host.base.examples)
        if not edit.dry_run:
            schedule.ask_for(switch if switch or edit.settings else schedule.switch)
    except (EditError, SettingsError) as error:
        result.refusal = str(error)
    result.loading, result.failure = schedule.switch is not None, schedule.switch_failure
    return result
