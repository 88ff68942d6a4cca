"""The NationalChip NPU: its compiler's configs, the graphs that they name, and builds."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from porter.gxnpuc.building import Build, build
    from porter.gxnpuc.memory import Area, Memory
    from porter.gxnpuc.scaffolding import Draft, init

__all__ = ["Area", "Build", "Draft", "Memory", "build", "init"]

_EXPORTS = {
    "building": ("Build", "build"),
    "scaffolding": ("Draft", "init"),
    "memory": ("Area", "Memory"),
}


def __getattr__(name: str) -> object:
    """Import a public name when it is first used, since the rules also import this package."""
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
