"""The reductions of a strategy, and the replicas that it has in a replay.

A script scales its loss, its batch and its learning rate by the number of replicas. So a replay
gives it as many as were recorded: logical CPUs for local ones, and just the number for workers.
"""

from __future__ import annotations

import functools
from contextlib import suppress
from typing import Any, Callable

from .... import recording
from ....lazy_modules import tf
from ....patching import bind, patch
from ....replay.sharing import Replicas, recorded_replicas
from .. import internals, strategies
from . import exchanges, hooks


def install() -> None:
    if not hooks.is_on():
        return
    library = internals.module("distribute.distribute_lib")
    workers = internals.module("distribute.collective_all_reduce_strategy")
    patch(library.StrategyExtendedV2, "batch_reduce_to", _on_batch_reduce)
    patch(library.StrategyExtendedV2, "reduce_to", _on_reduce)
    if hasattr(workers.CollectiveAllReduceExtended, "_replica_ctx_all_reduce"):
        patch(workers.CollectiveAllReduceExtended, "_replica_ctx_all_reduce", _on_reduce)
    if recording.current().settings.replay:
        for kind in (workers.CollectiveAllReduceExtended, library._DefaultDistributionExtended):
            count = functools.partial(_count, kind._num_replicas_in_sync.fget)
            kind._num_replicas_in_sync = property(count)
        mirrored = internals.module("distribute.mirrored_strategy")
        patch(mirrored.MirroredExtended, "__init__", _on_mirrored)
        _add_cpus()


def _recorded() -> Replicas:
    return recorded_replicas(recording.current().settings)


def _count(real: Callable[[Any], int], extended: Any) -> int:
    recorded = _recorded()
    is_meant = recorded.kept_by.endswith("Strategy") and recorded.local == 1
    return max(real(extended), recorded.total if is_meant else 1)


def _add_cpus() -> None:
    """The runtime must not have started yet."""
    if _recorded().local > 1:
        config = tf.config.experimental
        cpus = [config.VirtualDeviceConfiguration()] * _recorded().local
        with suppress(RuntimeError):
            config.set_virtual_device_configuration(config.list_physical_devices("CPU")[0], cpus)


def _on_mirrored(initialize: Callable[..., None], extended: Any, *args: Any, **kw: Any) -> None:
    """Without GPUs, it would run one replica."""
    given, count = bind(initialize, extended, *args, **kw), _recorded().local
    devices = given.get("devices") or ()
    is_on_cpus = len(devices) == count and all("cpu" in str(it).lower() for it in devices)
    if count == 1 or is_on_cpus or tf.config.experimental.list_physical_devices("GPU"):
        initialize(extended, *args, **kw)
    else:
        initialize(extended, given["container_strategy"], [f"/CPU:{n}" for n in range(count)])


def _on_batch_reduce(
    reduce: Callable[..., Any],
    extended: Any,
    reduce_op: Any,
    value_destination_pairs: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    if extended._num_replicas_in_sync == 1:
        return reduce(extended, reduce_op, value_destination_pairs, *args, **kwargs)
    pairs = list(value_destination_pairs)
    given = [(_distinct(value), destination) for value, destination in pairs]
    results = reduce(extended, reduce_op, given, *args, **kwargs)
    for (value, _), result in zip(pairs, results):
        _note(extended, reduce_op, value, result)
    return results


def _on_reduce(
    reduce: Callable[..., Any], extended: Any, reduce_op: Any, value: Any, *args: Any, **kw: Any
) -> Any:
    if extended._num_replicas_in_sync == 1:
        return reduce(extended, reduce_op, value, *args, **kw)
    result = reduce(extended, reduce_op, _distinct(value), *args, **kw)
    for pair in zip(tf.nest.flatten(value), tf.nest.flatten(result)):
        _note(extended, reduce_op, *pair)
    return result


def _distinct(value: Any) -> Any:
    """A replica that is alone would get back the very tensor that it has sent."""
    is_replay = recording.current().settings.replay
    return tf.identity(value) if is_replay and isinstance(value, tf.Tensor) else value


def _note(extended: Any, reduce_op: Any, sent: Any, received: Any) -> None:
    count = extended._num_replicas_in_sync
    factor = 1 / count if str(getattr(reduce_op, "value", reduce_op)).upper() == "MEAN" else 1
    sent, received = strategies.copies(sent), strategies.copies(received)
    if count > strategies.local_count(extended._container_strategy()):
        hooks.note_exchanges(exchanges.over_ranks(sent, received, count, factor))
    elif len(sent) == count:
        hooks.note_exchanges(exchanges.local(sent, received, factor))
