from dataclasses import replace

import numpy as np
import pytest

from difffuzz.judge.sparse_structure import INCONSISTENT, OUT_OF_RANGE, REPEATED, UNSORTED, inspect
from difffuzz.model.outcome import RawSparse


def stored(indices, starts=None, *, layout=None, claims=True, padded=False, shape=(2, 3)):
    layout = layout or ("coo" if starts is None else "csr")
    values = np.arange(1.0, len(indices) + 1)
    starts = None if starts is None else np.array(starts)
    return RawSparse(
        layout, shape, np.array(indices, int), values, starts, (), claims, claims, padded
    )


@pytest.mark.parametrize(
    ("array", "defects", "holds"),
    [
        (stored([[0, 1], [1, 0]]), [], [[0, 1, 0], [2, 0, 0]]),
        (stored([[1, 0], [0, 1]]), [UNSORTED], [[0, 2, 0], [1, 0, 0]]),
        (stored([[0, 1], [0, 1]]), [REPEATED], [[0, 3, 0], [0, 0, 0]]),
        (stored([[1, 0], [0, 1], [1, 0]], claims=False), [], [[0, 2, 0], [4, 0, 0]]),
        (stored([[0, 3]]), [OUT_OF_RANGE], None),
        (stored([[0, -1]], claims=False), [OUT_OF_RANGE], None),
        (stored([[0, 1], [2, 3], [2, 3]], padded=True), [], [[0, 1, 0], [0, 0, 0]]),
        (stored([[], []], padded=True, shape=()), [REPEATED], 3),
        (stored([2, 0], [0, 1, 2]), [], [[0, 0, 1], [2, 0, 0]]),
        (stored([2, 0], [0, 2, 2]), [UNSORTED], [[2, 0, 1], [0, 0, 0]]),
        (stored([1, 0], [0, 1, 1, 2], layout="csc"), [], [[0, 0, 2], [1, 0, 0]]),
        (stored([2, 0], [0, 1, 1]), [INCONSISTENT], None),
        (stored([2, 0], [0, 3, 2]), [INCONSISTENT], None),
        (stored([2, 0], [0, 2]), [INCONSISTENT], None),
    ],
)
def test_inspection(array, defects, holds):
    inspection = inspect(array)
    assert list(inspection.defects) == defects
    assert (None if inspection.dense is None else inspection.dense.tolist()) == holds


def test_order_means_nothing_in_an_array_with_no_elements():
    hollow = replace(stored([[1], [0]], shape=(2, 0)), values=np.zeros((2, 0)))
    solid = replace(stored([[1], [0]], shape=(2, 1)), values=np.zeros((2, 1)))
    assert (list(inspect(hollow).defects), list(inspect(solid).defects)) == ([], [UNSORTED])


def test_a_coalescing_call_must_deliver_whatever_it_claims():
    array = stored([[0, 1], [0, 1]], claims=False)
    assert list(inspect(array, must_be_canonical=True).defects) == [REPEATED]


def test_zeros_pad_an_array_that_has_no_sparse_axes():
    array = stored([[], []], padded=True, shape=())
    array.values[1] = 0
    assert not inspect(array).defects
