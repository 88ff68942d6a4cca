import zlib

import pytest

from porter.dumps.layouts import open_dump
from porter.dumps.model import Source
from porter.errors import PorterError
from tests.dumps.writers import save, write_plain, write_recording


def keys(path):
    return [(*tensor.key.place, *tensor.key[1:4]) for tensor in open_dump(path).tensors]


@pytest.mark.parametrize(
    ("file", "key"),
    [
        ("dense_MatMul.1.1700000000000000.npy", (0, None, "dense_MatMul", 1, 0)),
        ("block.2.conv.0.17.npy", (0, None, "block_2_conv", 0, 0)),
        ("logits.npy", (0, None, "logits", 0, 0)),
        ("rank_3/step_12/x.0.1.npy", (3, 12, "x", 0, 0)),
        ("3/x.0.1.npy", (0, 3, "x", 0, 0)),
        ("step_2/3/x.0.1.npy", (0, 2, "x", 0, 0)),
        ("20240101120000/x.0.1.npy", (0, None, "x", 0, 0)),
        ("rank_1/Net/2/7/Add.x.0.0.1.output.0.DefaultFormat.npy", (1, 7, "x", 0, 0)),
        ("step7/net/rank1/x.0.1.npy", (1, 7, "x", 0, 0)),
    ],
)
def test_names_and_folders_make_the_key(tmp_path, file, key):
    save(tmp_path / file, 1.0)
    assert keys(tmp_path) == [key]


def test_timestamps_order_tensors_and_number_repeats(tmp_path):
    write_plain(tmp_path, [("z", 0), ("a", 1), ("z", 2)], start=9)
    assert keys(tmp_path) == [(0, None, "z", 0, 0), (0, None, "a", 0, 0), (0, None, "z", 0, 1)]


def test_names_without_timestamps_go_in_natural_order(tmp_path):
    for name in ("layer10", "layer2"):
        save(tmp_path / f"{name}.npy", 1.0)
    assert [key[2] for key in keys(tmp_path)] == ["layer2", "layer10"]


def test_other_files_are_named_in_a_warning_unless_hidden(tmp_path):
    write_plain(tmp_path, {"x": 1.0})
    (tmp_path / "._x.0.1000.npy").write_bytes(b"resource fork")
    (tmp_path / "1661161433974220186").write_bytes(b"")
    dump = open_dump(tmp_path)
    assert len(dump.tensors) == 1
    assert dump.warnings == (
        f"skipped {tmp_path / '1661161433974220186'}: "
        "neither .npy nor named like a raw Ascend dump",
    )


def test_links_are_followed_but_not_in_circles(tmp_path):
    write_plain(tmp_path / "elsewhere", {"x": 1.0})
    root = tmp_path / "dump"
    root.mkdir()
    (root / "step_4").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "back").symlink_to(root)
    assert keys(root) == [(0, 4, "x", 0, 0)]


def test_a_recording_is_read_from_its_manifests(tmp_path):
    write_recording(tmp_path, {3: {"z": 1.0, "a": 2.0}}, notes=["compiled"])
    write_recording(tmp_path, {3: {"z": 1.0}}, rank=1)
    dump = open_dump(tmp_path)
    assert keys(tmp_path) == [(0, 3, "z", 0, 0), (0, 3, "a", 0, 0), (1, 3, "z", 0, 0)]
    assert dump.tensors[1].source == Source(file="train.py", line=11)
    assert dump.notes == ("compiled",)
    assert open_dump(tmp_path / "rank_1").tensors[0].role == "output"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 3, "tensor_count": "elsewhere"}, "has version 3"),
        ({"status": "running"}, "incomplete: the run was killed"),
        ({"status": "failed", "error": "No space left"}, "incomplete: No space left"),
        ({"tensor_count": None}, 'damaged: "tensor_count" is missing'),
        ({"tensor_count": 2}, "counts 2 tensors, but tensors.jsonl lists 1"),
        ({"version": 1}, 'damaged: "tensors" is missing'),
        ({"version": 1, "tensors": [3]}, "damaged"),
        ({"entry": {"step": "0"}}, '"step" should be int'),
        ({"entry": {"file": "../x.npy"}}, "outside the recording"),
        ({"tensor_count": 0}, "holds no tensors"),
    ],
)
def test_an_unusable_recording_is_refused(tmp_path, changes, message):
    write_recording(tmp_path, {0: {"x": 1.0}}, **changes)
    with pytest.raises(PorterError, match=message):
        open_dump(tmp_path)


@pytest.mark.parametrize("text", [b"", b'{"version": 1, "sta', b"[]", b"\xff\xfe\xfd"])
def test_a_manifest_that_is_not_one_is_refused(tmp_path, text):
    write_recording(tmp_path, {0: {"x": 1.0}})
    (tmp_path / "rank_0" / "manifest.json").write_bytes(text)
    with pytest.raises(PorterError, match="is damaged"):
        open_dump(tmp_path)


def test_a_recording_without_its_index_is_refused(tmp_path):
    write_recording(tmp_path, {0: {"x": 1.0}})
    (tmp_path / "rank_0" / "tensors.jsonl").unlink()
    with pytest.raises(PorterError, match=r"incomplete: .*tensors\.jsonl is missing"):
        open_dump(tmp_path)


@pytest.mark.parametrize(
    ("code", "folders", "expected"),
    [
        ("y = net(x)", [], "checkout"),
        ("of_another_project()", [], "recorded"),
        ("y = net(x)", ["recorded"], "recorded"),
    ],
)
def test_a_source_is_in_the_project_or_in_a_checkout_with_the_same_lines(
    tmp_path, monkeypatch, code, folders, expected
):
    entry = {"source": {"file": "train.py", "line": 1}, "line_crc": zlib.crc32(b"y = net(x)")}
    project = str(tmp_path / "recorded")
    write_recording(tmp_path / "npu", {0: {"x": 1.0}}, entry=entry, project=project)
    for folder in ("checkout/docs", *folders):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "checkout" / "train.py").write_text(code)
    monkeypatch.chdir(tmp_path / "checkout" / "docs")
    source = open_dump(tmp_path / "npu").tensors[0].source
    assert source.file == str(tmp_path / expected / "train.py")


def test_a_rank_without_its_manifest_is_refused(tmp_path):
    write_recording(tmp_path, {0: {"x": 1.0}})
    write_plain(tmp_path / "rank_1" / "step_0", {"x": 1.0})
    with pytest.raises(PorterError, match=r"incomplete: .*rank_1.* is missing"):
        open_dump(tmp_path)


def test_a_recording_is_not_mistaken_for_plain_files_from_above(tmp_path):
    write_recording(tmp_path / "gpu", {0: {"x": 1.0}}, status="running")
    with pytest.raises(PorterError, match=r"name .*gpu instead"):
        open_dump(tmp_path)


def test_a_missing_or_empty_folder_is_refused(tmp_path):
    with pytest.raises(PorterError, match="does not exist"):
        open_dump(tmp_path / "absent")
    with pytest.raises(PorterError, match="holds no tensors"):
        open_dump(tmp_path)
