"""The learners, by name. Each is imported only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import msgspec

from streamclf.errors import SettingsError
from streamclf.settings import LearnerSpec

if TYPE_CHECKING:
    from streamclf.learners.base import Learner

_CLASSES = {
    "perceptron": "perceptron.Perceptron",
    "winnow": "winnow.Winnow",
    "naive-bayes": "naive_bayes.NaiveBayes",
    "knn": "knn.NearestNeighbours",
    "arow": "arow.Arow",
    "rocchio": "rocchio.Rocchio",
    "bernoulli-nb": "bernoulli_nb.BernoulliNaiveBayes",
    "svm": "svm.Svm",
    "kernel-perceptron": "kernel_perceptron.KernelPerceptron",
    "tree": "tree.Tree",
    "mlp": "mlp.Mlp",
}
NAMES = tuple(_CLASSES)

_DEFAULT = ("perceptron", "winnow", "naive-bayes", "knn")


def default_learners(multi_label: bool) -> tuple[LearnerSpec, ...]:
    return tuple(name for name in _DEFAULT if learner_class(name).multi_label or not multi_label)


def learner_class(spec: LearnerSpec) -> "type[Learner[Any]]":
    name = spec.partition(":")[0]
    if name not in _CLASSES:
        raise SettingsError(f"There is no learner {name!r}. Choose from: {', '.join(NAMES)}.")
    module, class_name = _CLASSES[name].split(".")
    return getattr(import_module(f"{__name__}.{module}"), class_name)  # type: ignore[no-any-return]


def build(spec: LearnerSpec) -> "Learner[Any]":
    """Make a new learner from a spec such as `knn:k=5,window=20000`."""
    learner = learner_class(spec)
    pairs = (pair.partition("=") for pair in spec.partition(":")[2].split(",") if pair)
    given = {key.strip().replace("-", "_"): value.strip() for key, _, value in pairs}
    try:
        return learner(msgspec.convert(given, learner.Settings, strict=False))
    except msgspec.ValidationError as error:
        offered = ", ".join(learner.Settings.__struct_fields__).replace("_", "-")
        raise SettingsError(f"Learner {spec!r}: {error}. Its settings are: {offered}.") from None
