"""Keras's helpers that load data: their seeds and orders are fixed, and nothing is augmented.

Fixing the parameters of `ImageDataGenerator`'s random transformations would not do, because
versions apply the same ones differently.
"""

from __future__ import annotations

from typing import Any, Callable

from ....patching import bind, patch
from ....portable import host_random
from ..versions import modules

#: The modules that hold each in one version or another.
HOMES = {
    **{
        f"{kind}_dataset_from_directory": modules(
            f"preprocessing.{kind}_dataset", f"utils.{kind}_dataset", f"utils.{kind}_dataset_utils"
        )
        for kind in ("image", "text", "audio")
    },
    "timeseries_dataset_from_array": modules(
        "preprocessing.timeseries", "utils.timeseries_dataset", "utils.timeseries_dataset_utils"
    ),
    "split_dataset": modules("utils.dataset_utils"),
}


def seed(loader: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """These draw a seed when they are given none."""
    given = bind(loader, *args, **kwargs)
    # Keras rightly refuses to split files without a seed, as the two parts would overlap.
    if given.get("seed") is None and not given.get("validation_split"):
        given["seed"] = host_random.fresh("keras loader").seed()
    return loader(**given)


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
