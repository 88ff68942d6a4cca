"""Pairing dumps whose names or folders differ, and settings by name."""

import pytest

from porter.compare.api import compare
from porter.errors import PorterError
from porter.runtime.names import Names
from tests.compare.test_command import run
from tests.compare.test_pairing import statuses
from tests.dumps.writers import write_plain, write_recording

LONG = "model_encoder_block_attention_"


@pytest.fixture
def sides(tmp_path):
    return lambda ours, theirs: (
        write_plain(tmp_path / "a", ours),
        write_plain(tmp_path / "b", theirs),
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_a_map_renames_and_fuses(sides, tmp_path, encoding):
    dumps = sides({"层_conv": 1, "层_relu": 2, "no": 3, "enc_7": 4}, {"融合": 2, "1": 3, "e7": 4})
    path = tmp_path / "map.yaml"
    text = "# 名字\r\n层/conv: null\r\n层/relu:0:\t融合:0\r\nno: 1\r\nenc_*: e*\r\n"
    path.write_bytes(text.encode(encoding))
    result = run(*dumps, "--map", path)
    assert (result.exit_code, result.stderr) == (0, "")
    assert compare(*dumps, name_map=path).tensors[1].note == "paired with 融合:0"


def test_a_map_can_swap_names(sides):
    assert compare(*sides({"p": 1, "q": 2}, {"p": 2, "q": 1}), name_map={"p": "q", "q": "p"})


def test_a_misspelt_entry_is_reported(sides):
    dumps = sides({"p": 1, "q": 2}, {"p": 1, "q": 2})
    comparison = compare(*dumps, name_map={"q": "typo", "gone": "p"})
    assert "typo, which the candidate lacks" in comparison.first_divergence.reason
    assert "the map's gone is not in the reference" in comparison.warnings


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"- p", "expected lines"),
        (b"p: [q, r]", "line 1: expected"),
        (b"p: q\nr:", "line 2: expected"),
        (b"p: q\np: r", "mapped twice"),
        (b"p: r\nq: r", "both p and q"),
        (b"p*: q", "same number of"),
        (b"*p: q", "in quotes"),
        (b"p: 'q", "invalid YAML"),
        (b"p: \xff\xff", "cannot decode"),
        (None, "cannot read the map"),
    ],
)
def test_a_bad_map_is_refused(tmp_path, data, message):
    if data:
        (tmp_path / "map.yaml").write_bytes(data)
    with pytest.raises(PorterError, match=message):
        compare(tmp_path, tmp_path, name_map=tmp_path / "map.yaml")


def test_cleaned_and_hashed_names_pair(tmp_path):
    names = {"a@b": 1, "x" * 110 + "y" * 115: 2}
    cleaned = {Names().claim(name): value for name, value in names.items()}
    assert compare(
        write_plain(tmp_path / "a", names), write_recording(tmp_path / "b", {0: cleaned})
    )


def test_a_cut_name_pairs_with_the_only_one_that_fits(sides):
    assert compare(*sides({f"{LONG}query": 1, "x": 2}, {f"{LONG}qu": 1, "x": 2}))


def test_a_cut_name_that_fits_two_is_reported(sides):
    comparison = compare(*sides({f"{LONG}q1": 1, f"{LONG}q2": 1, "x": 2}, {f"{LONG}q": 1, "x": 2}))
    assert comparison.first_divergence.reason.startswith("ambiguous")
    assert comparison.coverage == 1 / 3


@pytest.mark.parametrize(("ours", "theirs"), [("dense_relu", "dense"), (f"{LONG}q_1", f"{LONG}q")])
def test_a_prefix_is_not_taken_for_a_cut(sides, ours, theirs):
    assert compare(*sides({ours: 1, "x": 2}, {theirs: 1, "x": 2})).coverage == 0.5


def test_uneven_repeats_are_reported(sides):
    [warning] = compare(*sides([("x", 1)], [("x", 1), ("x", 2)])).warnings
    assert "x has 1 tensors in the reference and 2 in the candidate" in warning


def test_a_flat_folder_pairs_with_the_only_step_and_rank(tmp_path):
    recording = write_recording(tmp_path / "a", {4: {"x": 1}}, rank=3)
    flat = write_plain(tmp_path / "b", {"x": 2})
    for dumps in ((recording, flat), (flat, recording)):
        first = compare(*dumps).first_divergence
        assert (first.step, first.metrics.differing) == (4, 1)


def test_a_flat_folder_against_several_steps(tmp_path):
    recording = write_recording(tmp_path / "a", {0: {"x": 1}, 5: {"x": 2}})
    both = write_plain(tmp_path / "both", [("x", 1), ("x", 3)])
    assert compare(recording, both).first_divergence.step == 5
    assert compare(recording, write_plain(tmp_path / "step_5", {"x": 2}))
    with pytest.raises(PorterError, match="could be any of the 2 steps"):
        compare(recording, write_plain(tmp_path / "one", {"x": 2}))


@pytest.mark.parametrize(
    ("role", "status"),
    [("output", "unpaired"), *((role, "fail") for role in ("batch", "loss", "gradient", "weight"))],
)
def test_between_recordings_only_intermediates_may_be_unpaired(tmp_path, role, status):
    reference = write_recording(tmp_path / "a", {0: {"x": 1, "p": [1, 2, 3]}}, entry={"role": role})
    candidate = write_recording(tmp_path / "b", {0: {"x": 1, "q": [1, 2]}}, entry={"role": role})
    assert statuses(compare(reference, candidate)) == [("x", "pass"), ("q", status), ("p", status)]


def test_a_recording_that_lacks_a_step_fails(tmp_path):
    reference = write_recording(tmp_path / "a", {0: {"x": 1}, 1: {"x": 1}})
    assert compare(reference, write_recording(tmp_path / "b", {0: {"x": 1}})).first_divergence.step


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".porter.yaml", "tolerances: {'enc/*': 0.2, enc/b: exact}"),
        ("pyproject.toml", '[tool.porter.tolerances]\n"enc/*" = 0.2\n"enc/b" = "exact"'),
    ],
)
def test_settings_give_tolerances_by_name(sides, tmp_path, monkeypatch, file, text):
    dumps = sides({"enc_a": 1.0, "enc_b": 1.0}, {"enc_a": 1.1, "enc_b": 1.000001})
    (tmp_path / file).write_text(text)
    monkeypatch.chdir(dumps[0])
    assert "First divergence: enc_b" in run(*dumps).output


def test_a_bad_tolerance_names_its_pattern(tmp_path):
    with pytest.raises(PorterError, match="the tolerance for 'x'"):
        compare(tmp_path, tmp_path, tolerances={"x": "loose"})


def test_a_tolerance_by_name_does_not_take_text_for_numbers(sides):
    dumps = sides({"batch_x": ["cat", "dog"]}, {"batch_x": ["cat", "cow"]})
    first = compare(*dumps, tolerances={"batch_*": 0.1}).first_divergence
    assert (first.reason, first.tolerance) == ("differs in 1 of 2 elements", 0)
