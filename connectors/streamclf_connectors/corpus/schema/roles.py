"""Which of a file's columns or fields hold the text, the label, the id and the time."""

from collections.abc import Sequence

from msgspec.structs import replace

from streamclf.messages import MessageSettings
from streamclf_connectors.corpus.context import ReadContext
from streamclf_connectors.corpus.file import File
from streamclf_connectors.corpus.schema.columns import Columns, name_key


def choose_columns(
    file: File, context: ReadContext, columns: Columns, has_header: bool
) -> MessageSettings:
    """The settings for a table, with what the user left open filled in."""
    # Two columns with names that say nothing, such as v1 and v2, are told apart by content.
    named = any(columns.usual(role) for role in ("text", "id", "time"))
    by_content = not has_header or (len(columns.names) == 2 and not named)
    chosen = _choose(file, context, columns, by_content)
    alone = context.paths == 1 and not file.folders
    # In an archive, a table of ids and labels is more likely a sample of answers to hand in.
    if not (_holds_late_labels(chosen, columns) and context.paths > 1 and not file.folders):
        _check_named(file, context, columns, chosen, certain=alone)
        if _lacks_label(context, chosen):
            fault = columns.error(
                "No column is clearly the label.", "--label-field, or give --no-labels"
            )
            if alone:
                raise fault
            context.warn(file, str(fault))
        if context.needs_time and not chosen.time_field:
            context.warn(file, str(columns.error("No column is clearly the time.", "--time-field")))
        if columns.sample and not any(map(columns.values, chosen.text_fields)):
            context.warn(file, f"The text is empty in its first rows. {columns.listing()}")
    _log_choice(file, context, columns, chosen)
    return chosen


def choose_fields(file: File, context: ReadContext, columns: Columns) -> MessageSettings:
    """The same for JSON, where a field that the sample lacks may yet come further on."""
    chosen = _choose(file, context, columns, by_content=False)
    if columns.sample and not _holds_late_labels(chosen, columns):
        certain = context.paths == 1 and not file.folders and file.whole
        _check_named(file, context, columns, chosen, certain)
        unused = set(columns.names) - {*context.named, *chosen.text_fields, "id", "time"}
        if unused and _lacks_label(context, chosen):
            context.warn(
                file, str(columns.error("No field is clearly the label.", "--label-field"))
            )
        _log_choice(file, context, columns, chosen)
    # Left open, the decoder takes both of the standard spellings.
    if not context.messages.label_fields and chosen.label_fields in (("label",), ("labels",)):
        return replace(chosen, label_field=None)
    return chosen


def _choose(
    file: File, context: ReadContext, columns: Columns, by_content: bool
) -> MessageSettings:
    asked = context.messages
    texts = asked.text_fields or _text(file, context, columns, by_content)
    return replace(
        asked,
        text_fields=texts,
        label_field=asked.label_field or _label(context, columns, texts, by_content),
        id_field=asked.id_field or columns.only(columns.usual("id"), "id"),
        time_field=asked.time_field or _time(context, columns),
    )


def _text(file: File, context: ReadContext, columns: Columns, by_content: bool) -> tuple[str, ...]:
    spelling = {name_key(name): name for name in columns.names}
    learned = [spelling.get(name_key(name), name) for name in context.model_text_fields]
    missing = [name for name in learned if name not in columns.names]
    found = columns.usual("text", context.named)
    if len(missing) < len(learned):
        if missing:
            context.warn(file, f"It has no {missing[0]!r}, which the model's texts had.")
        return tuple(dict.fromkeys(learned + (found[:1] if missing else [])))
    if not found and by_content:
        found = columns.prose([*context.named, *columns.usual("label")])
    return (name,) if (name := columns.only(found, "text")) else ()


def _label(
    context: ReadContext, columns: Columns, texts: tuple[str, ...], by_content: bool
) -> str | None:
    if not context.settings.labels or context.messages.class_columns:
        return None
    taken = [*context.named, *texts]
    found = columns.usual("label", taken)
    if sorted(found) == ["label", "labels"]:
        return "labels" if context.multi_label else "label"
    return columns.only(found or (columns.categorical(taken) if by_content else []), "label")


def _time(context: ReadContext, columns: Columns) -> str | None:
    # Beside a column of dates, one called "time" holds only the time of day.
    clocks = [
        name
        for name in columns.usual("time")
        if any(":" in value[:3] for value in columns.values(name))
    ]
    found = columns.usual("time", clocks)
    return columns.only(found if context.needs_time else found[:1], "time")


def _holds_late_labels(chosen: MessageSettings, columns: Columns) -> bool:
    has, needed = set(columns.names), {*chosen.id_fields, *(chosen.label_fields or ["label"])}
    return has.isdisjoint(chosen.text_fields) and bool(chosen.id_fields) and needed <= has


def _lacks_label(context: ReadContext, chosen: MessageSettings) -> bool:
    return context.settings.labels and not (chosen.label_fields or chosen.class_columns)


def _check_named(
    file: File, context: ReadContext, columns: Columns, chosen: MessageSettings, certain: bool
) -> None:
    """A missing name is a mistake, unless another file or a later record may have it."""
    if set(columns.names).isdisjoint(chosen.text_fields):
        wanted = " or ".join(map(repr, chosen.text_fields)) or "that is clearly the text"
        raise columns.error(f"There is no column {wanted}.", "--text-field")
    flags: dict[str, Sequence[str | None]] = {
        "--text-field": context.messages.text_fields,
        "--feature-field": chosen.feature_fields,
        "--id-field": chosen.id_fields,
        "--time-field": [chosen.time_field],
    }
    if context.settings.labels:
        flags["--label-field"] = chosen.label_fields
        flags["--class-column"] = context.messages.class_columns
    for flag, names in flags.items():
        for name in names:
            if name and name not in columns.names:
                fault = columns.error(f"There is no column {name!r}.", flag)
                if certain:
                    raise fault
                context.warn(file, str(fault))


def _log_choice(
    file: File, context: ReadContext, columns: Columns, chosen: MessageSettings
) -> None:
    roles = {"text": chosen.text_fields, "label": chosen.label_fields, "id": chosen.id_fields}
    pairs = [(role, name) for role in roles for name in roles[role]] + [("time", chosen.time_field)]
    parts = [f"{role} from {name!r}" for role, name in pairs if name in columns.names]
    context.log_once(file, f"Taking the {', '.join(parts)}.")
