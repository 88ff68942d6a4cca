"""NumPy and TensorFlow, imported on first use: a script may set their variables after `start()`."""

import importlib
import sys
from typing import Any


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        module = sys.modules.get(self._name) or importlib.import_module(self._name)
        return getattr(module, attribute)


np: Any = _LazyModule("numpy")
tf: Any = _LazyModule("tensorflow")
