import pickle
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import porter
from porter.dumps import device
from porter.dumps.layouts import open_dump
from porter.dumps.loading import open_array
from porter.dumps.npy import UnreadableError
from tests.dumps import ascend
from tests.dumps.ascend import TIME, field, fractal_nz, fractal_z, nc1hwc0, slot, write_raw
from tests.dumps.writers import bfloat16, save, write_plain

quick = settings(max_examples=60, derandomize=True, database=None, deadline=None)


def ramp(*shape):
    return np.random.default_rng(0).permutation(np.prod(shape)).astype("f4").reshape(shape)


def read(tensor):
    array = pickle.loads(pickle.dumps(open_array(tensor)))
    return np.concatenate([block.copy() for block in array.blocks()]).reshape(array.shape)


def statuses(reference, candidate):
    return {row.name: row.status for row in porter.compare(reference, candidate).tensors}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("raw")


def test_inputs_come_before_outputs_in_the_payload(tmp_path):
    omitted = slot(np.zeros(0, "f4"), dtype=0)
    inputs = [slot(np.int64(5)), omitted, slot([True, False])]
    write_raw(tmp_path, "add", [slot(np.float16([1, 2])), slot(bfloat16([3, 100]))], inputs)
    dump = open_dump(tmp_path)
    assert [(t.key.direction, t.key.output, read(t).tolist()) for t in dump.tensors] == [
        ("input", 0, 5),
        ("input", 2, [True, False]),
        ("output", 0, [1, 2]),
        ("output", 1, [3, 100]),
    ]
    assert (dump.scheme, open_array(dump.tensors[3]).dtype) == ("ascend-raw", "bfloat16")


@quick
@given(
    format=st.sampled_from(["NC1HWC0", "FRACTAL_Z", "FRACTAL_NZ", "NCHW"]),
    axes=st.sampled_from(["NHWC", "NCHW", "HWCN"]),
    lengths=st.tuples(st.integers(1, 20), st.integers(1, 35), st.integers(1, 3), st.integers(1, 3)),
    block=st.sampled_from([8, 16, 32]),
    groups=st.sampled_from([1, 2, 5]),
    slab=st.sampled_from([300, device.SLAB]),
)
def test_device_formats_are_turned_back(folder, format, axes, lengths, block, groups, slab):
    groups = groups if format == "FRACTAL_Z" else 1
    sizes = dict(zip("NCHW", lengths, strict=True), N=lengths[0] * groups)
    values = ramp(*(sizes[axis] for axis in axes))
    stored = {
        "NC1HWC0": lambda: nc1hwc0(values, axes, block),
        "FRACTAL_Z": lambda: fractal_z(values, axes, block, groups),
        "FRACTAL_NZ": lambda: fractal_nz(values, block),
        "NCHW": lambda: ascend.as_nchw(values, axes),
    }[format]()
    path = write_raw(folder, "x", [slot(stored, format, values.shape, axes, groups=groups)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(device, "SLAB", slab)
        patch.setattr(device, "LARGEST_TILE", 2 * slab)
        np.testing.assert_array_equal(read(open_dump(path).tensors[0]), values)


def test_vectors_and_matrices_in_image_formats(tmp_path):
    bias, matrix = ramp(20), ramp(20, 40)
    outputs = [
        slot(nc1hwc0(bias.reshape(1, 20, 1, 1), "NCHW"), "NC1HWC0", bias.shape),
        slot(fractal_nz(bias[None]), "FRACTAL_NZ", bias.shape),
        slot(fractal_z(matrix[None, None], "HWCN"), "FRACTAL_Z", matrix.shape),
    ]
    tensors = open_dump(write_raw(tmp_path, "x", outputs)).tensors
    assert [read(t).tolist() for t in tensors] == [bias.tolist(), bias.tolist(), matrix.tolist()]


def test_memory_does_not_grow_with_the_tensor(tmp_path):
    size = 2048 * 2048 * 16
    empty = slot(
        np.zeros(0, "i1"),
        "NC1HWC0",
        (1, 1, 2048, 2048),
        "NCHW",
        shape=(1, 1, 2048, 2048, 16),
        size=size,
    )
    path = write_raw(tmp_path, "x", [empty])
    with path.open("ab") as file:
        file.truncate(file.tell() + size)
    array = open_array(open_dump(path).tensors[0])
    tracemalloc.start()
    count = sum(block.size for block in array.blocks())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2048 * 2048
    assert peak < size / 4


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "truncated within its header"),
        (b"\xff" * 64, "not a raw Ascend dump"),
        (b"\0" * 64, "no inputs or outputs"),
        (ascend.encode([slot(ramp(4))])[:20], "truncated within its header"),
        (ascend.encode([slot(ramp(4))])[:-1], "truncated, 1 bytes"),
        (ascend.encode([slot(ramp(4), size=1 << 62)]), "truncated"),
        (ascend.encode([slot(ramp(4), shape=(5,))]), "needs 20 bytes"),
        (ascend.encode([slot(ramp(4), shape=(2**64 - 1, 0))]), "impossible shape"),
        (ascend.encode([slot(ramp(4), shape=(1,) * 99)]), "over 32 axes"),
        (ascend.encode([slot(ramp(4), dtype=28)]), "its type, int4"),
        (ascend.encode([slot(ramp(4), "FRACTAL_NZ", (1 << 40, 4))]), "cannot turn FRACTAL_NZ"),
        (ascend.encode([(lambda _: field(3, 7), b"")]), "no inputs or outputs"),
        (ascend.encode([(lambda _: b"\xff" * 11, b"")]), "not a protobuf message"),
        (ascend.encode([(lambda _: b"", b"")] * 20_000), "over 16384 outputs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_fails_only_its_own_row(tmp_path, data, reason):
    write_plain(tmp_path / "cpu", {"bad": ramp(4), "good": ramp(4)})
    write_raw(tmp_path / "npu", "bad").write_bytes(data)
    write_raw(tmp_path / "npu", "good", [slot(ramp(4))], time=1)
    bad, good = porter.compare(tmp_path / "cpu", tmp_path / "npu").tensors
    assert (bad.status, good.status) == ("fail", "pass")
    assert reason in bad.reason


ARRAYS = arrays(
    st.sampled_from(["float32", "float16", "int8", "int32", "int64", "bool"]),
    array_shapes(min_dims=0, max_dims=4, max_side=3),
)


@quick
@given(st.lists(ARRAYS, max_size=2), st.lists(ARRAYS, min_size=1, max_size=2), st.data())
def test_a_file_reads_back_whole_and_a_cut_one_never_reads_wrong(folder, inputs, outputs, data):
    def contents(array):
        return array.dtype, array.shape, array.tobytes()

    written = [contents(array) for array in inputs + outputs]
    path = write_raw(folder, "x", [*map(slot, outputs)], [*map(slot, inputs)])
    assert [contents(read(tensor)) for tensor in open_dump(path).tensors] == written

    path.write_bytes(path.read_bytes()[: data.draw(st.integers(0, path.stat().st_size - 1))])
    *others, last = open_dump(path).tensors
    with pytest.raises(UnreadableError, match="truncated"):
        read(last)
    for tensor, expected in zip(others, written, strict=False):
        with suppress(UnreadableError):
            assert contents(read(tensor)) == expected


@settings(quick, max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 90), st.integers(0, 255)), min_size=1, max_size=3))
def test_no_damage_to_a_header_escapes_as_another_error(folder, changes):
    image = slot(nc1hwc0(ramp(1, 2, 2, 3), "NHWC"), "NC1HWC0", (1, 2, 2, 3), "NHWC")
    kernel = slot(
        fractal_z(ramp(1, 1, 2, 4), "HWCN", groups=2), "FRACTAL_Z", (1, 1, 2, 4), groups=2
    )
    path = write_raw(folder, "x", [image], [kernel])
    data = bytearray(path.read_bytes())
    for position, byte in changes:
        data[position] = byte
    path.write_bytes(data)
    tensors = open_dump(path).tensors
    assert tensors
    for tensor in tensors:
        with suppress(UnreadableError):
            array = open_array(tensor)
            assert sum(block.size for block in array.blocks()) == array.size <= len(data)


