"""Documents that are files or mail messages, and whose class is their folder or mailbox.

Which folders are classes, and which files are only a README, shows once all files have been seen,
so all documents are collected first.
"""

import hashlib
import logging
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import cycle, repeat
from pathlib import PurePath

from msgspec import Struct
from msgspec.structs import replace

from streamclf.messages import Decoder, Message, UnreadableError, too_large
from streamclf.records import Rejected
from streamclf_connectors.corpus.batching import Chunk, in_groups
from streamclf_connectors.corpus.context import ReadContext
from streamclf_connectors.corpus.discovery import MAILDIR_FOLDERS
from streamclf_connectors.corpus.encodings import decode_text
from streamclf_connectors.corpus.file import HEAD_BYTES, File, not_text
from streamclf_connectors.corpus.formats import mail
from streamclf_connectors.corpus.formats.layouts import MOST_FILES, Outline, check_layout
from streamclf_connectors.corpus.formats.markup import read_html
from streamclf_connectors.corpus.schema.partitions import partition
from streamclf_connectors.corpus.spool import Progress, Spool

log = logging.getLogger(__name__)

_MAILBOX_SUFFIX = re.compile(r"\.mbo?x$", re.IGNORECASE)
_HTML = re.compile(r"\s*<(!doctype html|html)", re.IGNORECASE)
_NOTES = ("README", "LICENSE", "LICENCE")


class _Parsed(Struct, array_like=True):
    origin: str
    message: Message = {}
    rejected: Rejected | None = None


@dataclass(eq=False)
class _FileInfo:
    path: PurePath
    folders: tuple[str, ...]
    is_mail: bool
    documents: int = 0
    outline: Outline | None = None
    """The file's outline, for only the first few plain files of a folder."""

    @property
    def is_mailbox(self) -> bool:
        return self.documents > 1 or bool(_MAILBOX_SUFFIX.search(self.path.name))


@dataclass(slots=True)
class _DocumentInfo:
    """What stays in memory of one document."""

    row: int
    id: str
    info: _FileInfo
    time: float | None
    digest: bytes
    classes: list[str] = field(default_factory=list)


