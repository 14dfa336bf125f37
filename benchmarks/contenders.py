"""The programs under test. Each reads JSON Lines and writes one prediction a document.

Each predicts a document before it learns the label. The peers import their libraries only when
they run, so that a process holds nothing but its own contender.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

Contender = Callable[[Path, Path], None]

_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+")
_TO_WORDS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower()
_SCIKIT_LEARN_BATCH = 256
_RETRAINED_EVERY = 1000


def command(*arguments: object, output: Path = Path(os.devnull)) -> None:
    """Run a command of streamclf in this process."""
    from streamclf.cli.app import app

    with output.open("w") as file, redirect_stdout(file):
        app.main([*map(str, arguments), "--log-level", "error"], standalone_mode=False)


def streamclf(stream: Path, predictions: Path, flags: tuple[str, ...] = ()) -> None:
    command("replay", stream, "--predictions", predictions, "--json", *flags)


def vowpal_wabbit(
    stream: Path, predictions: Path, words: Callable[[str], bytes], bits: int
) -> None:
    """Convert to its format, then let its own C++ reader and writer do the rest."""
    import vowpalwabbit

    examples, numbers = predictions.with_suffix(".vw"), predictions.with_suffix(".numbers")
    classes: dict[str, int] = {}
    waiting: dict[str, bytes] = {}
    asked: list[str | None] = []  # The id of each example, or None for a late label.
    with examples.open("wb") as file:
        for message in messages_in(stream):
            late = "text" not in message
            features = waiting.pop(message["id"]) if late else words(message["text"])
            asked.append(None if late else message["id"])
            if "label" in message:
                number = classes.setdefault(message["label"], len(classes) + 1)
                file.write(b"%d | %b\n" % (number, features))
            else:
                waiting[message["id"]] = features
                file.write(b"| %b\n" % features)
    settings = ["--oaa", len(classes), "-b", bits, "-d", examples, "-p", numbers, "--quiet"]
    vowpalwabbit.Workspace(arg_list=list(map(str, settings))).finish()
    names = list(classes)
    answers = zip(asked, numbers.read_bytes().split(), strict=True)
    write_answers(predictions, ((name, names[int(number) - 1]) for name, number in answers if name))


def words_by_table(text: str) -> bytes:
    return text.encode().translate(_TO_WORDS)


def words_by_pattern(text: str) -> bytes:
    return " ".join(_WORD.findall(text.lower())).encode()


def river(stream: Path, predictions: Path) -> None:
    from river.feature_extraction import BagOfWords
    from river.naive_bayes import MultinomialNB

    bag: Any = BagOfWords()
    model: Any = MultinomialNB(alpha=0.05)  # type: ignore[no-untyped-call]

    def answers() -> Iterator[tuple[str, str | None]]:
        for message in messages_in(stream):
            counts = bag.transform_one(message["text"])  # Once, where a pipeline does it twice.
            yield message["id"], model.predict_one(counts)
            model.learn_one(counts, message["label"])

    write_answers(predictions, answers())


def scikit_learn(stream: Path, predictions: Path) -> None:
    """In small batches, since a call of `partial_fit` costs milliseconds whatever its size."""
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.linear_model import SGDClassifier

    messages = list(messages_in(stream))
    classes = sorted({message["label"] for message in messages})
    vectorizer = HashingVectorizer(n_features=2**18, binary=True)
    model = SGDClassifier(penalty=None, learning_rate="pa1", eta0=1.0, shuffle=False)
    answers: list[tuple[str, str | None]] = []
    unread = iter(messages)
    while batch := list(islice(unread, _SCIKIT_LEARN_BATCH)):
        vectors = vectorizer.transform(message["text"] for message in batch)
        labels = model.predict(vectors).tolist() if answers else [None] * len(batch)
        answers += zip((message["id"] for message in batch), labels, strict=True)
        model.partial_fit(vectors, [message["label"] for message in batch], classes=classes)
    write_answers(predictions, answers)


def linear_svm(examples: Sequence[dict[str, str]]) -> Any:
    """scikit-learn's `LinearSVC` on sublinear tf-idf, fitted to messages."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    words = TfidfVectorizer(token_pattern=_WORD.pattern, sublinear_tf=True)
    texts, labels = ([each[field] for each in examples] for field in ("text", "label"))
    return make_pipeline(words, LinearSVC(random_state=0)).fit(texts, labels)


def retrained_svm(stream: Path, predictions: Path) -> None:
    """Each part of the stream is answered by a new SVM, fitted to all that came before it."""
    messages = list(messages_in(stream))
    labels = [messages[0]["label"]] * min(len(messages), _RETRAINED_EVERY)
    for start in range(_RETRAINED_EVERY, len(messages), _RETRAINED_EVERY):
        texts = [each["text"] for each in messages[start : start + _RETRAINED_EVERY]]
        labels += linear_svm(messages[:start]).predict(texts).tolist()
    write_answers(predictions, zip((each["id"] for each in messages), labels, strict=True))


def messages_in(stream: Path) -> Iterator[dict[str, str]]:
    with stream.open("rb", buffering=1 << 16) as lines:
        yield from map(msgspec.json.Decoder().decode, lines)


def write_answers(path: Path, answers: Iterable[tuple[str, str | None]]) -> None:
    messages = [{"id": name, "label": label} for name, label in answers]
    path.write_bytes(msgspec.json.Encoder().encode_lines(messages))


DEFAULT = "streamclf"
WORDS_ONLY = "streamclf, no encoder"
PERCEPTRON = "streamclf, perceptron"
QUICK_WABBIT = "Vowpal Wabbit, for speed"
ACCURATE_WABBIT = "Vowpal Wabbit, for accuracy"
RIVER = "River"
RETRAINED_SVM = "linear SVM, retrained"
SLOW = RIVER, RETRAINED_SVM

CONTENDERS: dict[str, Contender] = {
    DEFAULT: streamclf,
    WORDS_ONLY: partial(streamclf, flags=("--encoder", "none")),
    PERCEPTRON: partial(streamclf, flags=("--learner", "perceptron")),
    "streamclf, winnow": partial(streamclf, flags=("--learner", "winnow")),
    QUICK_WABBIT: partial(vowpal_wabbit, words=words_by_table, bits=18),
    ACCURATE_WABBIT: partial(vowpal_wabbit, words=words_by_pattern, bits=24),
    "scikit-learn": scikit_learn,
    RIVER: river,
    RETRAINED_SVM: retrained_svm,
}
