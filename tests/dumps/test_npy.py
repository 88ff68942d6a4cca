import numpy as np
import pytest

from porter.dumps.loading import open_array
from porter.dumps.model import Key, RankStep, Tensor
from porter.dumps.npy import BLOCK, UnreadableError
from tests.dumps.writers import bfloat16, save

GRID = np.arange(300 * 500).reshape(300, 500)


def opened(path, dtype=None):
    return open_array(Tensor(key=Key(RankStep(), "x", 0), path=path, dtype=dtype))


def read(array):
    return [value for block in array.blocks() for value in block.tolist()]


@pytest.mark.parametrize(
    "values",
    [
        GRID.astype("<f4"),
        GRID.astype(">f8"),
        np.asfortranarray(GRID),
        np.float16(1.5),
        np.zeros((0, 3)),
        np.array([True, False]),
        np.array([1 + 2j]),
        np.array(["text", "文本"]),
    ],
    ids=lambda values: f"{values.dtype.str}{values.shape}",
)
def test_blocks_hold_the_values_in_row_major_order(tmp_path, values):
    array = opened(save(tmp_path / "x.npy", values))
    assert array.shape == values.shape
    assert read(array) == values.ravel().tolist()
    assert all(block.size <= BLOCK for block in array.blocks())


@pytest.mark.parametrize(
    ("stored", "declared"),
    [
        (bfloat16([1.5, -3e38]), None),
        (bfloat16([1.5, -3e38]).view("<u2"), "bfloat16"),
        (np.float32([1.5, -3e38]), "bfloat16"),
    ],
)
def test_bfloat16_is_read_however_it_was_stored(tmp_path, stored, declared):
    array = opened(save(tmp_path / "x.npy", stored), declared)
    assert (array.dtype, array.holds_floats) == ("bfloat16", True)
    assert read(array) == pytest.approx([1.5, -3e38], rel=1e-2)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "truncated"),
        (lambda data: data + data, "too long"),
        (lambda data: data[:30], "header is damaged"),
        (lambda data: data.replace(b"}", b"("), "header is damaged"),
        (lambda data: data.replace(b"<f8", b"<q9"), "header is damaged"),
        (lambda data: b"", "not a .npy file"),
        (lambda data: b"PK" + data, "not a .npy file"),
    ],
)
def test_a_damaged_file_says_what_is_wrong(tmp_path, damage, message):
    path = save(tmp_path / "x.npy", np.ones(4))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UnreadableError, match=message):
        opened(path)


@pytest.mark.parametrize(
    ("values", "message"),
    [(np.array([{}, None]), "pickled"), (np.zeros(2, "f4,i4"), "neither numbers nor text")],
)
def test_objects_and_records_are_refused(tmp_path, values, message):
    with pytest.raises(UnreadableError, match=message):
        opened(save(tmp_path / "x.npy", values))
