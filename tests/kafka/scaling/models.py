"""Models cut into pieces without a learner."""

import json
from unittest.mock import patch

from msgspec.structs import replace

from streamclf.messages import MessageSettings
from streamclf.model.model import Model
from streamclf.model.review import ReviewGate
from streamclf.settings import ModelSettings, ReviewSettings
from streamclf.state.formats import MODEL, Format
from streamclf.task.scorer import Scorer
from streamclf_connectors.kafka.decoding import Decoding
from streamclf_connectors.kafka.scaling import model_chunks
from streamclf_connectors.synthetic import tickets


def trained(examples, learners=("perceptron",)):
    model = Model(ModelSettings(learners=learners))
    model.process(list(tickets(examples, 0)))
    return Scorer(model, ReviewGate(ReviewSettings()))


def pieces_of(scorer, newer=False):
    """Small pieces, so that there are several. A `newer` model file is in the next format."""
    written_as = Format(MODEL.kind, (*MODEL.migrations, dict)) if newer else MODEL
    with patch.object(model_chunks, "MODEL", written_as):
        snapshot = scorer.snapshot(scoring_only=True)
        return model_chunks.split_model(
            snapshot, Decoding(MessageSettings(), False, False), "model", largest_message=8000
        )


def with_manifest(messages, **changes):
    [(name, manifest)] = messages[0].headers
    headers = [(name, json.dumps(json.loads(manifest) | changes).encode())]
    return [replace(message, headers=headers) for message in messages]
