"""Finds the user's files after `os.chdir`. Before Python 3.9, a script's own path is relative."""

from __future__ import annotations

import os

_start = ""


def remember_folder() -> None:
    global _start
    try:
        _start = os.getcwd()
    except OSError:  # It has been deleted.
        _start = ""


def absolute(file: str) -> str:
    at_start = os.path.join(_start, file)
    return os.path.abspath(at_start if at_start != file and os.path.exists(at_start) else file)
