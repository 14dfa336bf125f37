"""The `discover` command."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import click
import msgspec

from streamclf.cli.app import command
from streamclf.cli.config.flags import RejectedFile
from streamclf.cli.inputs import ReadSettings, open_corpus, paths_argument
from streamclf.cli.rejections import CheckedSource
from streamclf.errors import SettingsError
from streamclf.grouping.settings import GroupSettings
from streamclf.messages import MessageSettings
from streamclf.messages.classes import classes_file
from streamclf.options import option
from streamclf.records import Document
from streamclf.settings import DEFAULT_MASK, Mask, ModelSettings
from streamclf.teaching.settings import TeacherSettings

if TYPE_CHECKING:
    from streamclf.grouping.summaries import Summary
    from streamclf_connectors.corpus.source import Corpus


class DiscoverSettings(GroupSettings, frozen=True):
    state: Annotated[
        Path | None,
        option("Group its waiting documents that fit no class. A service may hold it.", "DIR"),
    ] = None
    classes_out: Annotated[
        Path | None, option("Write the groups as a draft that --classes reads.", "FILE")
    ] = None
    assignments: Annotated[
        Path | None,
        option("Write each document's id and group as JSON Lines. - is standard output.", "FILE"),
    ] = None
    report: Annotated[
        Path | None,
        option("Write a page with a map of the groups, and their typical documents.", "FILE.html"),
    ] = None
    json: Annotated[bool, option("Print the groups as one JSON object.")] = False
    mask: Mask = DEFAULT_MASK
    rejected: RejectedFile = None

    def outputs(self) -> Mapping[str, Path | None]:
        return {
            "--classes-out": self.classes_out,
            "--assignments": self.assignments,
            "--report": self.report,
            "--rejected": self.rejected,
            "--json": Path("-") if self.json else None,
        }


class _Found(NamedTuple):
    groups: list["Summary"]
    read: list[str]
    """The ids of the documents that were looked at, in a group or not."""
    known: dict[str, str]
    """A state's classes. A classes file without them would bar them."""


@command
@paths_argument(required=False)
def discover(
    paths: tuple[str, ...],
    options: DiscoverSettings,
    fields: MessageSettings,
    files: ReadSettings,
    teacher: TeacherSettings,
) -> None:
    """Group documents that have no class yet, and draft a class for each group.

    PATH is a file, a folder or an archive, whose labels are ignored. The result is the same on
    every run. With --teacher-url, an LLM reads each group's typical documents and names the group.
    """
    # An archive outranks a state that a variable or the config file names.
    state = None if paths else options.state
    if not (paths or state) or (paths and click.get_current_context().params["state"]):
        raise SettingsError("Give either PATH... or --state DIR.")
    mask = ModelSettings(mask=options.mask).mask
    corpus = (
        None
        if state
        else open_corpus(paths, fields, files, multi_label=False, labels=False, mask=mask)
    )

    from streamclf.cli.outputs import check_outputs, is_standard_output, print_json
    from streamclf.cli.results import title_of
    from streamclf.cli.views.groups import print_groups

    check_outputs(options.outputs(), corpus, state)
    found = _of_corpus(corpus, options) if corpus else _of_state(options)
    groups, read, _ = found
    if teacher.teacher_url:
        import asyncio

        from streamclf.teaching.naming import name_groups

        asyncio.run(name_groups(groups, teacher))
    title = title_of(paths or [str(state)])
    _write(found, title, options)
    if options.json:
        print_json({"documents": len(read), "groups": groups})
    else:
        print_groups(
            title, groups, len(read), any(map(is_standard_output, options.outputs().values()))
        )


def _of_corpus(corpus: "Corpus", options: DiscoverSettings) -> _Found:
    from streamclf.cli.outputs import writing
    from streamclf.cli.views.progress import progress_bar
    from streamclf.grouping.groups import group_texts
    from streamclf.grouping.space import opening
    from streamclf.grouping.summaries import summaries

    ids, texts = [], []
    with writing(options.rejected) as rejected, progress_bar(corpus.progress):
        for batch in CheckedSource(corpus, rejected).batches():
            documents = [each for each in batch.records if isinstance(each, Document)]
            ids += [each.id for each in documents]
            texts += [opening(each.text) for each in documents]
    return _Found(summaries(ids, texts, group_texts(texts, options.groups)), ids, {})


def _of_state(options: DiscoverSettings) -> _Found:
    from streamclf.grouping.summaries import summaries
    from streamclf.reviewing.subjects import unclassed
    from streamclf.state.viewing import viewing

    assert options.state
    with viewing(options.state) as task:
        found = unclassed(lambda job: job(task), count=options.groups)
        return _Found(summaries(*found), found.ids, task.classes.offered(task.model.classes))


def _write(found: _Found, title: str, options: DiscoverSettings) -> None:
    from streamclf.cli.outputs import writing

    groups, read, known = found
    with writing(options.assignments) as file:
        if file:
            places = {id: place for place, id in enumerate(read)}
            lines = [{"id": id, "group": group.name} for group in groups for id in group.ids]
            lines.sort(key=lambda line: places[line["id"]])
            file.write(msgspec.json.Encoder().encode_lines(lines))
    with writing(options.classes_out) as file:
        if file and options.classes_out:
            classes = known | {
                each.name: each.description for each in groups if each.name not in known
            }
            file.write(classes_file(classes, options.classes_out.suffix).encode())
    with writing(options.report) as file:
        if file:
            from streamclf_connectors.monitor.group_map import render

            file.write(render(title, groups, len(read)))
