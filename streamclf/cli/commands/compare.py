"""The `compare` command."""

from typing import Annotated

import msgspec

from streamclf.cli.app import command
from streamclf.cli.config.flags import RejectedFile
from streamclf.cli.config.setting import settings_of
from streamclf.cli.inputs import OrderSettings, ReadSettings, open_corpus, paths_argument
from streamclf.cli.rejections import CheckedSource
from streamclf.cli.views.terminal import printable
from streamclf.comparison.settings import ComparisonSettings
from streamclf.messages import MessageSettings
from streamclf.options import option
from streamclf.settings import LearnerSpec, ModelSettings

_REDIRECTED_WIDTH = 200


class CompareSettings(ComparisonSettings, frozen=True):
    learners: Annotated[
        tuple[LearnerSpec, ...],
        option(
            "A contender: NAME, NAME:SETTING=VALUE,..., an ensemble as NAME+NAME, or "
            "'default'. With none, the default ensemble meets every learner."
        ),
    ] = ()
    rejected: RejectedFile = None
    json: Annotated[bool, option("Print the result as one JSON object.")] = False


@command
@paths_argument()
def compare(
    paths: tuple[str, ...],
    comparison: CompareSettings,
    model: ModelSettings,
    fields: MessageSettings,
    files: ReadSettings,
    order: OrderSettings,
) -> None:
    """Choose a learner: run them side by side on an archive.

    Each predicts every document and then learns its label, as in a replay. The last line of the
    output holds the flags of the one that made the fewest errors.
    """
    corpus = open_corpus(
        paths,
        fields,
        files,
        order,
        multi_label=model.multi_label,
        max_classes=model.max_classes,
        mask=model.mask,
    )

    from streamclf.cli.outputs import STANDARD_OUTPUT, check_outputs, print_json, writing
    from streamclf.cli.views.comparison import render_comparison
    from streamclf.cli.views.progress import progress_bar
    from streamclf.cli.views.summary import plain_console
    from streamclf.comparison.from_source import sample_of
    from streamclf.comparison.ranking import rank
    from streamclf.model.members import ModelSpec, everyone

    check_outputs({"The result": STANDARD_OUTPUT, "--rejected": comparison.rejected}, corpus, None)
    names = comparison.learners or everyone(model)
    contenders = {name: ModelSpec.of([name], model) for name in names}
    for spec in contenders.values():
        spec.model()  # A mistyped learner is refused now, not after minutes of work.

    with writing(comparison.rejected) as rejected, progress_bar(corpus.progress):
        source = CheckedSource(corpus, rejected)
        sample = sample_of(source, comparison.sample, model.max_classes, lambda: corpus.label_field)
    begun: list[str] = []
    with progress_bar(
        lambda: (len(begun[1:]), len(contenders)), lambda: printable("".join(begun[-1:]))
    ):
        result = rank(sample, contenders, comparison.resamples, begun.append)

    flags = _flags(contenders[result.pick].settings)
    if comparison.json:
        print_json(msgspec.to_builtins(result) | {"flags": flags})
    else:
        console = plain_console()
        if not console.is_terminal:
            console.width = _REDIRECTED_WIDTH
        console.print(render_comparison(result))
        print(printable(flags))  # Past the console, which would wrap it.


def _flags(settings: ModelSettings) -> str:
    return " ".join(
        setting.spell(value)
        for setting in settings_of(ModelSettings)
        if (value := getattr(settings, setting.field.name)) != setting.field.default
    )
