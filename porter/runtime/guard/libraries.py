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

from ..patching import when_imported, wrap
from .copying import copy_ahead
from .mirror import Mirror, origin

_TF = "tensorflow.python."
_RESTORING = {
    "TrackableSaver.save": {"file_prefix": "prefix"},
    "TrackableSaver.restore": {"save_path": "read"},
}
# For each module: its functions, their parameters that are paths, and how each path is used.
# A name that a release does not have is passed over, so one table serves all releases.
_FUNCTIONS: dict[str, dict[str, dict[str, str]]] = {
    f"{_TF}lib.io.file_io": {
        "FileIO.__init__": {"name": "by mode"},
        "file_exists_v2": {"path": "read"},
        "is_directory_v2": {"path": "read"},
        "list_directory_v2": {"path": "read"},
        "stat_v2": {"path": "read"},
        "get_matching_files_v2": {"pattern": "read"},
        "create_dir_v2": {"path": "folder"},
        "recursive_create_dir_v2": {"path": "folder"},
        "copy_v2": {"src": "read", "dst": "write"},
        "rename_v2": {"src": "entry", "dst": "entry"},
        "delete_file_v2": {"path": "entry"},
        "delete_recursively_v2": {"path": "tree"},
    },
    f"{_TF}lib.io.tf_record": {
        "TFRecordWriter.__init__": {"path": "replace"},
        "tf_record_iterator": {"path": "read"},
        "tf_record_random_reader": {"path": "read"},
    },
    f"{_TF}ops.gen_io_ops": {
        "save_v2": {"prefix": "prefix"},
        "restore_v2": {"prefix": "read"},
        "write_file": {"filename": "replace"},
        "read_file": {"filename": "read"},
        "matching_files": {"pattern": "read"},
    },
    f"{_TF}ops.gen_logging_ops": {"print_v2": {"output_stream": "write"}},
    f"{_TF}training.saver": {
        "Saver.save": {"save_path": "prefix"},
        "Saver.restore": {"save_path": "read"},
    },
    f"{_TF}training.tracking.util": _RESTORING,
    f"{_TF}checkpoint.checkpoint": _RESTORING,
    f"{_TF}training.checkpoint_utils": {"_get_checkpoint_filename": {"ckpt_dir_or_file": "read"}},
    f"{_TF}training.py_checkpoint_reader": {"NewCheckpointReader": {"filepattern": "read"}},
    f"{_TF}pywrap_tensorflow_internal": {"NewCheckpointReader": {"filepattern": "read"}},
    f"{_TF}saved_model.save": {"save_and_return_nodes": {"export_dir": "files"}},
    f"{_TF}saved_model.load": {"load_partial": {"export_dir": "read"}},
    f"{_TF}summary.writer.event_file_writer": {"EventFileWriter.__init__": {"logdir": "write"}},
    f"{_TF}ops.summary_ops_v2": {
        "create_file_writer": {"logdir": "write"},
        "create_file_writer_v2": {"logdir": "write"},
    },
    f"{_TF}profiler.profiler_v2": {"start": {"logdir": "files"}},
    f"{_TF}data.ops.readers": {"_create_or_validate_filenames_dataset": {"filenames": "read"}},
    f"{_TF}data.ops.dataset_ops": {
        "DatasetV2.from_tensor_slices": {"tensors": "data"},
        "DatasetV2.list_files": {"file_pattern": "read"},
        "DatasetV2.cache": {"filename": "prefix"},
        "DatasetV2.save": {"path": "files"},
        "DatasetV2.snapshot": {"path": "files"},
        "DatasetV2.load": {"path": "read"},
    },
    f"{_TF}training.input": {"string_input_producer": {"string_tensor": "read"}},
    "mindspore.train.summary.writer": {"BaseWriter.__init__": {"filepath": "write"}},
    "mindspore.mindrecord.filewriter": {"FileWriter.__init__": {"file_name": "write"}},
    "mindspore.dataset.engine.datasets": {"Dataset.save": {"file_name": "write"}},
    "mindspore.train.serialization": {"load": {"file_name": "read"}},
    "h5py._hl.files": {"File.__init__": {"name": "by mode"}},
    "safetensors.numpy": {"save_file": {"filename": "replace"}, "load_file": {"filename": "read"}},
    "sqlite3.dbapi2": {"connect": {"database": "write"}},
    "cv2": {"imwrite": {"filename": "replace"}, "imread": {"filename": "read"}},
}
_DATASET_PARAMETERS = ("dataset_dir", "dataset_files", "dataset_file", "annotation_file")
_FILE_URI = r"(file:(?://)?)([^?]+)(.*)"


def redirect(mirror: Mirror) -> None:
    for module, functions in _FUNCTIONS.items():
        when_imported(module, functools.partial(_patch, mirror, functions))
    when_imported("mindspore.dataset", functools.partial(_patch_datasets, mirror))


def _patch(mirror: Mirror, functions: dict[str, dict[str, str]], module: Any) -> None:
    for dotted, uses in functions.items():
        kind, _, name = dotted.rpartition(".")
        owner = getattr(module, kind, None) if kind else module
        function = getattr(owner, name, None)
        if function:
            names = _parameters(function) or [*uses]
            wrapper = wrap(function, functools.partial(_call, mirror, uses, names))
            is_static = isinstance(inspect.getattr_static(owner, name), staticmethod)
            setattr(owner, name, staticmethod(wrapper) if is_static else wrapper)


def _patch_datasets(mirror: Mirror, module: Any) -> None:
    """MindSpore has a class for each format, which may read what the script has just unpacked."""
    for name, kind in list(vars(module).items()):
        if isinstance(kind, type) and "__init__" in vars(kind):
            paths = set(_parameters(vars(kind)["__init__"])).intersection(_DATASET_PARAMETERS)
            if paths:
                _patch(mirror, {f"{name}.__init__": dict.fromkeys(paths, "read")}, module)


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
