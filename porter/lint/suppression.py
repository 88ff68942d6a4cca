"""`# porter: ignore[CODE]` and `# porter: ignore-file[CODE]`."""

import ast
import contextlib
import re
import tokenize
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from porter.errors import PorterError
from porter.lint.registry import all_rules, family, rules_matching
from porter.source.document import Document, Script, Span

UNUSED = "PTR012"

_DIRECTIVE = (
    r"(?i)(?<!#)#+\s*porter\s*[:\uff1a]\s*([\w-]+)\s*(\[[^\]]*\]?|[(:={\uff08\uff1a\uff3b\u3010])?"
)
"""It also takes the wide signs of a Chinese keyboard, so that they can be reported."""
_OTHER_TOOLS_WORDS = ("disable", "noqa", "off", "skip", "ignor")
"""How a directive starts when it is written from habit. Anything else may be prose."""


class _Comment(NamedTuple):
    line: int
    start: int
    text: str
    is_alone: bool
    """Whether it shares its line with no statement."""


class Directive(NamedTuple):
    """Its columns count characters from 0. Without brackets, its one word is empty."""

    line: int
    start: int
    end: int
    in_file: bool
    words: tuple[str, ...]


class Selector(NamedTuple):
    directive: Directive
    word: str


class Suppressions:
    """The directives in one file."""

    def __init__(self, document: Document, is_python: bool) -> None:
        self._document = document
        self.selectors: dict[Selector, frozenset[str]] = {}
        """The codes that each silences."""
        self.mistakes: list[tuple[int, int, str]] = []
        """The line, column and description of each directive that silences less than it says."""
        if "porter" not in document.text.lower() or not re.search(_DIRECTIVE, document.text):
            return
        for comment in (_python_comments if is_python else _plain_comments)(document):
            for match in re.finditer(_DIRECTIVE, comment.text):
                self._read(match, comment)

    def silencers(self, code: str, span: Span) -> list[Selector]:
        """The selectors that silence a rule at a place."""
        named = [selector for selector, codes in self.selectors.items() if code in codes]
        first, last = span.line, span.end_line
        if named and isinstance(self._document, Script):
            first, last = _header_lines(self._document.tree, span)
        return [it for it in named if it.directive.in_file or first <= it.directive.line <= last]

    def accountable(self) -> list[Selector]:
        """The selectors that are unused if they silence nothing."""
        # Whether newer syntax is found depends on the Python that runs porter.
        exempt = {UNUSED, rules_matching("newer-syntax")[0].code}
        selectors = self.selectors.items()
        return [it for it, codes in selectors if codes and not (it.word and codes & exempt)]

    def _read(self, directive: re.Match[str], comment: _Comment) -> None:
        word, listed = directive[1].lower(), directive[2]
        place = comment.line, comment.start + directive.start() + 1
        if word.startswith("ignore") and "\uff1a" in directive[0].partition(directive[1])[0]:
            self.mistakes.append((*place, "The colon is a full-width one; write `porter:`"))
        elif word == "ignore-file":
            self._add(directive, comment, in_file=True)
        elif word != "ignore":
            if listed or word.startswith(_OTHER_TOOLS_WORDS):
                remedy = "write `ignore[CODE]` or `ignore-file[CODE]`"
                self.mistakes.append((*place, f"Unknown directive '{directive[1]}'; {remedy}"))
        elif not comment.is_alone:
            self._add(directive, comment, in_file=False)
        elif not comment.text[: directive.start()].strip("# \t"):  # Else it is commented-out code.
            remedy = "move it to the end of the reported line, or write `ignore-file`"
            self.mistakes.append((*place, f"On a line of its own it silences nothing; {remedy}"))

    def _add(self, match: re.Match[str], comment: _Comment, in_file: bool) -> None:
        listed = match[2]
        start, end = comment.start + match.start(), comment.start + match.end(2 if listed else 1)
        words = tuple(listed[1:-1].replace(",", " ").split()) if listed else ("",)
        is_bracketed = listed and listed.endswith("]") and words
        if not is_bracketed and (listed or _starts_with_a_rule(comment.text[match.end() :])):
            remedy = "Name the rules in brackets: `ignore[CODE, name]`"
            self.mistakes.append((comment.line, start + 1, remedy))
            return
        directive = Directive(comment.line, start, end, in_file, words)
        for word in words:
            try:
                rules = rules_matching(word) if word else all_rules()
            except PorterError as error:
                self.mistakes.append((comment.line, start + 1, str(error)))
            else:
                self.selectors[Selector(directive, word)] = frozenset(rule.code for rule in rules)


def _starts_with_a_rule(text: str) -> bool:
    """`ignore RND001` must not silence every rule. Other words after `ignore` are a reason."""
    word = re.split(r"[^\w-]", text, maxsplit=1)[0]
    return any(word in (rule.code, rule.name, family(rule.code)) for rule in all_rules())


def _python_comments(document: Document) -> Iterator[_Comment]:
    """In a broken file, the comments before the place where the tokenizer gives up."""
    lines = (line.rstrip("\r\n") + "\n" for line in document.lines)
    between_statements = True
    with warnings.catch_warnings(), contextlib.suppress(tokenize.TokenError, SyntaxError):
        warnings.simplefilter("ignore")
        for token in tokenize.generate_tokens(lines.__next__):
            if token.type == tokenize.COMMENT:
                yield _Comment(*token.start, token.string, between_statements)
            elif token.type != tokenize.NL:
                between_statements = token.type == tokenize.NEWLINE


def _plain_comments(document: Document) -> Iterator[_Comment]:
    for number, line in enumerate(document.lines, 1):
        for match in re.finditer(r""""[^"]*"|'[^']*'|(?<!\S)(#.*)""", line):
            if match[1]:
                yield _Comment(number, match.start(), match[1], not line[: match.start()].strip())


def _header_lines(tree: ast.Module, span: Span) -> tuple[int, int]:
    """The lines of the innermost statement at `span`, without the block that it governs."""
    lines = span.line, span.end_line
    pending = list(ast.iter_child_nodes(tree))
    while pending:
        node = pending.pop()
        if isinstance(node, ast.match_case):
            pending += node.body
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            start, end = _start(node), (node.end_lineno or 0, node.end_col_offset or 0)
            if start <= span[:2] < end:
                pending = list(ast.iter_child_nodes(node))
                if isinstance(node, ast.Match):
                    block = node.cases[0].pattern.lineno
                else:
                    block = _start(node.body[0])[0] if hasattr(node, "body") else end[0] + 1
                if span.line < block or block == start[0]:
                    lines = start[0], max(block - 1, span.line)
    return lines


def _start(node: ast.stmt | ast.ExceptHandler) -> tuple[int, int]:
    decorators = getattr(node, "decorator_list", None)
    return (decorators[0].lineno, 0) if decorators else (node.lineno, node.col_offset)
