"""Writes the table of metrics from the Prometheus registry's own names and help texts."""

from msgspec.structs import replace

from streamclf.evaluation import ModelStatus
from streamclf.evaluation.figures import RuleFigures, SegmentFigures
from streamclf.teaching.figures import TeacherFigures, TrackRecord
from streamclf_connectors.monitor.prometheus import PREFIX, registry
from streamclf_connectors.monitor.status import ProcessStatus
from tests.evaluation.outcomes import evaluated, noisy_rows

_SUFFIXES = {"counter": "_total", "info": "_info"}


def _busy_status():
    """A status in which every metric with a label has a sample, since only samples name labels."""
    status = ProcessStatus("tickets")
    model = ModelStatus(weights={"knn": 1.0}, checked_classes=("billing",))
    figures = evaluated(noisy_rows(200)).figures(model)
    rule, segment = RuleFigures("legal", 1, 1, 1), SegmentFigures("en", *[1] * 8)
    status.update(replace(figures, rules=[rule], segments=[segment]))
    status.lag({"documents": 1})
    status.blocked({"documents": 1})
    status.responded(200)
    record = TrackRecord(1, 0, 1, 0, [])
    status.new_subjects = 0
    status.teacher = TeacherFigures({"labelled": 1}, {"prompt": 1}, 1, None, record)
    return status


def _row(metric):
    name = metric.name.removeprefix(PREFIX) + _SUFFIXES.get(metric.type, "")
    labels = sorted({label for sample in metric.samples for label in sample.labels} - {"le"})
    by = " by " + ", ".join(f"`{label}`" for label in labels) if labels else ""
    kind = " (histogram)" if metric.type == "histogram" else ""
    return f"| `{name}`{by}{kind} | {metric.documentation} |\n"


def metric_table():
    metrics = registry(_busy_status(), max_classes=100).collect()
    rows = [_row(metric) for metric in metrics if metric.name.startswith(PREFIX)]
    return "| name | meaning |\n|---|---|\n" + "".join(rows)
