import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from toolkit.graphs import reachable

NODES = st.integers(0, 7)


@given(st.lists(st.tuples(NODES, NODES)), st.sets(NODES))
def test_reachable_agrees_with_powers_of_the_adjacency_matrix(edges, starts):
    matrix, is_start = np.zeros((8, 8)), np.isin(range(8), list(starts))
    for source, target in edges:
        matrix[source, target] = 1
    paths = sum(np.linalg.matrix_power(matrix, length) for length in range(1, 9))
    sources, targets = [edge[0] for edge in edges], [edge[1] for edge in edges]
    assert reachable(sources, targets, is_start).tolist() == (is_start @ paths > 0).tolist()
