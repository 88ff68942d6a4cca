"""`ImageDataGenerator`: its order is fixed, and its random transformations are off.

Fixing their parameters would not do, because versions apply the same ones differently.
"""

from __future__ import annotations

from typing import Any, Callable

from ....patching import patch
from ....portable import host_random


def stop_transforming(generator: Any) -> None:
    if "get_random_transform" in vars(generator):
        patch(generator, "get_random_transform", lambda *args, **kwargs: {})


def fix_order(iterator: Any) -> None:
    if "_set_index_array" in vars(iterator):
        patch(iterator, "__init__", _create)
        patch(iterator, "_set_index_array", _reorder)


def _create(initialize: Callable[..., None], flow: Any, *args: Any, **kwargs: Any) -> None:
    initialize(flow, *args, **kwargs)
    key = "keras images", flow.n, flow.seed
    # Images and their masks are kept in step by giving two flows one seed.
    flow.porter_draws = host_random.fresh(*key) if flow.seed is None else host_random.KeyedRng(*key)


def _reorder(reset: Callable[[Any], None], flow: Any) -> None:
    if flow.shuffle:
        flow.index_array = flow.porter_draws.permutation(flow.n)
    else:
        reset(flow)
