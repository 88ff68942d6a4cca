"""Check, fix and verify training scripts before they reach an NPU."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from porter.errors import PorterError

if TYPE_CHECKING:
    from porter.compare.api import (
        Comparison,
        Extent,
        Metrics,
        Op,
        RandomOp,
        Source,
        TensorFile,
        TensorResult,
        compare,
        write_report,
    )
    from porter.lint.api import (
        BaselineChange,
        CheckResult,
        FileChange,
        Finding,
        FixResult,
        check,
        fix,
        update_baseline,
    )
    from porter.verify.api import Recording, Verification, copy_runtime, record, verify

__all__ = [
    "BaselineChange",
    "CheckResult",
    "Comparison",
    "Extent",
    "FileChange",
    "Finding",
    "FixResult",
    "Metrics",
    "Op",
    "PorterError",
    "RandomOp",
    "Recording",
    "Source",
    "TensorFile",
    "TensorResult",
    "Verification",
    "check",
    "compare",
    "copy_runtime",
    "fix",
    "record",
    "update_baseline",
    "verify",
    "write_report",
]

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
        "Extent",
        "Metrics",
        "Op",
        "RandomOp",
        "Source",
        "TensorFile",
        "TensorResult",
        "compare",
        "write_report",
    ),
    "verify": ("Recording", "Verification", "copy_runtime", "record", "verify"),
}


class _Package(ModuleType):
    """Imports each public name when it is first used, so that `check` never waits for NumPy."""

    def __getattr__(self, name: str) -> object:
        for package, names in _EXPORTS.items():
            if name in names:
                value = vars(self)[name] = getattr(import_module(f"porter.{package}.api"), name)
                return value
        raise AttributeError(f"module 'porter' has no attribute '{name}'")

    def __setattr__(self, name: str, value: object) -> None:
        # Python binds each subpackage here as it is imported. `compare` and `verify` are also
        # the names of functions, and the functions keep them.
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *__all__})


sys.modules[__name__].__class__ = _Package
