import random

from porter.runtime.replay.alignment import align


def longest(left, right):
    row = [0] * (len(right) + 1)
    for item in left:
        above, row = row, [0]
        for j, other in enumerate(right):
            row.append(above[j] + 1 if item == other else max(row[j], above[j + 1]))
    return row[-1]


def letter(item):
    return item[1]


def test_it_finds_a_longest_common_subsequence():
    generator = random.Random(0)
    for _ in range(300):
        left, right = (generator.choices("abcd", k=generator.randrange(14)) for _ in "lr")
        pairs = align(list(enumerate(left)), list(enumerate(right)), [letter])
        assert len(pairs) == longest(left, right)
        assert all(one[1] == other[1] for one, other in pairs)
        for side in zip(*pairs, strict=True):
            assert list(side) == sorted(set(side))


def test_a_change_in_one_block_does_not_shift_the_others_by_a_period():
    left, right = "abc" * 8, "abc" * 2 + "axc" + "abc" * 5
    pairs = align(list(enumerate(left)), list(enumerate(right)), [letter])
    assert [(one[0], other[0]) for one, other in pairs] == [(n, n) for n in range(24) if n != 7]


def test_a_later_key_pairs_only_within_the_gaps():
    assert align("Aab", "aB", [str, str.lower]) == [("a", "a"), ("b", "B")]
    assert align("ab", "ab", [lambda _: None]) == []
