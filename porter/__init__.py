"""Check, fix and verify training scripts before they reach an NPU."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from porter.errors import PorterError as PorterError

_EXPORTS = {
    "lint": (
        "BaselineChange",
        "CheckResult",
        "FileChange",
        "Finding",
        "FixResult",
        "check",
        "fix",
        "update_baseline",
    ),
    "compare": (
        "Comparison",
        "Curve",
        "Extent",
        "HistoryVerdict",
        "Metrics",
        "Op",
        "Overflow",
        "RandomOp",
        "Replicas",
        "Source",
        "TensorFile",
        "TensorResult",
        "compare",
        "read_history",
        "write_report",
    ),
    "verify": ("Recording", "Verification", "copy_runtime", "record", "verify"),
    "replay": (
        "CallCount",
        "Fault",
        "Layer",
        "MissedStep",
        "Replay",
        "ReplayedTensor",
        "Sighting",
        "replay",
    ),
}
_PACKAGE_OF = {name: package for package, names in _EXPORTS.items() for name in names}

if TYPE_CHECKING:
    from porter.compare.api import *  # noqa: F403
    from porter.lint.api import *  # noqa: F403
    from porter.replay.api import *  # noqa: F403
    from porter.verify.api import *  # noqa: F403
else:
    __all__ = ["PorterError", *_PACKAGE_OF]


class _Package(ModuleType):
    """Imports each public name when it is first used, so that `check` never waits for NumPy."""

    def __getattr__(self, name: str) -> object:
        if name not in _PACKAGE_OF:
            raise AttributeError(f"module 'porter' has no attribute '{name}'")
        value = vars(self)[name] = getattr(import_module(f"porter.{_PACKAGE_OF[name]}.api"), name)
        return value

    def __setattr__(self, name: str, value: object) -> None:
        # Python binds each subpackage here as it is imported. `compare`, `replay` and `verify`
        # are also the names of functions, and the functions keep them.
        if not (name in _PACKAGE_OF and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *_PACKAGE_OF})


sys.modules[__name__].__class__ = _Package
