"""Short invented messages on a few subjects, for tests of grouping."""

import random
from itertools import product

from streamclf.records import Document

_PARTS = {
    "parcel": (
        ["My parcel", "The parcel", "Our parcel delivery", "That parcel shipment", "A parcel"],
        ["has not arrived", "is late", "was lost by the courier", "is stuck at the depot"],
    ),
    "password": (
        ["My password", "The login password", "Our password", "That password", "A new password"],
        ["is rejected", "will not reset", "does not let me sign in", "has locked my login"],
    ),
    "invoice": (
        ["My invoice", "The invoice", "Our monthly invoice", "That invoice", "An invoice"],
        ["has the wrong tax", "was billed twice", "shows an extra fee", "charges too much"],
    ),
    "recipe": (
        ["My recipe", "The soup recipe", "Our cake recipe", "That pasta recipe", "A recipe"],
        ["needs more garlic", "burns in the oven", "tastes too salty", "uses butter and flour"],
    ),
}
_ENDINGS = ["", " again", " today", " this week", " since Monday", ", sadly", ", I think"]
SUBJECTS = tuple(_PARTS)


def messages_on(subjects, each, seed=0):
    """`each` labelled documents on every subject, shuffled. A subject has 140 different texts."""
    rng, found = random.Random(seed), []
    for subject in subjects:
        texts = [f"{a} {b}{c}." for a, b, c in product(*_PARTS[subject], _ENDINGS)]
        for number, text in enumerate(rng.sample(texts, each)):
            found.append(Document(f"{subject}-{seed}-{number}", text, (subject,)))
    rng.shuffle(found)
    return found


def subject_of(id):
    return id.partition("-")[0]
