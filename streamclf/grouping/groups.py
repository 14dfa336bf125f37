"""Groups texts, and describes each group by its telling terms and its typical texts."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from scipy.sparse.linalg import norm

from streamclf.grouping.clusters import cluster, families, membership, sample
from streamclf.grouping.space import Points, Space, unit
from streamclf.grouping.terms import Terms, draft_name, make_distinct
from streamclf.kernels.jit import Ints

_MOST_CLUSTERED = 8000
"""Any further texts join the group with the nearest centre."""
_PLACED_AT_ONCE = 2048
_TYPICAL, _TYPICAL_SHARE = 20, 0.8
"""Typical texts are spread over this share of a group: the very nearest would teach little."""


class Group(Struct):
    """Texts on one subject. A text is known by its place among those that were given."""

    name: str
    terms: list[str]
    members: Ints
    typical: list[int]
    """Distinct texts from the group's centre outwards."""
    family: int
    """A number that related groups share."""


def group_texts(
    texts: Sequence[str], count: int | None = None, background: Sequence[str] = ()
) -> list[Group]:
    """Put every text in a group, the largest group first. The result is the same on every run.

    `background` are other texts of the same stream, against which a term is telling.
    """
    if not texts:
        return []
    sampled = sample(len(texts), _MOST_CLUSTERED)
    space = Space([*(texts[row] for row in sampled), *background])
    points = space.points.rows(slice(len(sampled)))
    found = cluster(points, count)
    centres, terms = _centres(points, found), Terms(space)
    clusters = np.full(len(texts), -1)
    clusters[sampled] = found
    rest = np.flatnonzero(clusters < 0)
    for start in range(0, len(rest), _PLACED_AT_ONCE):
        rows = rest[start : start + _PLACED_AT_ONCE]
        clusters[rows] = space.place([texts[row] for row in rows]).nearest(centres, 1)[0][:, 0]
    groups = []
    for number, family in enumerate(families(centres.meaning).tolist()):
        rows, members = np.flatnonzero(found == number), np.flatnonzero(clusters == number)
        centre = centres.rows(slice(number, number + 1))
        [order], _ = centre.nearest(points.rows(rows), len(rows))
        typical = _typical(sampled[rows[order]], texts)
        scores = terms.telling(rows, centre.meaning[0])
        groups.append(Group(draft_name(scores), [*scores], members, typical, family))
    groups.sort(key=lambda group: -len(group.members))
    for group, name in zip(groups, make_distinct(each.name for each in groups), strict=True):
        group.name = name
    return groups


def _centres(points: Points, clusters: Ints) -> Points:
    mean = membership(clusters)
    words = mean @ points.words
    words.data /= np.repeat(norm(words, axis=1), np.diff(words.indptr))
    return Points(unit(mean @ points.meaning), words)


def _typical(rows: Ints, texts: Sequence[str]) -> list[int]:
    first: dict[str, int] = {}
    for row in rows.tolist():
        first.setdefault(texts[row].casefold(), row)
    nearer = [*first.values()][: max(_TYPICAL, round(_TYPICAL_SHARE * len(first)))]
    places = np.linspace(0, len(nearer) - 1, min(_TYPICAL, len(nearer))).round()
    return [nearer[int(place)] for place in places]
