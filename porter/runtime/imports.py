"""Acts on a module when the script imports it. Every process loads this, so it imports little."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any, Callable


def when_imported(name: str, action: Callable[[Any], None], before: bool = False) -> None:
    """Call `action` with a module as soon as the script has imported it, which may be now.

    With `before`, it is called while the module is still empty, if that is not too late.
    """
    if name in sys.modules:
        action(sys.modules[name])
    else:
        sys.meta_path.insert(0, _ImportWatcher(name, action, before))


class _ImportWatcher:
    def __init__(self, name: str, action: Callable[[Any], None], before: bool) -> None:
        self._name = name
        self._action = action
        self._before = before
        self._searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self._name or self._searching:
            return None
        from importlib.util import find_spec

        self._searching = True
        try:
            spec = find_spec(name)
        finally:
            self._searching = False
        loader: Any = spec and spec.loader
        if hasattr(loader, "exec_module"):
            execute = loader.exec_module
            loader.exec_module = lambda module: self._execute(execute, module)
        return spec

    def _execute(self, execute: Callable[[Any], None], module: Any) -> None:
        if self._before and module.__name__ == self._name:
            self._action(module)
        execute(module)
        if not self._before and module.__name__ == self._name:
            self._action(module)
