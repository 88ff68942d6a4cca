import random
import subprocess

import pytest

from porter.cli.patch import hunks


@pytest.mark.parametrize("seed", range(12))
def test_git_applies_the_hunks_of_a_long_repetitive_file(seed, tmp_path):
    rng = random.Random(seed)
    before = [b"line %d\n" % number for number in range(rng.randint(1, 150))] * rng.randint(1, 12)
    after = list(before)
    for _ in range(rng.randint(1, 10)):
        start = rng.randint(0, len(after))
        added = [b"new %d\n" % rng.randrange(9) for _ in range(rng.choice([1, 2, 500]))]
        after[start : start + rng.choice([0, 1, 500])] = added
    if seed % 2:
        after[-1] = after[-1].rstrip()
    (tmp_path / "f").write_bytes(b"".join(before))
    patch = b"--- a/f\n+++ b/f\n" + b"".join(hunks(before, after))
    subprocess.run(["git", "apply"], input=patch, cwd=tmp_path, check=True)
    assert (tmp_path / "f").read_bytes() == b"".join(after)


def test_a_line_added_to_each_repeat_is_all_that_is_shown():
    block = [b"line %d\n" % number for number in range(150)]
    lines = list(hunks(block * 20, [*block, b"added\n"] * 20))
    assert [line for line in lines if line[:1] in b"+-"] == [b"+added\n"] * 20
