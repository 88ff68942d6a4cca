"""Waits in every Python process of a job until a framework is imported, and then attaches.

Most of these processes never train. So this module, and those that it imports at once, import
nothing that Python has not loaded at its start.
"""

from __future__ import annotations

import os
import sys

from .. import journal, script_paths, workers
from . import children

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec


def install() -> None:
    # The script may change its folder before it trains, or start its ranks in others.
    directory = os.path.expanduser(os.environ["PORTER_DUMP_DIR"])
    os.environ["PORTER_DUMP_DIR"] = os.path.abspath(directory)
    script_paths.remember_folder()
    journal.open_process()
    workers.follow()
    children.follow()
    if os.environ.get("PORTER_PORTABLE", "").strip() == "1":
        from . import seeds

        seeds.install()
    adapters = os.listdir(os.path.join(os.path.dirname(__file__), os.pardir, "adapters"))
    sys.meta_path.insert(0, _FrameworkWatcher(adapters))


class _FrameworkWatcher:
    """Acts before a package with an adapter's name is looked for, so that no import is missed."""

    def __init__(self, packages: list[str]) -> None:
        self._packages = {name for name in packages if name.isidentifier() and name[0] != "_"}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._packages:
            return None
        self._packages = set()
        from importlib.util import find_spec

        from ..attachment import attach_unasked

        attach_unasked()
        return find_spec(name)  # again, for the watchers that the adapters have added
