"""Gives a recorded run scratch copies of the checkpoint folders that no sandbox protects.

These are remote folders, and the local ones of a job that porter did not start.
"""

from __future__ import annotations

import os
import weakref
from typing import Any, Callable

from ... import recording, settings
from ...lazy_modules import tf
from ...patching import changing, patch, patch_function
from ..tensorflow import internals
from ..tensorflow.graph import variables

_copies: dict[str, str] = {}  # The scratch folder of each redirected one.
_filled: set[str] = set()
_origins: dict[str, str] = {}  # The user's checkpoint behind each copied one.
_saved: set[str] = set()
_restored: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


def install() -> None:
    train = tf.compat.v1.train
    patch_function(
        train.MonitoredTrainingSession, changing(checkpoint_dir=redirect, summary_dir=redirect)
    )
    patch(train.Supervisor, "__init__", changing(logdir=redirect))
    patch(train.CheckpointSaverHook, "__init__", changing(checkpoint_dir=redirect))
    # The script goes on calling its folder by the old name.
    patch(train.Saver, "save", _save)
    patch(train.Saver, "restore", _restore)
    patch(tf.compat.v1.summary.FileWriter, "__init__", changing(logdir=writable))
    patch_function(train.get_checkpoint_state, _get_state)
    utilities = internals.module("training.checkpoint_utils")
    patch_function(utilities._get_checkpoint_filename, changing(ckpt_dir_or_file=_readable))


def redirect(folder: Any) -> Any:
    """The scratch copy that stands in for a folder from now on, with its latest checkpoint."""
    if not (folder and settings.redirects(os.fsdecode(folder))):
        return folder
    if _original(folder) is None and _copy(folder) is None:
        _copies[_absolute(folder)] = os.path.realpath(recording.current().scratch())
        recording.current().note(
            f"Checkpoints for {os.fsdecode(folder)} went to a scratch copy of that folder."
        )
    copy = writable(folder)
    tf.train.get_checkpoint_state(copy)  # This fills it.
    return copy


def writable(path: Any) -> Any:
    """Where to write instead, if a path lies in a redirected folder."""
    copy = _copy(path)
    if copy is None:
        return path
    os.makedirs(os.path.dirname(copy), exist_ok=True)
    return copy


def report_resumption(session: Any) -> None:
    """Tell the recording if a session that is about to train holds an earlier run's state."""
    path = _restored.get(session)
    if path is not None:
        counters = variables.collected(session.graph, "global_step") or [
            variable
            for variable in variables.collected(session.graph, "variables")
            if variable.op.name == "global_step"
        ]
        try:
            step = int(session.run(counters[0])) if counters else None
        except tf.errors.FailedPreconditionError:
            step = None
        if step != 0:  # Otherwise these are pretrained weights, and training starts afresh.
            recording.current().resumed(step, _origins.get(path, path))


def _absolute(path: Any) -> str:
    text = os.fsdecode(path)
    return text.rstrip("/") if "://" in text else os.path.realpath(text)


def _translate(path: Any, folders: dict[str, str]) -> str | None:
    if not folders or not path or not isinstance(path, (str, bytes, os.PathLike)):
        return None
    text = _absolute(path)
    for folder in sorted(folders, key=len, reverse=True):
        if text == folder or text.startswith(folder.rstrip("/") + "/"):
            return folders[folder] + text[len(folder.rstrip("/")) :]
    return None


def _original(path: Any) -> str | None:
    return _translate(path, {copy: folder for folder, copy in _copies.items()})


def _copy(path: Any) -> str | None:
    return None if _original(path) else _translate(path, _copies)


def _readable(path: Any) -> Any:
    """A checkpoint or folder in the scratch copy if it is there, or else in the user's folder."""
    copy = _copy(path) or path
    original = _original(copy)
    if original is None:
        return path
    return copy if os.path.exists(copy) or os.path.exists(f"{copy}.index") else original


def _get_state(
    get_state: Callable[..., Any], checkpoint_dir: Any, latest_filename: Any = None
) -> Any:
    folder = _copy(checkpoint_dir) or checkpoint_dir
    original = _original(folder)
    if original is not None:
        file = os.path.join(_absolute(folder), latest_filename or "checkpoint")
        if file not in _filled and not os.path.exists(file):
            _filled.add(file)
            _fill(file, get_state(original, latest_filename))
    return get_state(folder, latest_filename)


def _fill(state_file: str, state: Any) -> None:
    """Copy the latest checkpoint. The state names no other: a Saver would delete the old ones."""
    if not (state and state.model_checkpoint_path):
        return
    latest = state.model_checkpoint_path
    (source, name), folder = os.path.split(latest), os.path.dirname(state_file)
    try:
        os.makedirs(folder, exist_ok=True)
        for file in tf.io.gfile.listdir(source) if tf.io.gfile.isdir(source) else ():
            if file == name or file.startswith(f"{name}."):
                tf.io.gfile.copy(os.path.join(source, file), os.path.join(folder, file), True)
        alone = type(state)(model_checkpoint_path=name, all_model_checkpoint_paths=[name])
        with open(state_file, "w", encoding="utf-8") as stream:
            stream.write(str(alone))
    except (OSError, tf.errors.OpError) as error:
        recording.current().fail(f"cannot copy the checkpoint {latest} to {folder}: {error}")
    _origins[os.path.join(folder, name)] = latest


def _save(
    save: Callable[..., Any], saver: Any, sess: Any, save_path: Any, *args: Any, **kwargs: Any
) -> Any:
    path = save(saver, sess, writable(save_path), *args, **kwargs)
    if path:
        _saved.add(_absolute(path))
    return path


def _restore(restore: Callable[..., None], saver: Any, sess: Any, save_path: Any) -> None:
    path = _readable(save_path)
    restore(saver, sess, path)
    if sess is not None and _absolute(path) not in _saved:
        _restored[sess] = _absolute(path)
