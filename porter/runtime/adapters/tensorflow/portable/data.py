"""One order for `tf.data` and `numpy_input_fn`, on every version.

A dataset keeps its own shuffle, which runs on the host, and whose first pass depends on its seeds
alone. How it goes on from there differs by version, so later passes repeat the first.
"""

from __future__ import annotations

from collections import OrderedDict
from typing import Any, Callable

from .... import recording, sources, workers
from ....imports import when_imported
from ....lazy_modules import tf
from ....patching import bind, changing, patch, patch_function
from ....portable import host_random
from .. import internals, private_names

REPEATS = "Shuffled datasets have one fixed order, which every epoch repeats."

_PARALLELISM = ("num_parallel_calls", "deterministic", "use_unbounded_threadpool")
_AUTOTUNE = -1
# In place of TensorFlow's default, the number of cores.
_CYCLE_LENGTH = 16
_seeds: dict[str, int] = {}


def install() -> None:
    workers.before_task.append(_seeds.clear)
    patch(internals.module("data.util.random_seed"), "get_seed", _seed_pair)
    datasets = internals.module("data.ops.dataset_ops")
    patch(datasets.DatasetV2, "shuffle", _shuffle)
    for kind in (datasets.DatasetV1, datasets.DatasetV2):
        for name in {"map", "map_with_legacy_function"} & vars(kind).keys():
            patch(kind, name, _in_turn)
        patch(kind, "batch", changing(deterministic=lambda _: None))
    patch(datasets.DatasetV2, "interleave", _interleave)
    fused = internals.module("data.experimental.ops.batching")._MapAndBatchDataset
    patch(fused, "__init__", changing(num_parallel_calls=lambda _: 1))
    patch_function(tf.data.experimental.shuffle_and_repeat, _shuffle_and_repeat)
    interleaving = internals.module("data.ops.readers").ParallelInterleaveDataset
    patch(interleaving, "__init__", changing(sloppy=lambda _: False))
    patch(tf.data.Options, "__setattr__", _set_option)
    when_imported(private_names.FEEDING, _patch_feeding)


def _patch_feeding(module: Any) -> None:
    internals.release().require(private_names.FOR_FEEDING)
    patch(module, "_enqueue_data", _enqueue_data)


def _seed_pair(original: object, seed: Any) -> tuple[Any, Any]:
    """Datasets that share a seed stay in step. Its value is not used: Keras may have drawn it."""
    if seed is None:
        draws = host_random.fresh("dataset")
    else:
        value = str(tf.get_static_value(seed) if tf.is_tensor(seed) else seed)
        draws = host_random.KeyedRng("seeded dataset", _seeds.setdefault(value, len(_seeds)))
    first, second = (tf.constant(draws.seed(), tf.int64, name=name) for name in ("seed", "seed2"))
    return first, second


def _shuffle(shuffle: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    given = bind(shuffle, *args, **kwargs)
    recording.current().note(REPEATS)
    recording.current().shuffle(
        given.get("reshuffle_each_iteration") is not False, sources.caller()
    )
    return shuffle(**{**given, "reshuffle_each_iteration": False})


def _shuffle_and_repeat(
    fused: object, buffer_size: Any, count: Any = None, seed: Any = None
) -> Callable[[Any], Any]:
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


def _in_turn(apply: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Parallel calls would race for a random op, or for `np.random` in a `py_function`."""
    given = bind(apply, *args, **kwargs)
    return apply(**{name: value for name, value in given.items() if name not in _PARALLELISM})


def _interleave(interleave: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    given = bind(interleave, *args, **kwargs)
    length = given.get("cycle_length")
    if length is None or (isinstance(length, int) and length == _AUTOTUNE):
        given["cycle_length"] = _CYCLE_LENGTH
    return _in_turn(interleave, **given)


def _set_option(assign: Callable[..., None], options: Any, name: str, value: Any) -> None:
    is_sloppy = name in ("deterministic", "experimental_deterministic") and value is False
    assign(options, name, True if is_sloppy else value)


def _enqueue_data(enqueue: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    given = {**bind(enqueue, *args, **kwargs), "num_threads": 1}
    if given.get("shuffle") and not callable(given["data"]):
        recording.current().note(REPEATS)
        given.update(data=_permuted(given["data"]), shuffle=False)
    return enqueue(**given)


def _permuted(data: Any) -> Any:
    """The rows of an array, a data frame or a dict of arrays."""
    rows = len(next(iter(data.values())) if isinstance(data, dict) else data)
    order = host_random.fresh("rows", rows).permutation(rows)
    if isinstance(data, dict):
        return OrderedDict((name, column[order]) for name, column in data.items())
    return getattr(data, "iloc", data)[order]
