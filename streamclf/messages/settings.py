"""Settings for where a message keeps its text, label, id and time."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import force_setattr, replace

from streamclf.errors import SettingsError
from streamclf.messages.where import Where

FieldNames = tuple[str, ...] | str | None
"""Names of fields. The journal's first format saved a single name or null instead."""


class MessageSettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Where a message keeps its parts. Journals omit the defaults, which must never change."""

    text_fields: Annotated[
        tuple[str, ...],
        Meta(description="The field or column with the text; a.b is nested. Several are joined."),
    ] = ()
    label_field: Annotated[
        FieldNames,
        Meta(description="The field or column with the class, if not 'label'. Several are joined."),
    ] = ()
    id_field: Annotated[
        FieldNames, Meta(description="The field or column with the id. Several make one key.")
    ] = ()
    time_field: Annotated[str | None, Meta(description="The field or column with the time.")] = None
    feature_fields: Annotated[
        tuple[str, ...],
        Meta(description="Another field to learn from, such as a sender or an amount."),
    ] = ()
    class_columns: Annotated[
        tuple[str, ...], Meta(description="A field or column of 0 and 1 that stands for one class.")
    ] = ()
    label_separator: Annotated[
        str | None,
        Meta(
            description="What separates multi-label data in one text. In a table, the default is | "
            "or ; or a comma.",
            extra={"metavar": "TEXT"},
        ),
    ] = None
    label_map: Annotated[
        tuple[str, ...],
        Meta(
            description="Rename or merge classes. OLD may hold *, and no NEW means no label.",
            extra={"metavar": "OLD=NEW"},
        ),
    ] = ()
    max_document_bytes: Annotated[
        int, Meta(ge=1, description="The largest document that is read, in bytes.")
    ] = 16_000_000
    labelled_by_field: Annotated[
        str | None, Meta(description="The field or column with the labeller, if not 'labelled_by'.")
    ] = None
    owner_field: Annotated[
        str | None,
        Meta(description="The field or column with the customer, for `forget --owner`."),
    ] = None
    where: Annotated[
        tuple[str, ...],
        Meta(
            description="Read only the documents with this value, or with != those without it.",
            extra={"metavar": "FIELD=VALUE"},
        ),
    ] = ()
    metadata_fields: tuple[str, ...] = ()
    """The fields that other settings refer to. They have no flag of their own."""

    def __post_init__(self) -> None:
        force_setattr(self, "label_field", self.label_fields)
        force_setattr(self, "id_field", self.id_fields)
        Where(self.where)
        for rule in self.label_map:
            if "=" not in rule:
                raise SettingsError(f"--label-map takes OLD=NEW, and {rule!r} has no '='.")

    @property
    def label_fields(self) -> tuple[str, ...]:
        return _as_tuple(self.label_field)

    @property
    def id_fields(self) -> tuple[str, ...]:
        return _as_tuple(self.id_field)

    def keeping(self, *names: str) -> "MessageSettings":
        """Return these settings, with further fields read as metadata."""
        return replace(self, metadata_fields=tuple(sorted({*self.metadata_fields, *names})))

    def for_plain_labels(self) -> "MessageSettings":
        """Return these settings with the default field names, except a key of several fields."""
        return MessageSettings(
            id_field=self.id_fields if len(self.id_fields) > 1 else (),
            feature_fields=self.feature_fields,
            label_separator=self.label_separator,
            label_map=self.label_map,
            max_document_bytes=self.max_document_bytes,
            metadata_fields=self.metadata_fields,
            owner_field=self.owner_field,
        )

    def names(self) -> list[str]:
        """Every field that these settings give a role."""
        labels = (*self.label_fields, *self.class_columns)
        others = *_as_tuple(self.time_field), *_as_tuple(self.labelled_by_field)
        others += _as_tuple(self.owner_field)
        return [*self.text_fields, *self.feature_fields, *labels, *self.id_fields, *others]


def _as_tuple(names: FieldNames) -> tuple[str, ...]:
    return tuple(filter(None, names if isinstance(names, tuple) else [names]))
