"""One order for the queues that a `QueueRunner` fills, whatever the timing of its threads."""

from __future__ import annotations

from typing import Any, Callable

from .... import recording
from ....lazy_modules import tf
from ....patching import patch
from ....portable import host_random
from .. import internals
from ..graph import ops
from ..graph.subgraph import Subgraph, in_order
from . import live_ops


def install() -> None:
    patch(tf.compat.v1.train.QueueRunner, "__init__", _create_runner)


def _create_runner(initialize: Callable[..., None], runner: Any, *args: Any, **kwargs: Any) -> None:
    initialize(runner, *args, **kwargs)
    # `num_threads` repeats one op.
    enqueues = list({op.name: op for op in runner.enqueue_ops}.values())
    if type(runner).__name__ != "_FeedingQueueRunner":  # it pairs each op with a feed
        runner._enqueue_ops = enqueues
    queue = getattr(runner.queue, "queue_ref", runner.queue)
    queue = getattr(queue, "op", queue)
    for op in in_order(Subgraph(enqueues, frozenset()).ops):
        if op.type == "RandomShuffle":  # that of `string_input_producer` and its kin
            live_ops.pin(op, host_random.fresh("producer").seed())
    if len(enqueues) > 1:
        recording.current().live_random_op(queue.type, queue.name, ops.source_of(queue))
    elif queue.type.startswith("RandomShuffleQueue") and queue.get_attr("capacity") > 0:
        # It then picks only when it is full, and so always among the same elements.
        internals.set_attributes(queue, min_after_dequeue=queue.get_attr("capacity") - 1)
        live_ops.pin(queue, host_random.fresh("queue").seed())
