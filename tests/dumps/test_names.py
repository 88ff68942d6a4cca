import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import porter
from porter.dumps.layouts import open_dump
from porter.dumps.loading import open_array
from porter.dumps.names import parse_file_name, parse_together
from tests.dumps.writers import bfloat16, save, write_plain

REAL = Path(__file__).parents[2] / "fixtures" / "dumps"
quick = settings(max_examples=200, derandomize=True, database=None, deadline=None)

FORMS = {
    "{name}.{output}.{time}.npy": "tensorflow",
    "{name}:{output}.{time}.npy": "tensorflow",
    "{name}_float32_{time}.npy": "tensordump",
    "Op.{name}.3.0.{time}.output.{output}.DefaultFormat.Float32.npy": "mindspore",
    "Op.{name}.3.0.{time}.input.{output}.NC1HWC0.bfloat16.npy": "mindspore",
    "Op.{name}.3.0.{time}.output.{output}.DefaultFormat.npy": "mindspore",
    "Op.{name}.3.{time}.output.{output}.npy": "ascend-converted",
    "Op.{name}.3.0.{time}.input.{output}.2x20x3x3.npy": "ascend-converted",
    "Op.{name}.3.0.{time}.output.{output}.FRACTAL_NZ.npy": "ascend-converted",
    "Op.{name}.3.0.{time}.1.2.3.4.output.{output}.npy": "ascend-converted",
    "Op.{name}.3.{time}": "ascend-raw",
    "Op.{name}.3.0.{time}": "ascend-raw",
    "Op.{name}.0.3.{time}.1.2.3.4": "ascend-raw",
}


@quick
@given(
    form=st.sampled_from(list(FORMS)),
    name=st.lists(st.sampled_from(["a", "0", "_", "-", "层", "_int8_", "input", ".b"]), min_size=1),
    output=st.integers(0, 99),
    time=st.integers(10**15, 10**16 - 1),
)
def test_every_scheme_gives_back_its_fields(form, name, output, time):
    name = "".join(name)
    file = parse_file_name(form.format(name=name, output=output, time=time))
    direction = "input" if ".input." in form else "output"
    assert file[:5] == (FORMS[form], name, output if "{output}" in form else 0, time, direction)


@quick
@given(st.text("a0._:x\n²٣", min_size=1, max_size=40))
def test_no_npy_file_is_lost(stem):
    assert parse_together([f"{stem}.npy"])[0].name


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["0_add", "1_add", "2_conv_1"], ["add", "add", "conv_1"]),
        (["0_add_Float32", "1_a_b_BFloat16", "2_c_Bool"], ["add", "a_b", "c"]),
        (["0_add_CNode_12_in_rank_0", "1_add_12_all_0_Int8", "add_in_int8_2"], ["add_in"] * 3),
        (["0_weight", "0_bias"], ["0_weight", "0_bias"]),
        (["0_weight", "labels"], ["0_weight", "labels"]),
        (["01_conv", "02_conv"], ["01_conv", "02_conv"]),
    ],
)
def test_tensordump_names_of_every_release(files, names):
    assert [file.name for file in parse_together([f"{file}.npy" for file in files])] == names


def test_real_tensordump_files_go_in_the_order_of_their_ids():
    dump = open_dump(REAL / "mindspore-tensordump")
    assert (dump.scheme, dump.ordered, dump.warnings) == ("tensordump", True, ())
    names = [tensor.name for tensor in dump.tensors]
    assert " ".join(names) == "add add fn io a.b_1 p_step0 t t t t scalar outside g p_step0"
    assert dump.tensors[5].key.place == (0, 0)
    assert open_array(dump.tensors[7]).dtype == "bfloat16"


def test_real_mindspore_dumps_pair():
    a, b = REAL / "mindspore-builtin/a", REAL / "mindspore-builtin/b"
    dump = open_dump(a)
    assert (dump.scheme, dump.warnings) == ("mindspore", ())
    assert [(t.op, t.key.direction, t.key.output, *t.key.place) for t in dump.tensors] == [
        ("ReLU", "input", 0, 0, 0),
        ("ReLU", "output", 0, 0, 0),
        ("BiasAdd", "input", 0, 0, 0),
        ("BiasAdd", "input", 1, 0, 0),
        ("BiasAdd", "input", 2, 0, 0),
        ("BiasAdd", "output", 0, 0, 0),
        ("Parameter", "output", 0, 0, 0),
    ]
    assert [row.status for row in porter.compare(a, b, tolerance="exact").tensors] == ["pass"] * 7


def test_mindspores_plan_orders_ops_with_one_timestamp(tmp_path):
    shutil.copytree(REAL / "mindspore-builtin/a", tmp_path, dirs_exist_ok=True)
    for path in list(tmp_path.rglob("[RB]*.npy")):
        fields = path.name.split(".")
        path.rename(path.with_name(".".join([*fields[:4], "1" * 16, *fields[5:]])))
    assert [t.op for t in open_dump(tmp_path).tensors[:6]] == ["ReLU"] * 2 + ["BiasAdd"] * 4


def test_real_tfdbg_ascend_repeats_are_numbered():
    tensors = open_dump(REAL / "tfdbg-ascend/keras-step").tensors
    assert [t.key.occurrence for t in tensors if t.name == "Identity"] == [0, 1]
    assert [t.key.output for t in tensors if t.name == "IteratorGetNext"] == [0, 1]


@pytest.mark.parametrize("encoding", [None, "utf-8-sig", "utf-16"])
def test_a_real_overlong_name_comes_from_the_mapping(tmp_path, encoding):
    shutil.copytree(REAL / "tfdbg-ascend/odd-names", tmp_path, dirs_exist_ok=True)
    if encoding:
        mapping = tmp_path / "mapping.csv"
        mapping.write_text(mapping.read_text(), encoding, newline="\r\n")
    dump = open_dump(tmp_path)
    assert dump.warnings == ()
    assert dump.tensors[3].name == "L" * 260
    assert open_array(dump.tensors[3]).shape == (2,)


@pytest.mark.parametrize(
    ("reference", "status", "dtype"),
    [
        (bfloat16([3, 100]), "pass", "bfloat16"),
        (np.float32([3, 100]), "pass", "bfloat16"),
        (np.float32([2.125, 3.39]), "pass", "float16"),
        (np.float32([-3, -100]), "fail", "float16"),
    ],
)
def test_real_mislabelled_bfloat16_is_recognised(tmp_path, reference, status, dtype):
    (candidate,) = (REAL / "tfdbg-ascend/odd-names").glob("bf.*")
    (row,) = porter.compare(save(tmp_path / "x.npy", reference), candidate).tensors
    assert (row.status, row.candidate.dtype) == (status, dtype)


def test_schemes_pair_with_each_other_and_keep_their_spelling(tmp_path):
    write_plain(tmp_path / "a", {"block.1 conv": 1.0})
    save(tmp_path / "b" / "Conv2D.block_1_conv.1.2.1700000000000000.output.0.npy", 1.0)
    (row,) = porter.compare(tmp_path / "a", tmp_path / "b").tensors
    assert (row.name, row.status) == ("block.1 conv", "pass")


def test_folders_tell_plain_names_apart(tmp_path):
    for scope in ("encoder", "decoder"):
        save(tmp_path / "run" / "step_1" / scope / "out.npy", 1.0)
    dump = open_dump(tmp_path)
    assert [tensor.name for tensor in dump.tensors] == ["decoder/out", "encoder/out"]
    assert not dump.ordered
