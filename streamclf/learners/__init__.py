"""The learners, by name. A learner's module is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import msgspec

from streamclf.errors import SettingsError
from streamclf.settings import NO_ENCODER, STATIC, LearnerSpec, ModelSettings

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
    "dense-centroid": "dense_centroid.DenseCentroid",
    "dense-logistic": "dense_logistic.DenseLogistic",
    "dense-knn": "dense_knn.DenseNeighbours",
}
NAMES = tuple(_CLASSES)

DENSE = ("dense-centroid", "dense-logistic", "dense-knn")
"""The learners that need an encoder."""

_SPARSE_DEFAULT = ("perceptron", "winnow", "naive-bayes", "knn")


def default_learners(settings: ModelSettings) -> tuple[LearnerSpec, ...]:
    specs = [*_SPARSE_DEFAULT]
    if settings.encoder not in (STATIC, NO_ENCODER):
        specs += [f"{name}:static=true" for name in DENSE]
    return tuple(spec for spec in (*specs, *DENSE) if can_run(spec, settings))


def can_run(spec: LearnerSpec, settings: ModelSettings) -> bool:
    """Whether the learner can take the model's labels, and has the vectors that it reads."""
    has_vectors = settings.encoder != NO_ENCODER or spec.partition(":")[0] not in DENSE
    return has_vectors and (learner_class(spec).multi_label or not settings.multi_label)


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
