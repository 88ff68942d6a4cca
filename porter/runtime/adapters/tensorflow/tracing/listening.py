"""Has the eager ops of a thread reported to the log of its step."""

from __future__ import annotations

import functools
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Callable, Iterator

from ....lazy_modules import tf
from ....patching import replaced
from .. import internals
from .eager import EagerLog


@dataclass
class _Team:
    """A thread, and those that run replicas for it. Only one of them runs at a time."""

    log: EagerLog | None = None


class Listener(threading.local):
    def __init__(self) -> None:
        self._team = _Team()
        self._callback: ExitStack | None = None

    @property
    def log(self) -> EagerLog | None:
        return self._team.log

    def begin(self, is_training: Callable[[], bool]) -> None:
        self._team.log = self._team.log or EagerLog(is_training)
        self._listen()

    def end(self) -> None:
        self._team.log = None
        self._stop_listening()

    def in_this_team(self, work: Callable[..., Any]) -> Callable[..., Any]:
        """The same function, for another thread to run as a part of this one's step."""
        team = self._team

        def run(*args: Any, **kwargs: Any) -> Any:
            self._team, was_listening = team, self._callback
            if team.log:
                self._listen()
            try:
                return work(*args, **kwargs)
            finally:
                if not was_listening:
                    self._stop_listening()

        vars(run)["autograph_info__"] = None
        return run

    def _listen(self) -> None:
        if not self._callback:
            self._callback = ExitStack()
            report = functools.partial(self._report, threading.get_ident())
            self._callback.enter_context(internals.op_callback(report))
            self._callback.enter_context(_explicit_reads.needed())

    def _stop_listening(self) -> None:
        if self._callback:
            self._callback.close()
            self._callback = None

    def _report(self, thread: int, *op: Any, **_: Any) -> None:
        """A replica's thread may also have the callbacks of the one that has started it."""
        if self.log and thread == threading.get_ident() and tf.executing_eagerly():
            self.log.on_op(*op[:4])


class _ExplicitReads:
    """Native code would read a variable that an op is given, and tell no callback of it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._threads = 0
        self._patch = ExitStack()

    @contextmanager
    def needed(self) -> Iterator[None]:
        # TensorFlow 1 has imported this module twice, and ops call only one of the two.
        user = internals.module("ops.gen_math_ops")
        native = getattr(user, "pywrap_tfe", None) or user._pywrap_tensorflow
        with self._lock:
            self._threads += 1
            if self._threads == 1:
                run = functools.partial(_execute, native.TFE_Py_FastPathExecute)
                self._patch.enter_context(replaced(native, "TFE_Py_FastPathExecute", run))
        try:
            yield
        finally:
            with self._lock:
                self._threads -= 1
                if not self._threads:
                    self._patch.close()


_explicit_reads = _ExplicitReads()


def _execute(execute: Callable[..., Any], *arguments: Any) -> Any:
    return execute(*map(_read, arguments))


def _read(item: Any) -> Any:
    if isinstance(item, (list, tuple)) and any(isinstance(it, tf.Variable) for it in item):
        return list(map(_read, item))
    return tf.convert_to_tensor(item) if isinstance(item, tf.Variable) else item