class FolderReader:
    """Collects files with `add`, and then gives their `documents` in order."""

    def __init__(self, context: ReadContext, progress: Progress) -> None:
        self._context, self._spool = context, Spool(_Parsed, progress)
        self._items: list[_DocumentInfo] = []
        self._files: Counter[tuple[str, ...]] = Counter()
        """How many files each folder has."""
        self.other_records = 0
        """How many records the tables and streams among these files held."""

    def add(self, file: File, is_mail: bool) -> None:
        info = _FileInfo(file.path, file.folders, is_mail)
        self._files[file.folders] += 1
        ids = file.ids() if mail.is_mbox(file.head) else repeat(file.short_name)
        for content in self._mails(file) if is_mail else [self._text(file)]:
            info.documents += 1
            self._spool.add(content)
            text, time = content.message.get("text", content.origin), content.message.get("time")
            if not is_mail and file.folders and self._files[file.folders] <= MOST_FILES:
                info.outline = Outline.of(file, text)
            digest = hashlib.blake2b(text.encode(), digest_size=16).digest()
            self._items.append(_DocumentInfo(len(self._items), next(ids), info, time, digest))

    def _mails(self, file: File) -> Iterator[_Parsed]:
        headers = [*self._context.named, *self._context.messages.metadata_fields]
        encoding = file.declared_encoding
        for line, raw in mail.split_mailbox(file):
            origin = f"{file.name}:{line}" if line > 1 else file.name
            try:
                yield _Parsed(origin, mail.parse_mail(raw, headers, encoding))
            except UnreadableError as error:
                yield _Parsed(origin, rejected=error.rejected(origin, bytes(raw[:HEAD_BYTES])))

    def _text(self, file: File) -> _Parsed:
        limit = self._context.limit
        raw = file.stream.read(limit + 1)
        if file.is_binary or len(raw) > limit:
            binary = UnreadableError("binary_format", not_text(file))
            error = binary if file.is_binary else too_large(limit)
            return _Parsed(file.name, rejected=error.rejected(file.name, file.head))
        if file.suffix in (".html", ".htm") or _HTML.match(file.sample):
            text = read_html(raw, None, file.encoding, with_title=True)
        else:
            text = decode_text(raw, None, file.encoding).replace("\r\n", "\n")
        return _Parsed(file.name, {"text": text.strip()})

    def documents(self) -> Iterator[Chunk]:
        context = self._context
        infos = self._document_files()
        self._check_layouts(infos)
        classes = self._classes(infos)
        items = [item for item in self._items if item.info in classes]
        for item in items:
            item.classes += filter(None, [classes[item.info]])
        if context.settings.labels and len(classes) > 1:
            items = _ordered(_merged(items) if context.multi_label else items)
        parts = ("subject", "body") if all(info.is_mail for info in classes) else ()
        texts = context.text_fields_among(*parts)
        decoder = context.decoder(replace(context.messages, text_fields=texts), cells=True)
        contents = zip(items, self._spool.drain([item.row for item in items]), strict=True)
        sized = ((item, each, each.message.get("text", "").encode()) for item, each in contents)
        for group in in_groups(sized, context.live):
            yield _decoded(group, decoder)

    def _document_files(self) -> list[_FileInfo]:
        """Return the files, except plain files that stand beside the data or above its folders."""
        infos = list(dict.fromkeys(item.info for item in self._items))
        files = self._files
        below = Counter(above for info in infos for above in _above([info.folders]))
        maildirs = {folder[:-1] for folder in files if folder[-1:] == ("cur",)}
        beside_data = self.other_records >= sum(not info.is_mail for info in infos)

        def is_document(info: _FileInfo) -> bool:
            folder = info.folders
            if folder[-1:] == ("tmp",) and folder[:-1] in maildirs:
                return False  # Mail that is still being delivered.
            if info.is_mail or not folder:
                return True
            above_data = files[folder] < below[folder] or folder in maildirs
            return not (beside_data or above_data or info.path.stem.upper() in _NOTES)

        if others := [info.path.name for info in infos if not is_document(info)]:
            log.info("Passing over files that are not documents: %s.", _listed(others))
        return list(filter(is_document, infos))

    def _check_layouts(self, infos: list[_FileInfo]) -> None:
        if self._context.settings.format or not self._context.settings.labels:
            return
        outlines = defaultdict(list)
        for info in infos:
            if info.outline and self._files[info.folders] <= MOST_FILES:
                outlines[info.folders].append(info.outline)
        for files in outlines.values():
            check_layout(files, alone=len(files) == len(infos))

    def _classes(self, infos: list[_FileInfo]) -> dict[_FileInfo, str | None]:
        context = self._context
        # Mailboxes side by side are told apart by their names, and others by their folders.
        homes = {info.folders for info in infos if info.is_mailbox}
        side_by_side = len({info.folders for info in infos}) == 1 or homes & _above(homes)

        def class_of(info: _FileInfo) -> str | None:
            folders = tuple((partition(name) or ("", name))[1] for name in info.folders)
            if len(folders) > 1 and folders[-1] in MAILDIR_FOLDERS and info.is_mail:
                folders = folders[:-1]
            if (depth := context.settings.class_depth) is not None and folders:
                return folders[depth] if depth < len(folders) else None
            if info.is_mailbox and (side_by_side or not folders) and info.path.name != "mbox":
                return _MAILBOX_SUFFIX.sub("", info.path.name)
            return _MAILBOX_SUFFIX.sub("", folders[-1].lstrip(".")) if folders else None

        classes = {info: class_of(info) for info in infos}
        names = set(filter(None, classes.values()))
        if names and context.settings.labels and not context.messages.label_fields:
            log.info("Taking the classes from folders and mailboxes: %s.", _listed(sorted(names)))
        return classes


def _decoded(group: list[tuple[_DocumentInfo, _Parsed, bytes]], decoder: Decoder) -> Chunk:
    items, contents, raws = zip(*group, strict=True)
    messages = [
        each.message | {"label": dict.fromkeys(item.classes, True) or None}
        for item, each in zip(items, contents, strict=True)
    ]
    origins = [each.origin for each in contents]
    read = decoder.rows(messages, raws, origins, [item.id for item in items])
    records = [each.rejected or record for each, record in zip(contents, read, strict=True)]
    return Chunk.of_columns(records, origins, raws)


def _merged(items: list[_DocumentInfo]) -> list[_DocumentInfo]:
    """With `--multi-label`, the same text in several folders is one document of several classes."""
    copies: Counter[tuple[bytes, tuple[str, ...]]] = Counter()
    firsts: dict[tuple[bytes, int], _DocumentInfo] = {}
    for item in items:
        copies[key := (item.digest, tuple(item.classes))] += 1
        first = firsts.setdefault((item.digest, copies[key]), item)
        if first is not item:
            first.classes += item.classes
    return list(firsts.values())


def _ordered(items: list[_DocumentInfo]) -> list[_DocumentInfo]:
    # From a start that goes by content, a folder and any archive of it are shuffled alike.
    items = sorted(items, key=lambda item: (item.digest, item.classes))
    random.Random(0).shuffle(items)
    dates = [item.time for item in items if item.time is not None]
    if not dates or 2 * len(dates) < len(items):
        log.info("Replaying the files in a fixed shuffle, since they have no dates.")
        return items
    log.info("Replaying the messages by date.")
    # One without a date borrows another's, so that the undated do not bunch at one end.
    borrowed = cycle(dates)
    return sorted(items, key=lambda item: item.time or next(borrowed))


def _above(folders: Iterable[tuple[str, ...]]) -> set[tuple[str, ...]]:
    return {folder[:depth] for folder in folders for depth in range(1, len(folder))}


def _listed(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")
