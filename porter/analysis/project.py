"""The way in: from files to programs."""

from collections.abc import Iterable
from pathlib import Path
from weakref import WeakKeyDictionary

from porter.analysis import syntax, triage
from porter.analysis.imports import Finder
from porter.analysis.interpreter import extended_search_path, interpret
from porter.analysis.interpreter.machine import Loader
from porter.analysis.program import Program, find_program
from porter.analysis.trace import Trace
from porter.source.document import Script


class Project:
    def __init__(self, load: Loader, source_roots: Iterable[Path] = ()) -> None:
        self._traces: list[Trace] = []
        self._has_interpreted = False
        self._load = load
        self._finder = Finder(source_roots)
        self._imports: WeakKeyDictionary[Script, list[syntax.Import]] = WeakKeyDictionary()

    def program(self, script: Script) -> Program | None:
        """What running `script` does, if that is to train."""
        if not self._may_train(script):
            return None
        if program := find_program(self.trace(script)):
            self._traces[-1] = program
        return program

    def trace(self, script: Script, exhaustive: bool = False) -> Trace:
        self._has_interpreted = True
        self._traces.append(interpret(script, self._load, self._finder, exhaustive))
        return self._traces[-1]

    def discard_traces(self) -> bool:
        """Make the traces and programs so far unusable, and say whether cycles were left."""
        traces, self._traces = self._traces, []
        for trace in traces:
            trace.discard()
        left_cycles, self._has_interpreted = self._has_interpreted, False
        return left_cycles

    def survey(self, script: Script) -> Trace:
        """What every part of `script` would do, if it were reached."""
        return self.trace(script, exhaustive=True)

    def imports(self, script: Script) -> set[Path]:
        """The local modules that `script` imports, directly or not."""
        search_path = self._finder.search_path(script.path)
        found: set[Path] = set()
        pending = [script]
        while pending:
            importer = pending.pop()
            if "sys.path" in importer.text:
                self._has_interpreted = True
                search_path = extended_search_path(importer, self._finder, search_path)
            files = (
                file
                for node in self._import_statements(importer)
                for file in self._finder.files(node, importer.path, search_path)
            )
            paths = set(map(Path, set(files))) - found
            pending.extend(filter(None, map(self._load, sorted(paths))))
            found |= paths
        return found - {script.path}

    def _import_statements(self, script: Script) -> list[syntax.Import]:
        if script not in self._imports:
            every = syntax.statements(script.tree.body, into_definitions=True)
            self._imports[script] = list(filter(syntax.is_import, every))
        return self._imports[script]

    def _may_train(self, script: Script) -> bool:
        search_path = self._finder.search_path(script.path)

        def is_local(node: syntax.Import) -> bool:
            files = self._finder.files(node, script.path, search_path)
            return "sys.path" in script.text or any(files)

        if triage.is_test(script) or triage.only_defines(script, is_local):
            return False
        if triage.may_reach_training(script, []):
            return True
        modules = filter(None, map(self._load, sorted(self.imports(script))))
        return triage.may_reach_training(script, list(modules))
