"""Chooses which of a file's columns or fields hold the text, the label, the id and the time."""

import shlex

from msgspec.structs import replace

from streamclf.messages import MessageSettings
from streamclf.messages.fields import OWNER_HASH
from streamclf_connectors.corpus.context import ReadContext
from streamclf_connectors.corpus.file import File, FileError
from streamclf_connectors.corpus.schema.columns import Columns, name_key


def paste_advice(*paths: str) -> str:
    return f"Parallel files are not read. `paste {shlex.join(paths)} > data.tsv` joins them."


class Roles:
    """Fills in the fields that the user did not name, and checks the named fields."""

    def __init__(self, file: File, context: ReadContext, columns: Columns) -> None:
        self._file, self._context, self._columns = file, context, columns
        self._only_file = len(context.paths) == 1 and not file.folders

    def in_table(self, by_content: bool) -> MessageSettings:
        """Choose a table's fields. With `by_content`, the columns' names are ignored."""
        file, context, columns = self._file, self._context, self._columns
        chosen = self._choose(by_content)
        # In an archive, a table of ids and labels is more likely a sample of answers to hand in.
        late = self._holds_late_labels(chosen) and len(context.paths) > 1 and not file.folders
        # Labels may come with remarks, which are not in the column that the texts were in.
        if not late or set(context.text_fields) <= set(columns.names):
            chosen = self._with_sentences(chosen)
        one_of_two = by_content and len(context.paths) == 2
        if one_of_two and self._lacks_label(chosen) and columns.is_list_of_labels():
            raise FileError(f"It seems to hold only labels. {paste_advice(*context.paths)}")
        if not (late and self._holds_late_labels(chosen)):
            self._check_named(chosen, self._only_file)
            if self._lacks_label(chosen):
                flags = "--label-field, or give --no-labels"
                self._report("No column is clearly the label.", flags, self._only_file)
            if context.needs_time and not chosen.time_field:
                self._report("No column is clearly the time.", "--time-field")
            if columns.sample and not any(map(columns.values, chosen.text_fields)):
                self._report("The text is empty in its first rows.", "--text-field")
        self._log(chosen)
        return chosen

    def in_json(self) -> MessageSettings:
        """Choose JSON's fields. A field that the sample lacks may still come later."""
        chosen, context = self._choose(by_content=False), self._context
        edits = not {"retract", "forget", "edit"}.isdisjoint(self._columns.names)
        only_edits = edits and set(self._columns.names).isdisjoint(chosen.text_fields)
        if self._columns.sample and not (only_edits or self._holds_late_labels(chosen)):
            chosen = self._with_sentences(chosen)
            self._check_named(chosen, self._only_file and self._file.whole)
            unused = set(self._columns.names) - {*context.named, *chosen.text_fields, "id", "time"}
            unused -= {
                "labelled_by",
                "retract",
                "forget",
                "edit",
                OWNER_HASH,
                *chosen.metadata_fields,
            }
            if unused and self._lacks_label(chosen):
                self._report("No field is clearly the label.", "--label-field")
            self._log(chosen)
        # With no field named, the decoder takes both of the standard spellings.
        standard = chosen.label_fields in (("label",), ("labels",))
        return replace(chosen, label_field=context.messages.label_field) if standard else chosen

    def _choose(self, by_content: bool) -> MessageSettings:
        asked, columns = self._context.messages, self._columns
        texts = asked.text_fields or self._texts(by_content)
        return replace(
            asked,
            text_fields=texts,
            label_field=asked.label_field or self._label(texts, by_content),
            id_field=asked.id_field or columns.only(columns.usual("id"), "id"),
            time_field=asked.time_field or self._time(),
        )

    def _texts(self, by_content: bool) -> tuple[str, ...]:
        context, columns = self._context, self._columns
        spelling = {name_key(name): name for name in columns.names}
        learned = [spelling.get(name_key(name), name) for name in context.model_text_fields]
        missing = [name for name in learned if name not in columns.names]
        found = columns.usual("text", context.named)
        if len(missing) < len(learned):
            if missing:
                context.warn(self._file, f"It has no {missing[0]!r}, which the model's texts had.")
            return tuple(dict.fromkeys(learned + (found[:1] if missing else [])))
        if not found and by_content:
            found = columns.prose([*context.named, *columns.usual("label")])
        return (name,) if (name := columns.only(found, "text")) else ()

    def _with_sentences(self, chosen: MessageSettings) -> MessageSettings:
        """Where no name marks the text, choose the only column that has sentences."""
        name = None if chosen.text_fields else self._columns.sentences(chosen.names())
        return replace(chosen, text_fields=(name,)) if name else chosen

    def _label(self, texts: tuple[str, ...], by_content: bool) -> str | None:
        context, columns = self._context, self._columns
        if not self._lacks_label(context.messages):
            return None
        found = columns.usual("label", taken := [*context.named, *texts])
        if sorted(found) == ["label", "labels"]:
            return "labels" if context.multi_label else "label"
        return columns.only(found or (columns.categorical(taken) if by_content else []), "label")

    def _time(self) -> str | None:
        # Beside a column of dates, one called "time" holds only the time of day.
        usual, values = self._columns.usual, self._columns.values
        clocks = [name for name in usual("time") if any(":" in each[:3] for each in values(name))]
        found = usual("time", clocks)
        return self._columns.only(found if self._context.needs_time else found[:1], "time")

    def _holds_late_labels(self, chosen: MessageSettings) -> bool:
        has = set(self._columns.names)
        needed = {*chosen.id_fields, *(chosen.label_fields or ["label"])}
        return has.isdisjoint(chosen.text_fields) and bool(chosen.id_fields) and needed <= has

    def _lacks_label(self, chosen: MessageSettings) -> bool:
        return self._context.settings.labels and not (chosen.label_fields or chosen.class_columns)

    def _check_named(self, chosen: MessageSettings, certain: bool) -> None:
        """Raise for a missing field, unless another file or a later record may have the field."""
        asked, present = self._context.messages, self._columns.names
        if set(present).isdisjoint(chosen.text_fields):
            wanted = " or ".join(map(repr, chosen.text_fields)) or "that is clearly the text"
            self._report(f"There is no column {wanted}.", "--text-field", stop=True)
        flags = {"--text-field": asked.text_fields, "--feature-field": asked.feature_fields}
        flags |= {"--id-field": asked.id_fields, "--time-field": (asked.time_field or "",)}
        flags |= {"--owner-field": (asked.owner_field or "",)}
        flags |= {"--where": tuple(self._context.where.fields)}
        if self._context.settings.labels:
            flags |= {"--label-field": asked.label_fields, "--class-column": asked.class_columns}
            flags |= {"--labelled-by-field": (asked.labelled_by_field or "",)}
        for flag, names in flags.items():
            for name in names:
                if name and name not in present:
                    self._report(f"There is no column {name!r}.", flag, certain)
        for name in sorted(set(asked.metadata_fields) - set(present)):
            self._context.warn(self._file, f"There is no column {name!r}, which a setting names.")

    def _report(self, fault: str, flag: str, stop: bool = False) -> None:
        if stop:
            raise self._columns.error(fault, flag)
        self._context.warn(self._file, str(self._columns.error(fault, flag)))

    def _log(self, chosen: MessageSettings) -> None:
        roles = {"text": chosen.text_fields, "label": chosen.label_fields, "id": chosen.id_fields}
        pairs = [(role, name) for role in roles for name in roles[role]]
        pairs += [("time", chosen.time_field or "")]
        parts = [f"{role} from {name!r}" for role, name in pairs if name in self._columns.names]
        self._context.log_once(self._file, f"Taking the {', '.join(parts)}.")
