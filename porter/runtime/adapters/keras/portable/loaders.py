"""Keras's helpers that load and split data, and draw a seed when they are given none."""

from __future__ import annotations

from typing import Any, Callable

from ....patching import bind, patch_function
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


def seed(loader: Callable[..., Any]) -> None:
    patch_function(loader, _load)


def _load(loader: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    given = bind(loader, *args, **kwargs)
    # Keras rightly refuses to split files without a seed, as the two parts would overlap.
    if given.get("seed") is None and not given.get("validation_split"):
        given["seed"] = host_random.fresh("keras loader").seed()
    return loader(**given)
