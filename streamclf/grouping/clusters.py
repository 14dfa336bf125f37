"""Clusters points: smooths them over their graph, cuts Ward's tree, and refines by k-means.

The cut is the one that the map equation prefers (Rosvall and Bergstrom, 2008): the one that
describes a random walk on the graph in the fewest bits.
"""

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.cluster.vq import kmeans, vq
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform
from scipy.special import entr

from streamclf.grouping.space import Points, unit
from streamclf.kernels.jit import Doubles, Floats, Ints

_SMOOTHINGS = 6
_MOST_IN_TREE = 2500
"""Ward's method needs the square of this in memory and time, during which it holds the GIL."""
_MOST_CHOSEN, _LEAST_MEAN_SIZE, _CUTS_TRIED = 500, 10, 60


def cluster(points: Points, count: int | None) -> Ints:
    """Each point's cluster, from 0. There are fewer than `count` if too many points are equal."""
    if len(points.meaning) == 1:
        return np.zeros(1, np.int64)
    graph = points.graph()
    links, smooth = graph + graph.T, points.meaning
    for _ in range(_SMOOTHINGS):
        smooth = unit(links @ smooth)
    leaves = smooth[sample(len(smooth), _MOST_IN_TREE)]
    tree, nearest_leaf = _tree(leaves), _nearest(smooth, leaves)
    most = np.clip(len(smooth) // _LEAST_MEAN_SIZE, 1, _MOST_CHOSEN)
    counts = np.geomspace(1, most, _CUTS_TRIED).astype(int)
    cuts = (_cut(tree, each)[nearest_leaf] for each in ([count] if count else np.unique(counts)))
    best = min(cuts, key=lambda each: _code_length(links, each))
    centres, _ = kmeans(smooth, membership(best) @ smooth, check_finite=False)
    return _renumbered(_nearest(smooth, centres))


def families(centres: Floats) -> Ints:
    """Put related clusters together, in about as many families as a family has clusters."""
    if len(centres) == 1:
        return np.zeros(1, np.int64)
    return _cut(_tree(unit(centres)), round(len(centres) ** 0.5))


def sample(size: int, most: int) -> Ints:
    """A fixed random choice of rows, in their order."""
    return np.sort(np.random.default_rng(0).permutation(size)[:most])


def membership(clusters: Ints) -> csr_array:
    """The matrix whose product with some rows is each cluster's mean row."""
    clusters = _renumbered(clusters)
    shares = 1 / np.bincount(clusters).astype(np.float32)
    return csr_array((shares[clusters], (clusters, np.arange(len(clusters)))))


def _tree(rows: Floats) -> Doubles:
    cosines = squareform(rows @ rows.T, checks=False)
    return np.asarray(ward(np.sqrt((2 - 2 * cosines).clip(0))))


def _cut(tree: Doubles, count: int) -> Ints:
    return _renumbered(fcluster(tree, count, "maxclust"))


def _nearest(rows: Floats, centres: Floats) -> Ints:
    """In parts, since `vq` holds the GIL and a matrix of all the distances."""
    parts = np.array_split(rows, 1 + len(rows) // 128)
    return np.concatenate([vq(part, centres, check_finite=False)[0] for part in parts])


def _renumbered(clusters: Ints) -> Ints:
    return np.unique(clusters, return_inverse=True)[1]


def _code_length(links: csr_array, clusters: Ints) -> float:
    """The map equation, less the term that is the same for every cut."""
    edges = links.tocoo()
    flow = edges.data * (edges.row != edges.col)
    flow = flow / (flow.sum() or 1)
    source = clusters[edges.row]
    visits = np.bincount(source, flow)
    exits = np.bincount(source, flow * (source != clusters[edges.col]))
    return float(2 * entr(exits).sum() - entr(exits.sum()) - entr(visits + exits).sum())
