import numpy as np
from numpy.testing import assert_array_equal

from porter.runtime.project import ProjectPaths
from porter.runtime.replay import storage
from porter.runtime.replay.trace import Call, Capture, Trace, Value

LARGE = np.arange(4096, dtype="f")


def write(writer, folder, step, arrays):
    values = [Value("result", "float32") for _ in arrays]
    (folder / f"step_{step}").mkdir(exist_ok=True)
    trace = Trace([Call("op", "one", "One", outputs=values)])
    writer.write(f"step_{step}", Capture(trace, dict(zip(values, arrays, strict=True)).get))
    read = storage.read(folder, step)
    for value, array in zip(read.trace.calls[0].outputs, arrays, strict=True):
        if array is None:
            assert value not in read.places
        else:
            assert_array_equal(read.array(value), array, strict=True)


def test_equal_bytes_are_stored_once(tmp_path):
    spent = []
    writer = storage.TraceWriter(tmp_path, ProjectPaths(""), spent.append)
    (tmp_path / "step_0").mkdir()
    np.save(tmp_path / "step_0/dumped.npy", LARGE)
    writer.offer(LARGE, "step_0/dumped.npy")
    nearly = np.where(LARGE == 1, np.nan, LARGE)
    write(writer, tmp_path, 0, [LARGE.copy(), LARGE.reshape(64, 64), nearly, nearly.copy()])
    write(writer, tmp_path, 1, [LARGE.copy(), nearly.copy()])
    assert spent == [nearly.nbytes]


def test_any_array_comes_back_as_it_was(tmp_path):
    writer = storage.TraceWriter(tmp_path, ProjectPaths(""), lambda _: None)
    square = LARGE.reshape(64, 64)
    odd = [np.zeros((0, 3), "f"), np.array(2.5), np.array([b"a", b"bcd"]), LARGE > 7, None]
    write(writer, tmp_path, 0, [square, square.T, *odd])
