"""Has a replay's script take a step on a recorded batch, since its ops have the shapes built in.

A batch is the latest element of a dataset, or the arguments of the function that takes a step. In
a replay, a dataset gives the recorded element, and the function is called once more.
"""

from __future__ import annotations

import threading
from collections import Counter
from contextlib import suppress
from types import FrameType
from typing import Any, Callable, Hashable, Iterator, Sequence

from ... import recording
from ...lazy_modules import np, tf
from ...patching import patch, replaced
from ..tensorflow import internals
from ..tensorflow.tracing import variables
from ..tensorflow.tracing.execution import EagerTensors
from . import call_stack, threads
from .call_stack import RunningCall

#: A function with larger arguments has been given the whole data set.
MAX_BYTES = 2**26
#: How many elements in a row stand for one recorded step. Each optimizer may need its own.
_TURN = 3
_TENSORS = EagerTensors()


class _Latest(threading.local):
    element: Any = None


_latest = _Latest()
_fed: Counter[Hashable] = Counter()


def follow_datasets() -> None:
    iterators = internals.module("data.ops.iterator_ops")
    patch(
        getattr(iterators, "OwnedIterator", None) or iterators.IteratorV2, "_next_internal", _next
    )


class Feeder:
    def __init__(self) -> None:
        self._frames: dict[FrameType, int] = {}
        """The stack at the start of the latest pass."""
        self._batches: list[Any] = []
        self._step: RunningCall | None = None
        self._repeated: set[Hashable] = set()
        self._is_repeating = False

    def begin_pass(self, is_wanted: bool) -> None:
        self._frames = call_stack.positions() if is_wanted and not threads.is_replica() else {}

    def end_pass(self) -> None:
        self._frames, _latest.element = {}, None

    def note_update(self) -> None:
        step = call_stack.step_call(self._frames) if self._frames else None
        self._batches = [_latest.element, step and step.arguments] if self._frames else []
        self._step = step if recording.current().settings.replay else None

    def take_batches(self) -> list[list[Any]]:
        """Those of the latest update."""
        found, self._batches = list(map(_arrays_in, self._batches)), []
        return [it for it in found if 0 < sum(array.nbytes for array in it) <= MAX_BYTES]

    def repeat_step(self) -> None:
        """Call the latest step's function for each recorded step that waits for its batch."""
        step, self._step = self._step, None
        if step and not self._is_repeating:
            for key, batch in _fitting(step.arguments):
                attempt = key, tuple(array.shape for array in batch)
                if attempt not in self._repeated:
                    self._repeated.add(attempt)
                    # The script may not be able to take it. Its own steps then have to do.
                    with replaced(self, "_is_repeating", True), suppress(Exception):
                        step.repeat(_filled(step.arguments, iter(batch)))


def _next(fetch: Callable[[Any], Any], iterator: Any) -> Any:
    element = fetch(iterator)
    if tf.executing_eagerly():
        found = dict(_fitting(element))
        if found and call_stack.is_in_tape_loop():
            key = min(found, key=lambda it: _fed[it] // _TURN)
            _fed[key] += 1
            element = _filled(element, iter(found[key]))
        _latest.element = element
    return element


def _fitting(structure: Any) -> Iterator[tuple[Hashable, list[Any]]]:
    """The batches of the recorded steps that wait for one, if they can take a structure's place."""

    def outline(arrays: Sequence[Any]) -> list[Hashable]:
        return [(array.dtype.kind, array.ndim) for array in arrays]

    for key, batch in recording.current().awaited_batches():
        if outline(batch) == outline(_arrays_in(structure)):
            yield key, batch


def _arrays_in(structure: Any) -> list[Any]:
    found = []
    with suppress(TypeError):  # The keys of a dictionary cannot be sorted.
        for item in tf.nest.flatten(structure):
            parts = tf.nest.flatten(item, expand_composites=_is_composite(item))
            found += [_TENSORS.array(part) for part in parts if _is_array(part)]
    return found


def _filled(structure: Any, arrays: Iterator[Any]) -> Any:
    def fill(part: Any) -> Any:
        if not _is_array(part):
            return part
        array = next(arrays)
        is_tensor = variables.is_eager(part)
        return _TENSORS.tensor(array, part.dtype.name) if is_tensor else array.astype(part.dtype)

    return tf.nest.map_structure(
        lambda item: tf.nest.map_structure(fill, item, expand_composites=_is_composite(item)),
        structure,
    )


def _is_composite(item: Any) -> bool:
    return isinstance(item, (tf.SparseTensor, tf.RaggedTensor))


def _is_array(item: Any) -> bool:
    if variables.is_eager(item):
        return bool(item.dtype.is_floating or item.dtype.is_integer or item.dtype.is_bool)
    return isinstance(item, np.ndarray) and item.dtype.kind in "biuf"
