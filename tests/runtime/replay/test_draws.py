import numpy as np
import pytest

from porter.runtime.replay import draws

RANDOM = np.random.default_rng(0)


def fails(sampling):
    return sampling.error > sampling.allowance


@pytest.mark.parametrize("size", [1, 8, 100, 10_000])
@pytest.mark.parametrize("share", [0.5, 0.9, 0.999])
def test_a_fair_mask_passes(size, share):
    expected = (np.arange(size) + 0.5) / size < share
    assert not any(fails(draws.of_mask(RANDOM.random(size) < share, expected)) for _ in range(200))


def test_a_mask_of_another_rate_fails():
    sampling = draws.of_mask(RANDOM.random(4096) < 0.8, np.arange(4096) < 4096 * 0.9)
    assert fails(sampling)
    assert sampling.reason.endswith("where the script asks for 90.0%")


def test_random_numbers_are_held_to_their_distribution():
    normal = RANDOM.standard_normal((200, 1000))
    assert not any(fails(draws.of_numbers(row, "normal")) for row in normal)
    assert not fails(draws.of_numbers(RANDOM.random(1000), "uniform"))
    assert fails(draws.of_numbers(normal * 1.1, "normal"))
    assert fails(draws.of_numbers(normal[0], "uniform"))
    assert draws.of_numbers(normal[0], "Multinomial") is None
