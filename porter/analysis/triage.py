"""Telling cheaply, from words alone, that a script cannot train. Most scripts do not."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import cache, cached_property
from weakref import WeakKeyDictionary

from porter import tables
from porter.analysis import syntax
from porter.analysis.api_tables import section
from porter.analysis.dataflow import reachable
from porter.analysis.framework import frameworks
from porter.source.document import Script

_WORD = re.compile(r"[A-Za-z_]\w*")
_CALLED_UNNAMED = re.compile(r"__\w+__|construct|call|build")
_WORKERS = re.compile(r"\b(Thread|Process)\b")


def is_test(script: Script) -> bool:
    stem = script.path.stem
    is_named_so = stem.startswith("test_") or stem.endswith("_test") or stem == "conftest"
    return is_named_so and any(
        isinstance(node, ast.FunctionDef) and node.name.startswith("test")
        for node in syntax.statements(script.tree.body, into_definitions=True)
    )


def only_defines(script: Script, is_local: Callable[[syntax.Import], bool]) -> bool:
    """Whether the top level calls neither the program's own code nor anything that trains."""
    own: set[str] = set()
    used: set[str] = set()
    for node in syntax.statements(script.tree.body):
        if isinstance(node, syntax.Definition):
            own.add(node.name)
            used.update(d.attr for d in node.decorator_list if isinstance(d, ast.Attribute))
        elif syntax.is_import(node):
            if is_local(node):
                own.update(alias.asname or alias.name.partition(".")[0] for alias in node.names)
        elif not isinstance(node, ast.Assign) or not isinstance(node.value, ast.Constant):
            used.update(word for call in syntax.calls(node) for word in syntax.words(call))
    return not used or not ("*" in own or used & own or used & _starters())


def may_reach_training(script: Script, modules: list[Script]) -> bool:
    """Follow names from the top levels through every definition of that name, seeking training."""
    outlines = [_outline(module) for module in [script, *modules]]
    definitions: dict[str, list[_Passage]] = {}
    for _, defined in outlines:
        for name, passage in defined:
            definitions.setdefault(name, []).append(passage)

    def named_in(passage: _Passage) -> list[_Passage]:
        return [it for word in definitions.keys() & passage.words for it in definitions.pop(word)]

    roots = [_Passage("main"), *(top for top, _ in outlines)]
    return any(passage.is_marked for passage in reachable(roots, named_in))


class _Passage:
    """Some source text. It is searched once, however many scripts lead to it."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def is_marked(self) -> bool:
        return any(mark.search(self._text) for mark in _marks())

    @cached_property
    def words(self) -> set[str]:
        return set(_WORD.findall(self._text))


_Outline = tuple[_Passage, list[tuple[str, _Passage]]]
_outlines: WeakKeyDictionary[Script, _Outline] = WeakKeyDictionary()


def _outline(script: Script) -> _Outline:
    """The text that runs on import, and the text that each name leads to."""
    if script not in _outlines:
        defined: list[tuple[str, str]] = []
        top = _split(script, script.tree.body, defined)
        _outlines[script] = _Passage(top), [(name, _Passage(text)) for name, text in defined]
    return _outlines[script]


def _split(script: Script, body: list[ast.stmt], defined: list[tuple[str, str]]) -> str:
    rest: list[str] = []
    for node in body:
        if isinstance(node, ast.ClassDef):
            header = " ".join(ast.unparse(base) for base in node.bases)
            started = " run" if _WORKERS.search(header) else ""
            defined.append((node.name, f"{header}{started}\n{_split(script, node.body, defined)}"))
            rest.extend(node.name for _ in node.decorator_list)
        elif syntax.is_import(node):
            defined.extend((alias.asname, alias.name) for alias in node.names if alias.asname)
        elif not syntax.is_text(node):
            first = min([node, *getattr(node, "decorator_list", ())], key=lambda n: n.lineno)
            text = "".join(script.lines[first.lineno - 1 : node.end_lineno])
            is_method = body is not script.tree.body
            if isinstance(node, ast.FunctionDef) and _waits_for_its_name(node, is_method):
                defined.append((node.name, text))
            elif text not in rest[-1:]:  # Many statements may share a line.
                rest.append(text)
    return "\n".join(rest)


def _waits_for_its_name(node: ast.FunctionDef, is_method: bool) -> bool:
    return not (_CALLED_UNNAMED.fullmatch(node.name) if is_method else node.decorator_list)


@cache
def _starters() -> frozenset[str]:
    calls = (apis for framework in frameworks() for apis in framework.training_calls.values())
    apis = " ".join([*calls, section("starters")])
    return frozenset(api.rpartition(".")[2] for api in tables.expand(apis))


@cache
def _marks() -> list[re.Pattern[str]]:
    """Apart, each is sought by its literal start, which is faster than one alternation."""
    return [re.compile(mark) for mark in section("marks").split()]
