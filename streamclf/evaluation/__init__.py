"""Prequential evaluation: `Evaluation` counts outcomes, and `Figures` is a snapshot of it."""

from streamclf.evaluation.evaluation import Evaluation, EvaluationSettings, Outcomes
from streamclf.evaluation.figures import Event, Figures, ModelStatus

__all__ = ["Evaluation", "EvaluationSettings", "Event", "Figures", "ModelStatus", "Outcomes"]
