"""What the fork server of `forked` loads once: the service's modules, and the kernels."""

import streamclf_connectors.http.app
import streamclf_connectors.http.server
import streamclf_connectors.kafka.service  # noqa: F401
from streamclf.service.startup import warm_up
from streamclf.settings import ModelSettings

warm_up(ModelSettings(learners=("perceptron",)))