@pytest.mark.parametrize("axes", ["NHWC", "NCHW"])
@pytest.mark.parametrize("raw", [True, False])
def test_the_reference_settles_an_open_order_of_axes(tmp_path, axes, raw):
    values = ramp(2, 5, 5, 5)
    write_plain(tmp_path / "cpu", {"same": values, "negated": values})
    for name, stored in {"same": nc1hwc0(values, axes), "negated": -nc1hwc0(values, axes)}.items():
        if raw:
            write_raw(tmp_path / "npu", name, [slot(stored, "NC1HWC0", values.shape)])
        else:
            save(tmp_path / "npu" / f"Op.{name}.1.{TIME}.output.0.npy", stored)
    assert statuses(tmp_path / "cpu", tmp_path / "npu") == {"same": "pass", "negated": "fail"}


def test_converted_files_in_device_layout_take_the_other_sides_shape(tmp_path):
    originals = {"z": ramp(3, 3, 5, 20), "nz": ramp(2, 20, 40), "cut": ramp(7, 7)}
    stored = {
        "z": fractal_z(originals["z"], "HWCN"),
        "nz": fractal_nz(originals["nz"]),
        "cut": np.pad(originals["cut"], (0, 1))[None, None],
    }
    write_plain(tmp_path / "cpu", originals)
    for name, values in stored.items():
        save(tmp_path / "npu" / f"Op.{name}.1.2.{TIME}.output.0.npy", values)
    expected = {"z": "pass", "nz": "pass", "cut": "fail"}
    assert statuses(tmp_path / "cpu", tmp_path / "npu") == expected
    assert statuses(tmp_path / "npu", tmp_path / "cpu") == expected


def test_a_fused_op_is_named_after_the_tensor_that_it_stands_for(tmp_path):
    for time, name in enumerate(["convrelu", "trans_1"]):
        write_raw(tmp_path, name, [slot(ramp(2), origin="block/Relu")], time=time)
    write_raw(tmp_path, "cast", [slot(ramp(2), origin="pool")], time=2)
    write_raw(tmp_path, "pool", [slot(ramp(2))], time=3)
    names = [tensor.key.name for tensor in open_dump(tmp_path).tensors]
    assert names == ["block_Relu", "trans_1", "cast", "pool"]


def test_ascend_folders_give_ranks_and_steps(tmp_path):
    write_raw(tmp_path / "20240101120000/4/ge_default_1/1/0", "x", [slot(ramp(2))])
    write_raw(tmp_path / "20240101120003/5/ge_default_1/2/9", "x_lxslice0", [slot(ramp(2))], time=1)
    dump = open_dump(tmp_path)
    assert [tensor.key.place for tensor in dump.tensors] == [(0, 0), (1, 9)]
    assert "in slices" in dump.warnings[0]


def test_a_log_is_not_taken_for_a_damaged_raw_file(tmp_path):
    write_raw(tmp_path, "x", [slot(ramp(2))]).rename(tmp_path / "Op.x.1.2")
    (tmp_path / "events.out.tfevents.1700000000.host.4242.0").write_bytes(b"\x18" + bytes(40))
    dump = open_dump(tmp_path)
    assert [tensor.name for tensor in dump.tensors] == ["x"]
    assert "skipped" in dump.warnings[0]
