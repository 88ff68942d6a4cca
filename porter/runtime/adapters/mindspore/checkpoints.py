"""Keeps a recorded run from writing to the user's checkpoints, where no sandbox does."""

from __future__ import annotations

import inspect
import os
from pathlib import Path
from typing import Any, Callable

from mindspore.train import ModelCheckpoint, serialization

from ... import recording, settings
from ...patching import patch
from .training import recorder

_stand_ins: dict[str, Path] = {}


def redirect() -> None:
    patch(ModelCheckpoint, "__init__", _create)
    # The script may hold `load_checkpoint` under a name of its own, so patch what that calls.
    if hasattr(serialization, "_load_into_param_dict"):  # The first releases lack it.
        patch(serialization, "_load_into_param_dict", _load)


def _create(initialize: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    call = inspect.signature(initialize).bind(*args, **kwargs)
    directory = call.arguments.get("directory")
    if callable(directory):
        call.arguments["directory"] = lambda state: _stand_in(directory(state))
    elif directory is None or (isinstance(directory, str) and directory):  # others are refused
        call.arguments["directory"] = _stand_in(directory or os.curdir)
    initialize(*call.args, **call.kwargs)


def _stand_in(directory: str) -> str:
    if not settings.redirects(directory):
        return directory
    folder = os.path.realpath(directory)
    if Path(folder) in _stand_ins.values():
        return folder
    if folder not in _stand_ins:
        _stand_ins[folder] = recording.current().scratch().resolve()
        recording.current().note(f"Checkpoints for {directory} went to a scratch folder.")
    return str(_stand_ins[folder])


def _load(load: Callable[..., Any], file: Any, *args: Any, **kwargs: Any) -> Any:
    """Give the script the checkpoint that it believes it has saved."""
    recorder.settle()
    if isinstance(file, str):
        folder, name = os.path.split(os.path.realpath(file))
        if folder in _stand_ins and (_stand_ins[folder] / name).exists():
            file = str(_stand_ins[folder] / name)
        elif os.path.exists(file):
            recording.current().resumed(None, file)
    return load(file, *args, **kwargs)
