"""Terms for the fields that a document has besides its text."""

import math

from streamclf.records import Fields
from streamclf.text.characters import MOST_NORMALIZED, fold, within_bound


def field_terms(fields: Fields) -> list[str]:
    """Name each value as a term. A number also gives ranges, so that near numbers share terms.

    >>> field_terms((("channel", "Mail"), ("amount", 30.0)))
    ['channel=mail', 'amount=30', 'amount≈22.6..32', 'amount≈16..32', 'amount≈16..64']
    """
    terms, room = [], MOST_NORMALIZED
    for name, value in fields:
        if isinstance(value, str):
            if room > 0:
                terms.append(f"{name}={fold(within_bound(value))}")
                room -= len(terms[-1])
            continue
        terms.append(f"{name}={value:.15g}")
        if 1e-300 < abs(value) < 1e300:
            terms += [f"{name}≈{_range(value, ratio)}" for ratio in (math.sqrt(2), 2, 4)]
    return terms


def _range(value: float, ratio: float) -> str:
    low = math.copysign(ratio ** math.floor(math.log(abs(value), ratio)), value)
    return f"{low:.3g}..{low * ratio:.3g}"
