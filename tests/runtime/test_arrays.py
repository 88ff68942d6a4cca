import numpy as np
import pytest

from porter.runtime.arrays import Stored, dense, unscaled, write


def test_dense_adds_up_the_rows_of_a_sparse_gradient():
    rows = np.ones((3, 2), np.float32)
    assert dense(rows, np.array([2, 0, 2]), (3, 2)).tolist() == [[1, 1], [0, 0], [2, 2]]
    assert dense(rows, None, (3, 2)) is rows


def test_unscaled_keeps_what_a_half_type_would_lose():
    array, dtype, _ = unscaled(np.float16(2**-14), 2.0**20)
    assert (array.tolist(), array.dtype, dtype) == (2**-34, np.float32, "float16")


def test_unscaled_keeps_the_type_and_the_writer():
    value = Stored(np.array([8, np.inf], np.float32), "bfloat16", print)
    array, *rest = unscaled(value, np.array(4.0))
    assert (array.tolist(), array.dtype, rest) == ([2, np.inf], np.float32, ["bfloat16", print])
    assert unscaled(value, None) is value


@pytest.mark.parametrize(
    "array",
    [
        np.array(1.5, np.float16),
        np.arange(6).reshape(2, 3).T,
        np.arange(6.0)[::2],
        np.zeros((0, 3), bool),
        np.array([b"", b"text"]),
        np.array([1j]),
    ],
    ids=repr,
)
def test_numpy_loads_what_is_written(array, tmp_path):
    write(str(tmp_path / "a.npy"), array)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), array, strict=True)
