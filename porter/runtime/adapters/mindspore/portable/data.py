"""One data order and one augmentation, however many cores the machine has."""

from __future__ import annotations

import copy
import re
import zlib
from typing import Any, Callable

import numpy as np
from mindspore import dataset as ds
from mindspore.dataset.engine import datasets

from .... import recording
from ....patching import patch
from ....portable.host_random import KeyedRng
from ....portable.streams import serving_frameworks

_SEED = KeyedRng("mindspore dataset").seed() >> 1  # MindSpore adds to it
_PARALLEL = (datasets.SourceDataset, datasets.MapDataset, datasets.BatchDataset)
_RANDOM_TRANSFORM = re.compile(r"Random.*|CutOut|MixUp|UniformAugment")


def fix_order() -> None:
    # MindSpore parses a copy of the pipeline for each iterator, so the script's own is unchanged.
    patch(datasets.Dataset, "parse_tree", _parse)


def _parse(parse: Callable[..., Any], node: Any, getter_mode: bool = False) -> Any:
    ds.config._config.set_seed(_SEED)  # `set_seed` would also reseed the script's streams
    if isinstance(node, _PARALLEL):
        node.num_parallel_workers, node.python_multiprocessing = 1, False
    sampler = getattr(node, "sampler", None)
    if not getter_mode and _shuffles_by_index(node, sampler):
        node.sampler = _on_host(sampler, _row_count(node))
    while sampler is not None:
        if isinstance(sampler, ds.DistributedSampler):
            sampler.seed = _SEED
        sampler = sampler.child_sampler
    return parse(node, getter_mode)


def _shuffles_by_index(node: Any, sampler: Any) -> bool:
    if type(sampler) is not ds.RandomSampler or sampler.child_sampler is not None:
        return False
    if isinstance(node, ds.GeneratorDataset):
        return hasattr(node.source, "__getitem__") and node.source_len > 0
    return isinstance(node, datasets.MappableDataset) and not isinstance(node, ds.MindDataset)


def _row_count(node: Any) -> int:
    if isinstance(node, ds.GeneratorDataset):
        return int(node.source_len)
    whole = copy.copy(node)
    whole.sampler, whole.dataset_size, whole.parent = ds.SequentialSampler(), None, []
    return int(whole.get_dataset_size())


def _on_host(sampler: Any, rows: int) -> Any:
    """Datasets of one size get one order, as they do from one seed, so that `zip` pairs them."""
    draws, count = KeyedRng("mindspore order", rows), min(sampler.num_samples or rows, rows)
    if sampler.replacement:
        order = draws.state.randint(0, rows, count, np.int64)
    else:
        order = draws.permutation(rows)[:count]
    recording.current().note("Shuffled datasets have one fixed order, which every epoch repeats.")
    return ds.SubsetSampler(order.tolist())


def fix_python_transforms() -> None:
    """They share generators across threads, so give each call one that depends on its image."""
    for module in (ds.vision.transforms, ds.transforms.transforms):
        for name, kind in vars(module).items():
            is_own = isinstance(kind, type) and kind.__module__ == module.__name__
            if is_own and _RANDOM_TRANSFORM.fullmatch(name) and "_execute_py" in vars(kind):
                patch(kind, "_execute_py", _transform)


def _transform(execute: Callable[..., Any], transform: Any, *inputs: Any) -> Any:
    contents = [zlib.crc32(np.asarray(value).tobytes()) for value in inputs]
    with serving_frameworks(KeyedRng("mindspore transform", type(transform).__name__, contents)):
        return execute(transform, *inputs)
