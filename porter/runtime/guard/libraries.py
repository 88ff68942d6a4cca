"""The library functions that hand a path to native code, which the guard cannot see into.

Only paths that Python knows are changed. Changing one that a graph computes would add ops to the
graph, and with them shift the seeds of its random ops.
"""

from __future__ import annotations

import functools
import glob
import inspect
import os
import posix
import re
from typing import Any, Callable

from ..adapter import PathParameters, adapter_names, load
from ..imports import when_imported
from ..patching import wrap
from .copying import copy_ahead
from .mirror import Mirror, origin

# The libraries that belong to no framework. Those that do are listed by their adapters.
_FUNCTIONS: PathParameters = {
    "h5py._hl.files": {"File.__init__": {"name": "by mode"}},
    "safetensors.numpy": {"save_file": {"filename": "replace"}, "load_file": {"filename": "read"}},
    "sqlite3.dbapi2": {"connect": {"database": "write"}},
    "cv2": {"imwrite": {"filename": "replace"}, "imread": {"filename": "read"}},
}
_FILE_URI = r"(file:(?://)?)([^?]+)(.*)"


def redirect(mirror: Mirror) -> None:
    def follow(table: PathParameters) -> None:
        for module, functions in table.items():
            when_imported(module, functools.partial(_patch, mirror, functions))

    follow(_FUNCTIONS)
    # An adapter waits for its framework: loading them all would slow every Python process.
    for name in adapter_names():
        when_imported(name, lambda it: follow(load(it.__name__).path_parameters()), before=True)


def _patch(mirror: Mirror, functions: Any, module: Any) -> None:
    for dotted, uses in (functions(module) if callable(functions) else functions).items():
        kind, _, name = dotted.rpartition(".")
        owner = getattr(module, kind, None) if kind else module
        function = getattr(owner, name, None)
        if function:
            names = _parameters(function) or [*uses]
            wrapper = wrap(function, functools.partial(_call, mirror, uses, names))
            is_static = isinstance(inspect.getattr_static(owner, name), staticmethod)
            setattr(owner, name, staticmethod(wrapper) if is_static else wrapper)


def _parameters(function: Callable[..., Any]) -> list[str]:
    try:
        return [*inspect.signature(function).parameters]
    except ValueError:  # A function written in C. Its path comes first.
        return []


def _call(
    mirror: Mirror,
    uses: dict[str, str],
    names: list[str],
    function: Callable[..., Any],
    *args: Any,
    **keywords: Any,
) -> Any:
    mode = {**dict(zip(names, args)), **keywords}.get("mode")
    moved = False

    def change(name: str, value: Any) -> Any:
        nonlocal moved
        if uses.get(name) == "data":
            return _with_written_files(mirror, value)
        address = name in uses and isinstance(value, str) and re.fullmatch(_FILE_URI, value)
        if address:
            return f"{address[1]}{change(name, address[2])}{address[3]}"
        if name in uses and isinstance(value, (list, tuple)):
            return type(value)(change(name, item) for item in value)
        path = _path_in(value) if name in uses else None
        if path is None:
            return value
        location = _locate(mirror, _use_for(mode) if uses[name] == "by mode" else uses[name], path)
        # A relative path starts in the mirror, and so leads to the same place.
        if not path.startswith("/") or location == path:
            return value
        moved = moved or not mirror.holds(path)
        return location + "/" if path.endswith("/") and not location.endswith("/") else location

    given = [change(name, value) for name, value in zip(names, args)]
    keywords = {name: change(name, value) for name, value in keywords.items()}
    result = function(*given, *args[len(given) :], **keywords)
    return _as_the_script_named(mirror, result) if moved else result


def _with_written_files(mirror: Mirror, data: Any) -> Any:
    """A dataset may hold the paths of files that the run has unpacked, for a graph to read."""
    if isinstance(data, str):
        return mirror.written(data) or data
    if type(data) is dict:
        return {key: _with_written_files(mirror, value) for key, value in data.items()}
    if type(data) is tuple:
        return tuple(_with_written_files(mirror, item) for item in data)
    is_column = type(data) is list or (
        type(data).__name__ in ("ndarray", "Series") and data.ndim == 1
    )
    first = next(iter(data), None) if is_column else None
    if isinstance(first, str) and first.startswith("/"):
        return [_with_written_files(mirror, item) for item in data]
    return data


def _path_in(value: Any) -> str | None:
    if type(value).__name__ == "EagerTensor" and not value.shape.rank:
        value = value.numpy()
    if not isinstance(value, (str, bytes, os.PathLike)):
        return None
    path = os.fsdecode(value)
    return path if path and "://" not in path and "\0" not in path else None


def _use_for(mode: str | None) -> str:
    """Without a mode, h5py 2 opens a file for writing if it may."""
    if mode is None or "a" in mode or "+" in mode:
        return "write"
    return "read" if "r" in mode else "replace" if mode in ("w", "wb") else "entry"


def _locate(mirror: Mirror, use: str, path: str) -> str:
    if use == "read" or (use == "folder" and os.path.isdir(path)):
        return mirror.read(path)
    if use == "entry":
        return mirror.entry(path)
    if use == "files":  # Native code writes anywhere inside this folder.
        return copy_ahead(mirror, path)
    if use == "tree":
        return _without_linked_folders(mirror, mirror.entry(path))
    if use == "prefix":
        return _checkpoint_prefix(mirror, path)
    return mirror.write(path, keep=use != "replace")


def _checkpoint_prefix(mirror: Mirror, prefix: str) -> str:
    """Data files are renamed into place, from a folder if sharded. An index is written in place."""
    for index in glob.glob(f"{glob.escape(prefix)}*.index"):
        mirror.write(index)
    mirror.write(f"{prefix}_temp")
    folder, name = os.path.split(prefix)
    return os.path.join(mirror.write(folder or "."), name)


def _without_linked_folders(mirror: Mirror, location: str) -> str:
    """TensorFlow deletes what is inside a linked folder, so such links are deleted first."""
    if mirror.holds(location):
        if os.path.islink(location):
            return _without_linked_folders(mirror, mirror.write(location))
        if os.path.isdir(location):
            for name in os.listdir(location):
                child = f"{location}/{name}"
                if origin(child) or os.path.islink(child):
                    posix.unlink(child)
                else:
                    _without_linked_folders(mirror, child)
    return location


def _as_the_script_named(mirror: Mirror, result: Any) -> Any:
    if type(result) is list:
        return [_as_the_script_named(mirror, item) for item in result]
    return mirror.name(result) if isinstance(result, str) and mirror.holds(result) else result
