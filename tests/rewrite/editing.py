"""Short ways to ask for edits: a target is named by the text that it starts with."""

import ast
from pathlib import Path
from types import SimpleNamespace

from porter.rewrite.apply import rewrite
from porter.rewrite.edits import (
    AddParameter,
    Assign,
    Code,
    Enclose,
    Insert,
    Location,
    Remove,
    RemoveArgument,
    RenameArgument,
    Replace,
    ReplaceImport,
    SetArgument,
)
from porter.rewrite.text import splice
from porter.source.document import Document, Script, Span


def load(text, encoding="utf-8"):
    return Script(Document(Path("train.py"), text, encoding), ast.parse(text))


def find(script, text, kind):
    """The first node with exactly this text, else the smallest that starts with it."""
    found = [
        (len(segment), Span.of(node), Location.of(script, node))
        for node in ast.walk(script.tree)
        if isinstance(node, kind) and (segment := script.segment(Span.of(node))).startswith(text)
    ]
    return min(found)[-1]


def before(target, template="new()", *quoted, **options):
    return lambda script: Insert(find(script, target, ast.stmt), Code(template, quoted), **options)


def after(target, template="new()", *quoted, **options):
    return before(target, template, *quoted, after=True, **options)


def replace(target, template, *quoted):
    return lambda script: Replace(find(script, target, ast.expr), Code(template, quoted))


def argument(target, keyword="seed", template="1", *quoted, position=None):
    return lambda script: SetArgument(
        find(script, target, ast.Call), keyword, Code(template, quoted), position
    )


def rename_argument(target, keyword, name):
    return lambda script: RenameArgument(find(script, target, ast.Call), keyword, name)


def remove_argument(target, keyword):
    return lambda script: RemoveArgument(find(script, target, ast.Call), keyword)


def enclose(target, template="c"):
    return lambda script: Enclose(find(script, target, ast.stmt), Code(template))


def assign(target, name, value="${it}"):
    return lambda script: Assign(find(script, target, ast.stmt), Code(name), Code(value))


def remove(target):
    return lambda script: Remove(find(script, target, ast.stmt))


def replace_import(target, template):
    return lambda script: ReplaceImport(find(script, target, ast.stmt), Code(template))


def add_parameter(target, name):
    return lambda script: AddParameter(find(script, target, ast.stmt), name)


def run(text, *fixes, encoding="utf-8"):
    """Each fix is an edit or a list of them."""
    script = load(text, encoding)
    groups = [fix if isinstance(fix, list) else [fix] for fix in fixes]
    return outcome(script, [[edit(script) for edit in group] for group in groups])


def outcome(script, fixes):
    """What `rewrite` returns, with the new text and the fixes that wait."""
    result = rewrite(script, fixes)
    text = (result.document or script).text
    assert splice(script.text, result.changes) == text
    assert result.failed.keys().isdisjoint(result.applied)
    deferred = [n for n in range(len(fixes)) if n not in (*result.applied, *result.failed)]
    return SimpleNamespace(**result._asdict(), text=text, deferred=deferred)


def fixed(text, *fixes):
    result = run(text, *fixes)
    assert (result.failed, result.deferred) == ({}, [])
    return result.text
