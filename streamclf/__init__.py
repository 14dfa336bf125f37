"""A streaming text classifier."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamclf.api.classifier import Classifier
    from streamclf.api.compare import compare
    from streamclf.api.discover import discover, suggest
    from streamclf.api.estimator import SklearnClassifier as SklearnClassifier
    from streamclf.api.examples import KeptExamples

__all__ = ["Classifier", "KeptExamples", "compare", "discover", "suggest"]

_MODULES = {
    "Classifier": "streamclf.api.classifier",
    "KeptExamples": "streamclf.api.examples",
    "compare": "streamclf.api.compare",
    "discover": "streamclf.api.discover",
    "suggest": "streamclf.api.discover",
    "SklearnClassifier": "streamclf.api.estimator",
}


def __getattr__(name: str) -> object:
    # River and numba take seconds to import, and the command line often needs neither.
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
