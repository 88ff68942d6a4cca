import pytest

from porter.compare.api import compare
from porter.errors import PorterError
from tests.dumps.writers import save, write_plain, write_recording


def statuses(comparison):
    return [(tensor.name, tensor.status) for tensor in comparison.tensors]


def test_repeats_pair_by_occurrence_and_never_by_timestamp(tmp_path):
    reference = write_plain(tmp_path / "a", [("x", 1), ("y", 2), ("x", 3)], start=100)
    candidate = write_plain(tmp_path / "b", [("y", 2), ("x", 1), ("x", 4)], start=99)
    comparison = compare(reference, candidate)
    assert statuses(comparison) == [("x", "pass"), ("y", "pass"), ("x", "fail")]
    assert comparison.first_divergence.occurrence == 1


def test_the_first_divergence_is_the_earliest_on_any_rank(tmp_path):
    healthy, late, early = {"z": 1, "a": 1}, {"z": 1, "a": 2}, {"z": 2, "a": 2}
    for rank, broken in enumerate([late, early]):
        write_recording(tmp_path / "a", {10: healthy, 2: healthy}, rank)
        write_recording(tmp_path / "b", {10: early, 2: broken}, rank)
    first = compare(tmp_path / "a", tmp_path / "b").first_divergence
    assert (first.name, first.step, first.rank, first.source.line) == ("z", 2, 1, 10)


def test_a_plain_folder_borrows_roles_from_a_recording(tmp_path):
    write_plain(tmp_path / "a" / "step_3", {"x": 1.0})
    first = compare(tmp_path / "a", write_recording(tmp_path / "b", {3: {"x": 2.0}})).tensors[0]
    assert (first.status, first.role, first.source.file) == ("fail", "output", "train.py")


def test_two_ranks_or_two_steps_can_be_named(tmp_path):
    for rank in (1, 2):
        write_recording(tmp_path, {4: {"x": 1}, 5: {"x": 2}}, rank)
    assert compare(tmp_path / "rank_1", tmp_path / "rank_2")
    first = compare(tmp_path / "rank_1/step_4", tmp_path / "rank_1/step_5").first_divergence
    assert (first.rank, first.step) == (1, 4)


@pytest.mark.parametrize(
    ("min_coverage", "status"), [(1, "fail"), (0.6, "fail"), (0.5, "unpaired")]
)
def test_a_missing_tensor_fails_below_the_minimum_coverage(tmp_path, min_coverage, status):
    reference = write_plain(tmp_path / "a", {"kept": 1, "lost": 1})
    candidate = write_plain(tmp_path / "b", {"kept": 1, "extra": 1})
    comparison = compare(reference, candidate, min_coverage=min_coverage)
    assert statuses(comparison) == [("kept", "pass"), ("extra", "unpaired"), ("lost", status)]
    assert comparison.coverage == 0.5


@pytest.mark.parametrize("min_coverage", [-0.1, 90, float("nan")])
def test_coverage_is_a_share(tmp_path, min_coverage):
    with pytest.raises(PorterError, match="from 0 to 1"):
        compare(tmp_path, tmp_path, min_coverage=min_coverage)


def test_an_unreadable_file_fails_only_its_own_row(tmp_path):
    for side in "ab":
        write_recording(tmp_path / side, {0: {"cut": [1.0], "gone": [1.0], "fine": [1.0]}})
    (tmp_path / "a/rank_0/step_0/cut.0.1000.npy").write_bytes(b"")
    (tmp_path / "b/rank_0/step_0/gone.0.1000.npy").unlink()
    comparison = compare(tmp_path / "a", tmp_path / "b", min_coverage=0)
    assert statuses(comparison) == [("cut", "fail"), ("gone", "fail"), ("fine", "pass")]
    assert "gone.0.1000.npy: No such file" in comparison.tensors[1].reason


def test_nothing_paired_is_an_error_that_shows_both_sides(tmp_path):
    write_plain(tmp_path / "a" / "step_0", {"x": 1})
    write_plain(tmp_path / "b", {"y": 1})
    with pytest.raises(PorterError, match=r"(?s)nothing to compare.*at step 0.*in no step folder"):
        compare(tmp_path / "a", tmp_path / "b", min_coverage=0)


def test_a_file_is_not_compared_with_a_folder(tmp_path):
    with pytest.raises(PorterError, match="a file with a folder"):
        compare(save(tmp_path / "x.npy", 1), tmp_path)
