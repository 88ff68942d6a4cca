"""What a rule is. Each module in a folder of `rules/` defines one subclass of a class here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar, Literal, NamedTuple

from porter.analysis.program import Program
from porter.analysis.trace import Trace
from porter.rewrite.edits import Fix, Location
from porter.source.document import Document

Severity = Literal["error", "warning", "note"]
"""A note says what could not be checked. It is not a finding, and never fails a run."""

Example = str | Mapping[str, str | bytes]
"""The text of `train.py`, or texts by file name. Common indentation is removed."""

Neighbours = Callable[[Sequence[str]], Iterator[list["Trace"]]]
"""Gives traces of the scripts that hold one of some words: those in a document's folder, then
those in each folder above it."""


class Options(NamedTuple):
    """The flags and settings that rules may read."""

    seed: int = 1234
    iterations_per_loop: int | None = None
    framework_version: str | None = None
    device: str = "ascend"
    npu_options: tuple[str, ...] = ()
    dump_hooks: str = "any"


class Diagnostic(NamedTuple):
    """One problem, as a rule yields it. The user sees it as a `Finding`.

    The `summed` diagnostics of one family in one file become a single finding, with all their
    fixes, once suppressed ones are set aside. `severity` overrides the rule's own.

    `causes` are the places, often in other files, that give rise to the problem at `at`. Comments,
    settings or a baseline that accept all of them accept the diagnostic.
    """

    at: Location
    message: str
    fix: Fix | None = None
    severity: Severity | None = None
    summed: bool = False
    causes: tuple[Location, ...] = ()


class Rule:
    """A kind of problem. The docstring explains it, and its first line sums it up."""

    code: ClassVar[str]
    name: ClassVar[str]
    severity: ClassVar[Severity] = "error"
    opt_in: ClassVar[bool] = False
    why: ClassVar[str]
    """One sentence on what the problem costs on an NPU, shown with every finding."""
    fix_safety: ClassVar[str] = "There is no fix."
    """What the fix does, and why it is safe or not."""
    source: ClassVar[str]
    """The evidence: a vendor page, a framework's source, or what was observed."""
    bad: ClassVar[Sequence[Example]]
    good: ClassVar[Sequence[Example]]

    def __init__(self, options: Options) -> None:
        self.options = options


class ProgramRule(Rule):
    """Reads a script that trains, with the local modules that it imports."""

    def check(self, program: Program) -> Iterator[Diagnostic]:
        raise NotImplementedError


class ModuleRule(Rule):
    """Reads every function of one Python file, whether or not a program is seen to call it."""

    triggers: ClassVar[tuple[str, ...]]
    """Words of which a file must hold one to be worth reading."""

    def concerns(self, text: str) -> bool:
        return any(word in text for word in self.triggers)

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        raise NotImplementedError


class DocumentRule(Rule):
    """Reads the text of a file that is not Python, such as a YAML config."""

    suffixes: ClassVar[tuple[str, ...]]

    def concerns(self, document: Document) -> bool:
        """Whether the file is of the rule's kind. One that concerns no rule is passed over."""
        return True

    def check(self, document: Document, neighbours: Neighbours) -> Iterator[Diagnostic]:
        raise NotImplementedError


class ToolRule(Rule):
    """Explains a problem that the engine itself meets, and reports under this rule's name."""

    always: ClassVar[bool] = True
    """Whether it runs whatever is selected, because silence would pass for a clean file."""
