"""What the runtime asks of a framework. Each folder in `adapters/` defines one `ADAPTER`."""

from __future__ import annotations

import functools
import importlib
import os
import pkgutil
import sys
from types import FrameType
from typing import Any, Callable, Iterator, Mapping, Sequence, Tuple, Union

#: A frame of the stack, with the file and the line that it stands for.
Frame = Tuple[FrameType, str, int]
_Functions = Mapping[str, Mapping[str, str]]
#: For each module: its functions, their parameters that are paths, and how each path is used. A
#: function may find these in the module. A name that a release does not have is passed over.
PathParameters = Mapping[str, Union[_Functions, Callable[[Any], _Functions]]]


class Adapter:
    """Reaches into a framework, and gives what it finds there to `Step.tap`.

    Importing an adapter imports no framework. It waits for the script to do so, and then checks
    the private names that it needs.
    """

    packages: tuple[str, ...] = ()
    """The framework's packages. Their lines are never given as a tensor's source."""
    companions: tuple[str, ...] = ()
    """Libraries that draw random numbers on the framework's behalf."""
    generated_files: tuple[str, ...] = ()
    """Parts of the names of the files of code that the framework generates."""

    def install(self) -> None:
        """Start to follow what the script builds. This is called once, before any model exists."""

    def install_portable(self) -> None:
        """Take the framework's random generators out of the run."""

    def path_parameters(self) -> PathParameters:
        """The paths that the framework hands to native code, for the write guard to redirect.

        This is asked when a package with the name of the adapter's folder begins to be imported.
        """
        return {}

    def accepts(self, target: object) -> bool:
        """Whether this adapter can record the training of a model, optimizer or the like."""
        return False

    def watch(self, target: Any) -> None:
        """Record the steps of an accepted target from now on."""
        raise NotImplementedError

    def versions(self) -> dict[str, str]:
        """Those of the framework's packages that are in use."""
        return version_of(self.packages[0]) if self.packages else {}

    def threads(self) -> dict[str, int]:
        """The sizes of the framework's thread pools, which can change results."""
        return {}

    def deterministic_kernels(self) -> list[str]:
        return []

    def source_lines(self, stack: Sequence[Frame]) -> Iterator[Frame]:
        """A stack, with the lines of generated code replaced by those that it was made from."""
        return iter(stack)


def version_of(package: str) -> dict[str, str]:
    version = getattr(sys.modules.get(package), "__version__", None)
    return {package: str(version)} if version else {}


def adapter_names() -> list[str]:
    folder = os.path.join(os.path.dirname(__file__), "adapters")
    return sorted(found.name for found in pkgutil.iter_modules([folder]) if found.ispkg)


def load(name: str) -> Adapter:
    adapter: Adapter = importlib.import_module(f"{__package__}.adapters.{name}").ADAPTER
    return adapter


@functools.lru_cache(maxsize=None)
def adapters() -> tuple[Adapter, ...]:
    return tuple(map(load, adapter_names()))


@functools.lru_cache(maxsize=None)
def framework_packages() -> frozenset[str]:
    return frozenset(package for adapter in adapters() for package in adapter.packages)


def is_framework(module: object) -> bool:
    """Whether a module, given by its name, is part of a framework."""
    return str(module).partition(".")[0] in framework_packages()
