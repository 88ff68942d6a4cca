"""The folders that a protected run still writes to."""

from __future__ import annotations

import os
from typing import Iterable, Mapping

OWN_FOLDERS = ("PORTER_MIRROR", "PORTER_DUMP_DIR", "PORTER_OUTPUT", "PORTER_SCRATCH")
SYSTEM = ("/dev", "/proc", "/sys")
# Each download cache: the variable that moves it, its usual place, and the folder inside that.
_CACHES = (
    ("KERAS_HOME", "~/.keras", "datasets"),
    ("KERAS_HOME", "~/.keras", "models"),
    ("TFDS_DATA_DIR", "~/tensorflow_datasets", ""),
    ("TFHUB_CACHE_DIR", "/tmp/tfhub_modules", ""),
    ("HF_HOME", "~/.cache/huggingface", ""),
    ("TORCH_HOME", "~/.cache/torch", "hub"),
    ("KAGGLEHUB_CACHE", "~/.cache/kagglehub", ""),
    ("SCIKIT_LEARN_DATA", "~/scikit_learn_data", ""),
    ("NLTK_DATA", "~/nltk_data", ""),
)


def download_caches(env: Mapping[str, str], cwd: str) -> list[str]:
    home = env.get("HOME") or os.path.expanduser("~")
    places = ((env.get(variable) or usual, inside) for variable, usual, inside in _CACHES)
    paths = (
        os.path.join(cwd, home + place[1:] if place.startswith("~/") else place, inside)
        for place, inside in places
    )
    return apart_from(cwd, map(os.path.realpath, paths))


def apart_from(cwd: str, folders: Iterable[str]) -> list[str]:
    """Those that do not hold the working folder, which is protected wherever it is."""
    return [folder for folder in folders if not is_inside(cwd, folder)]


def is_inside(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")
