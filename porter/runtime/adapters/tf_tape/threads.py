"""Where in a step each thread is. A strategy runs each replica in a thread of its own."""

from __future__ import annotations

import threading
from contextlib import ExitStack
from typing import Any, Callable

from ...patching import patch
from ..keras.listener import ThreadState
from ..tensorflow import internals, strategies
from . import call_stack


class TapeState(ThreadState):
    def __init__(self) -> None:
        super().__init__()
        self.tapes = 0
        """How many are recording."""
        self.outer_tapes = 0
        """Those among them that are outside the function being traced, and may be gone later."""
        self.is_in_backward_pass = False
        """The layers and tapes that run there, as for `recompute_grad`, are no forward pass."""
        self.is_in_training_function = False
        """Whether a `tf.function` is running that has a tape or an update."""
        self.eager_ops = ExitStack()
        """Open while eager ops are noted."""

    @property
    def is_taped(self) -> bool:
        return self.tapes > self.outer_tapes


state = TapeState()
#: The replicas that are in an optimizer. Other threads do a part of their work.
updating_replicas: set[int] = set()


def is_replica() -> bool:
    return hasattr(threading.current_thread(), "replica_id")


def stands_for(replica: int) -> bool:
    """Whether this thread works for a replica. Outside the replicas, it works for all of them."""
    return not is_replica() or replica == strategies.local_id()


def is_updating() -> bool:
    return state.is_updating or any(map(stands_for, updating_replicas))


def follow_replicas() -> None:
    home = internals.module("distribute.mirrored_run", "distribute.mirrored_strategy")
    patch(home._MirroredReplicaThread, "__init__", _on_create)


def _on_create(initialize: Callable[..., None], thread: Any, *args: Any, **kwargs: Any) -> None:
    initialize(thread, *args, **kwargs)
    is_in_tape_loop, main = call_stack.is_in_tape_loop(), thread.main_fn

    def run(*args: Any, **kwargs: Any) -> Any:
        call_stack.inherited.is_in_tape_loop = is_in_tape_loop
        with state.eager_ops:
            return main(*args, **kwargs)

    thread.main_fn = run
