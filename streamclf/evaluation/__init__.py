"""Prequential evaluation: `Evaluation` counts outcomes, and `Figures` is a snapshot of counts."""

from streamclf.evaluation.evaluation import Evaluation, EvaluationSettings
from streamclf.evaluation.figures import Event, Figures, ModelStatus
from streamclf.evaluation.outcomes import Answered, Outcomes

__all__ = [
    "Answered",
    "Evaluation",
    "EvaluationSettings",
    "Event",
    "Figures",
    "ModelStatus",
    "Outcomes",
]
