"""Redirects the writes of a Python process to the mirror that PORTER_MIRROR names."""

from __future__ import annotations

import os
import sys
from typing import Mapping

from . import libraries, program_shims, shell, stdlib, subprocesses
from .copying import copy_ahead
from .mirror import Mirror
from .unprotected import OWN_FOLDERS, SYSTEM, apart_from, download_caches

__all__ = ["install", "open_mirror", "stand_in"]


def open_mirror(env: Mapping[str, str], cwd: str) -> Mirror:
    """The mirror of a run with these variables, which name folders by their real paths."""
    folder = env["PORTER_MIRROR"]
    os.makedirs(folder, exist_ok=True)
    shared = [env[name] for name in OWN_FOLDERS if env.get(name)]
    cwd = cwd.replace(f"{folder}/root/", "/", 1)
    return Mirror(folder, [*shared, *apart_from(cwd, SYSTEM), *download_caches(env, cwd)])


def _enter_mirror() -> Mirror:
    for name in filter(os.environ.get, OWN_FOLDERS):
        os.environ[name] = os.path.realpath(os.path.expanduser(os.environ[name]))
        os.makedirs(os.environ[name], exist_ok=True)
    mirror = open_mirror(os.environ, os.getcwd())
    os.chdir(copy_ahead(mirror, os.getcwd()))
    return mirror


def stand_in() -> None:
    """Run the program that this process's arguments name, in the mirror."""
    if not os.stat(".").st_nlink:  # The script has deleted the folder that it is in.
        os.chdir("/")
    mirror, words = _enter_mirror(), sys.argv[1:]
    if shell.is_shell(words[0]):
        words = subprocesses.guarded_command(mirror, "/", words)
    program_shims.run(mirror, *words)


def install() -> None:
    """Call this once, before the script imports anything."""
    mirror = _enter_mirror()
    program_shims.provide(mirror, os.path.abspath(f"{__file__}/../../.."))
    sys.dont_write_bytecode = True  # The import system writes without `os`.
    stdlib.redirect(mirror)
    subprocesses.redirect(mirror, mirror.name(os.getcwd()))
    libraries.redirect(mirror)
