"""Gives `fit` the same batches in the same order on every version."""

from __future__ import annotations

import importlib
import inspect
import itertools
import threading
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Iterator

from .... import recording
from ....adapter import is_framework
from ....patching import bind, patch, replaced, wrap
from ....portable import host_random, streams
from ..versions import keras_base
from . import arrays

_fitting = threading.local()
# For data that is not trained on.
_side_streams = streams.Streams(1)


def fix_order(model: Any) -> None:
    for name in ("fit", "fit_generator"):
        if name in vars(model):
            patch(model, name, _fit)
    for name in ("evaluate", "evaluate_generator", "predict", "predict_generator"):
        if name in vars(model):
            patch(model, name, _read_only)


def _fit(fit: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    if getattr(_fitting, "model", None) is model:  # `fit` and `fit_generator` call each other
        return fit(model, *args, **kwargs)
    given = bind(fit, model, *args, **kwargs)
    with replaced(_fitting, "model", model), _kept_apart(given, "validation_data"):
        data = given.get("x", given.get("generator"))
        if _length(data) or _is_iterator(data):
            return fit(**_with_own_feed(fit, given, data))
        if given.get("shuffle") == "batch":
            recording.current().note('With shuffle="batch", portable mode keeps the rows in order.')
            given["shuffle"] = False
        with arrays.permuted():
            return fit(**given)


def _read_only(run: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    given = bind(run, model, *args, **kwargs)
    with _kept_apart(given, "generator" if "generator" in given else "x"):
        return run(**given)


@contextmanager
def _kept_apart(given: dict[str, Any], name: str) -> Iterator[None]:
    """Versions read more or less far ahead in data, which must not move the script's streams."""
    data: Any = given.get(name)
    with ExitStack() as stack:
        if _is_iterator(data):
            given[name] = _apart(data, _side_streams)
            if "workers" in given:  # a generator takes one reader at a time
                given.update(workers=0, use_multiprocessing=False)
        elif _is_sequence(data):
            for method in ("__getitem__", "on_epoch_end"):
                original = inspect.getattr_static(type(data), method)
                if inspect.isfunction(original):
                    stack.enter_context(replaced(type(data), method, wrap(original, _on_the_side)))
        yield


def _on_the_side(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with _side_streams.serving():
        return method(*args, **kwargs)


def _is_iterator(data: Any) -> bool:
    """A generator, or something like `zip(images, masks)`."""
    own = not is_framework(type(data).__module__)
    return own and isinstance(data, Iterator) and not _is_sequence(data)


def _is_sequence(data: Any) -> bool:
    return bool(keras_base(data, "PyDataset") or keras_base(data, "Sequence"))


def _length(data: Any) -> int | None:
    """The number of batches in a Sequence or PyDataset. None for an endless one or other data."""
    if _is_sequence(data):
        return getattr(data, "num_batches", None) if not hasattr(data, "__len__") else len(data)
    return None


def _with_own_feed(fit: Callable[..., Any], given: dict[str, Any], data: Any) -> dict[str, Any]:
    """The arguments, with the data as a generator that is read once, in order and no further.

    Each Keras peeks at a Sequence, reads ahead and ends its epochs in a way of its own.
    """
    model, parameters = given["self"], inspect.signature(fit).parameters
    given = dict(given)
    if _length(data):
        given["steps_per_epoch"] = given.get("steps_per_epoch") or _length(data)
        data = _passes(data, given.get("shuffle", True))
        if "workers" not in parameters and given.get("class_weight"):
            data = _weighted(data, given.pop("class_weight"))
    if given.get("steps_per_epoch") and getattr(model, "steps_per_execution", 1) in (1, None):
        epochs = given.get("epochs", 1) - given.get("initial_epoch", 0)
        # Keras looks at the first batch even if there is nothing to do.
        data = itertools.islice(data, max(1, epochs * int(given["steps_per_epoch"])))
    own = streams.Streams(host_random.fresh("keras feed").seed())
    given["x" if "x" in parameters else "generator"] = _apart(data, own)
    given["shuffle"] = False
    if "workers" in parameters:
        given.update(workers=0, use_multiprocessing=False)
    return given


def _passes(sequence: Any, shuffle: bool) -> Iterator[Any]:
    draws = host_random.fresh("keras batches")
    while _length(sequence):
        getattr(sequence, "on_epoch_begin", lambda: None)()
        length = _length(sequence) or 0
        for index in draws.permutation(length).tolist() if shuffle else range(length):
            batch = sequence[index]
            yield tuple(batch) if isinstance(batch, list) else batch
        sequence.on_epoch_end()


def _weighted(batches: Iterator[Any], class_weight: dict[int, float]) -> Iterator[Any]:
    """Keras 3 takes class weights with a PyDataset, but not with a generator."""
    utils = importlib.import_module("keras.src.trainers.data_adapters.data_adapter_utils")
    for x, y in batches:
        yield x, y, utils.class_weight_to_sample_weights(y, class_weight)


def _apart(batches: Iterator[Any], own: streams.Streams) -> Iterator[Any]:
    """Keras reads ahead in a thread, which would race with the script for the global streams."""
    end = object()
    while True:
        with own.serving():
            batch = next(batches, end)
        if batch is end:
            return
        yield batch
