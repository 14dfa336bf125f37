"""The PATH arguments and their settings, shared by every command that reads files."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import click
from msgspec.structs import replace

from streamclf.messages import MessageSettings
from streamclf.settings import DEFAULT_MASK
from streamclf_connectors.corpus.settings import OrderSettings, ReadSettings

if TYPE_CHECKING:
    from streamclf.model.model import Model
    from streamclf_connectors.corpus.source import Corpus

__all__ = ["OrderSettings", "ReadSettings", "open_corpus", "paths_argument"]

F = TypeVar("F", bound=Callable[..., None])


def paths_argument(required: bool = True) -> Callable[[F], F]:
    metavar = "PATH..." if required else "[PATH...]"
    kind = click.Path(readable=False, allow_dash=True)
    return click.argument("paths", nargs=-1, required=required, metavar=metavar, type=kind)


def open_corpus(
    paths: Sequence[str],
    messages: MessageSettings,
    files: ReadSettings,
    order: OrderSettings | None = None,
    *,
    multi_label: bool,
    labels: bool = True,
    timed: bool = False,
    dated: bool = False,
    model: "Model | None" = None,
    max_classes: float = math.inf,
    mask: Sequence[str] = DEFAULT_MASK,
) -> "Corpus":
    """No path at all means standard input. Without `labels`, only documents are read.

    With `timed`, records arrive at their own times. With `dated`, they merely keep them.
    A saved `model` gives the text fields to prefer, classes that need no checking, and the `mask`.
    """
    # Imported late, so that --help need not wait for the parsers.
    from streamclf.messages.label_check import LabelCheck
    from streamclf_connectors.corpus.context import ReadContext
    from streamclf_connectors.corpus.source import Corpus

    order = order or OrderSettings()
    needs_time = timed or order.sort_by_time
    context = ReadContext(
        messages,
        files if labels else replace(files, labels=False),
        multi_label,
        needs_time,
        keeps_time=needs_time or dated,
        paths=paths or ["-"],
        model_text_fields=model.text_fields if model else (),
        mask=model.settings.mask if model else mask,
    )
    label_check = LabelCheck(multi_label, model.classes if model else (), max_classes)
    return Corpus(context, order, label_check, timed)
