"""MindSpore's functions that hand a path to native code. See `Adapter.path_parameters`."""

from __future__ import annotations

import inspect
from typing import Any

from ...adapter import PathParameters

_DATASET_PARAMETERS = ("dataset_dir", "dataset_files", "dataset_file", "annotation_file")


def _datasets(module: Any) -> dict[str, dict[str, str]]:
    """There is a class for each format, which may read what the script has just unpacked."""
    return {
        f"{name}.__init__": dict.fromkeys(_DATASET_PARAMETERS, "read")
        for name, kind in vars(module).items()
        if isinstance(kind, type) and _takes_paths(vars(kind).get("__init__"))
    }


def _takes_paths(initialize: Any) -> bool:
    names = inspect.signature(initialize).parameters if inspect.isfunction(initialize) else ()
    return any(name in names for name in _DATASET_PARAMETERS)


FUNCTIONS: PathParameters = {
    "mindspore.train.summary.writer": {"BaseWriter.__init__": {"filepath": "write"}},
    "mindspore.mindrecord.filewriter": {"FileWriter.__init__": {"file_name": "write"}},
    "mindspore.dataset.engine.datasets": {"Dataset.save": {"file_name": "write"}},
    "mindspore.train.serialization": {"load": {"file_name": "read"}},
    "mindspore.dataset": _datasets,
}
