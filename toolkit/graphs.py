"""Reachability in a directed graph whose nodes are numbered from 0."""

import numpy as np
import numpy.typing as npt


def reachable(
    sources: npt.ArrayLike, targets: npt.ArrayLike, starts: npt.ArrayLike
) -> npt.NDArray[np.bool_]:
    """For each node, whether a path of one edge or more leads to it from a starting node.

    Args:
        sources: The node at which each edge begins.
        targets: The node at which each edge ends.
        starts: For each node, whether paths may start there.
    """
    is_start = np.asarray(starts, dtype=bool)
    by_source = np.argsort(np.asarray(sources), kind="stable")
    sorted_targets = np.asarray(targets, dtype=np.int64)[by_source]
    # The edges of node n are those from first_edge[n] up to first_edge[n + 1].
    first_edge = np.searchsorted(np.asarray(sources)[by_source], np.arange(len(is_start) + 1))

    reached = np.zeros(len(is_start), dtype=bool)
    frontier = np.flatnonzero(is_start)
    while len(frontier):
        neighbours = sorted_targets[ranges(first_edge[frontier], first_edge[frontier + 1])]
        frontier = np.unique(neighbours[~reached[neighbours]])
        reached[frontier] = True
    return reached


def ranges(starts: npt.NDArray[np.int64], stops: npt.NDArray[np.int64]) -> npt.NDArray[np.int64]:
    """Several ranges, end to end.

    >>> ranges(np.array([2, 7]), np.array([4, 10])).tolist()
    [2, 3, 7, 8, 9]
    """
    lengths = stops - starts
    position_of_first = np.cumsum(lengths) - lengths
    return np.asarray(np.arange(lengths.sum()) + np.repeat(starts - position_of_first, lengths))
