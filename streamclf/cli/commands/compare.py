"""The `compare` command."""

from pathlib import Path
from typing import Annotated

import click
import msgspec

from streamclf.cli.app import Given, command
from streamclf.cli.config.flags import RejectedFile
from streamclf.cli.config.setting import settings_of
from streamclf.cli.inputs import OrderSettings, ReadSettings, open_corpus, paths_argument
from streamclf.cli.rejections import CheckedSource
from streamclf.cli.views.terminal import printable
from streamclf.comparison.settings import ComparisonSettings
from streamclf.errors import SettingsError
from streamclf.messages import MessageSettings
from streamclf.options import option
from streamclf.settings import LearnerSpec, ModelSettings

_REDIRECTED_WIDTH = 200
_CONTENDING = "learners", "encoder"


class CompareSettings(ComparisonSettings, frozen=True):
    learners: Annotated[
        tuple[LearnerSpec, ...],
        option(
            "A contender: NAME, NAME:SETTING=VALUE,..., an ensemble as NAME+NAME, or "
            "'default'. With none, the default ensemble meets every learner."
        ),
    ] = ()
    encoders: Annotated[
        tuple[str, ...], option("An encoder to try. Each meets each --learner.", "NAME")
    ] = ()
    state: Annotated[
        Path | None,
        option(
            "Use this state's kept examples, against its settings. A service may hold it.", "DIR"
        ),
    ] = None
    rejected: RejectedFile = None
    json: Annotated[bool, option("Print the result as one JSON object.")] = False


@command
@paths_argument(required=False)
def compare(
    paths: tuple[str, ...],
    comparison: CompareSettings,
    model: Given[ModelSettings],
    fields: MessageSettings,
    files: ReadSettings,
    order: OrderSettings,
) -> None:
    """Choose learners and encoders: run them side by side on an archive or a state.

    Each predicts every document and then learns its label, as in a replay. The last line of the
    output holds the flags of the best.
    """
    # An archive outranks a state that a variable or the config file names.
    state = None if paths else comparison.state
    if not (paths or state) or (paths and click.get_current_context().params["state"]):
        raise SettingsError("Give either PATH... or --state DIR.")

    from streamclf.cli.outputs import STANDARD_OUTPUT, check_outputs, print_json, writing
    from streamclf.cli.views.comparison import render_comparison
    from streamclf.cli.views.progress import progress_bar
    from streamclf.cli.views.summary import plain_console
    from streamclf.comparison.contenders import for_archive, for_state
    from streamclf.comparison.from_source import sample_of
    from streamclf.comparison.from_state import sample_of_state
    from streamclf.comparison.ranking import rank
    from streamclf.state import load_scorer

    changes = {name: it for name, it in model.chosen().items() if name not in _CONTENDING}
    named = comparison.learners, comparison.encoders, changes
    if state:
        saved = load_scorer(state).model
        before, contenders = saved.settings, for_state(saved, *named)
    else:
        before, contenders = ModelSettings(), for_archive(*named)
    for spec in contenders.values():
        spec.model()  # A mistyped learner is refused now, not after minutes of work.

    if state:
        sample, weights = sample_of_state(state, comparison.sample)
    else:
        shared, weights = model.settings, None
        corpus = open_corpus(
            paths,
            fields,
            files,
            order,
            multi_label=shared.multi_label,
            max_classes=shared.max_classes,
            mask=shared.mask,
        )
        outputs = {"The result": STANDARD_OUTPUT, "--rejected": comparison.rejected}
        check_outputs(outputs, corpus, None)
        with writing(comparison.rejected) as rejected, progress_bar(corpus.progress):
            source, size = CheckedSource(corpus, rejected), comparison.sample
            sample = sample_of(source, size, shared.max_classes, lambda: corpus.label_field)
    begun: list[str] = []
    with progress_bar(
        lambda: (len(begun[1:]), len(contenders)), lambda: printable("".join(begun[-1:]))
    ):
        resamples = 0 if state else comparison.resamples
        result = rank(sample, contenders, resamples, begun.append, weights)

    flags = _flags(contenders[result.pick].settings, before)
    if comparison.json:
        print_json(msgspec.to_builtins(result) | {"flags": flags})
    else:
        console = plain_console()
        if not console.is_terminal:
            console.width = _REDIRECTED_WIDTH
        console.print(render_comparison(result))
        print(printable(flags))  # Past the console, which would wrap it.


def _flags(settings: ModelSettings, before: ModelSettings) -> str:
    return " ".join(
        setting.spell(value)
        for setting in settings_of(ModelSettings)
        if (value := getattr(settings, setting.field.name)) != getattr(before, setting.field.name)
    )
