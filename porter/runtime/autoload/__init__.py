"""Waits in every Python process of a job until a framework is imported, and then attaches.

Most of these processes never train. So this module, and those that it imports at once, import
nothing that Python has not loaded at its start.
"""

from __future__ import annotations

import os
import sys

from .. import journal, workers
from ..imports import when_imported
from . import children

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any


def install() -> None:
    journal.open_process()
    workers.follow()
    children.follow()
    if os.environ.get("PORTER_PORTABLE", "").strip() == "1":
        for module in ("random", "numpy.random"):
            when_imported(module, _seed)
    adapters = os.listdir(os.path.join(os.path.dirname(__file__), os.pardir, "adapters"))
    sys.meta_path.insert(0, _FrameworkWatcher(adapters))


def _seed(generator: Any) -> None:
    """This comes before any seed of the script's own, which then replaces it."""
    from .. import ranks

    generator.seed(ranks.declared().number)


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
