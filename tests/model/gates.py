"""Drives a review gate with made-up answers."""

import numpy as np

from streamclf.kernels.codes import Codes
from streamclf.model.review import Evidence, Given


def mark(
    gate,
    confidences,
    right=None,
    traffic=True,
    tested=True,
    classes=None,
    ids=None,
    in_run=False,
    by_teacher=False,
):
    """The gate's marks for these answers. With `right`, it learns from the tested ones."""
    size, codes = len(confidences), Codes()
    chosen = codes.encode(zip(["a"] * size if classes is None else classes))
    ids = [f"t-{n}" for n in range(size)] if ids is None else list(ids)
    given = Given(
        ids, codes, chosen, confidences, np.zeros(size, np.uint8), np.zeros(size, np.bool_)
    )
    flags = traffic, right is not None and tested, True, in_run, right, False, False, True, False
    return gate.mark(
        given, Evidence(*(np.full(size, each, np.bool_) for each in (*flags, by_teacher)))
    )
