"""The interface through which the linter learns about a framework."""

import inspect
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import ClassVar, NamedTuple

from porter.analysis.trace import Call, Trace

Version = tuple[int, ...]


class Training(NamedTuple):
    """A call that runs training steps.

    Each framework names its own styles. The style `other` is for training that goes through none
    of the framework's usual objects, such as a tuner's search or an update by hand.
    """

    call: Call
    style: str


class Framework:
    """A training framework. Each folder of `porter/frameworks` defines one subclass.

    Plain facts are YAML in that folder: `sources.yaml` lists the calls that draw random numbers,
    and the files in `tables` add to the sections that `api_tables` reads.
    """

    packages: ClassVar[tuple[str, ...]]
    """The top-level packages that hold it."""
    companions: ClassVar[tuple[str, ...]] = ()
    """Other packages whose import loads it."""
    mode_switches: ClassVar[str] = ""
    """The calls that have to come before any other use of it, written as in a table."""
    training_calls: ClassVar[dict[str, str]]
    """For each style, the APIs that run training steps."""
    analyses: ClassVar[tuple[type, ...]] = ()
    """Subclasses of the shared analyses, for what tables cannot say.

    `Program.derive` makes one of them where it is asked for the base class. The bases are
    `TrainingFlow`, `Pipelines`, `Sources`, `Seeds`, `Ranks` and `Races` in `analysis`, and
    `Variety` and `SeedPlanner` in `seeding`.
    """

    @property
    def folder(self) -> Path:
        return Path(inspect.getfile(type(self))).parent

    def find_training(self, trace: Trace) -> list[Training]:
        """The calls that train with this framework."""
        return [
            Training(call, style)
            for style, apis in self.training_calls.items()
            for call in trace.calls(apis)
        ]

    def is_imported(self, trace: Trace) -> bool:
        return not trace.packages.isdisjoint(self.packages + self.companions)

    def infer_version(self, trace: Trace) -> Version | None:
        """The least version that the code allows, if the code shows it."""
        return None


@cache
def frameworks() -> tuple[Framework, ...]:
    """One instance for each folder of `porter/frameworks`."""
    package = import_module("porter.frameworks")
    modules = [import_module(m.name) for m in iter_modules(package.__path__, "porter.frameworks.")]
    return tuple(
        value()
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Framework)
        if value.__module__ == module.__name__
    )
