"""The part of a script that libcst parses, and the way back from its tree to text edits.

A fragment is the script with each run of statements that no change touches replaced by a
placeholder. What remains is the changed statements, the headers of the blocks around them, and the
comments and blank lines in between. libcst never sees the rest, so it cannot alter it.
"""

from __future__ import annotations

import ast
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from porter.rewrite.changes import REMOVED, Change, Enclosure, Insertion, Replacement, changed_node
from porter.rewrite.diff import IGNORED, differences, line_end, normalized
from porter.rewrite.nodes import parse_module
from porter.rewrite.text import CannotRewrite, TextEdit, splice
from porter.rewrite.tree_index import Gap, TreeIndex
from porter.source.document import Document

_PLACEHOLDER = re.compile(r"_porter_hidden_(\d+)_")
_SPACED_EXCEPT = re.compile(r"(?<![^\r\n])[ \t\f]*except +([\w.,() ]*[\w)] +):")
"""libcst drops the space before the colon of `except Error :`, so that is hidden too."""


class Fragment:
    def __init__(self, index: TreeIndex, changes: Sequence[Change]) -> None:
        self._index = index
        script = index.script
        if _PLACEHOLDER.search(script.text):
            raise CannotRewrite("the file uses a name that porter keeps for itself")
        is_ended = script.text.endswith(("\r", "\n"))
        self._added_end = "" if is_ended else line_end(script.text, len(script.text))
        self._text = script.text + self._added_end
        runs = sorted(_runs(index, changes), key=lambda run: index.start(run[0][0]))
        self._hidden = [(index.start(run[0]), index.end(run[-1])) for run, hide in runs if hide]
        self._hidden = sorted(self._hidden + [m.span(1) for m in self._find(_SPACED_EXCEPT)])

        cuts = [TextEdit(*span, f"_porter_hidden_{n}_") for n, span in enumerate(self._hidden)]
        cuts += (TextEdit(*match.span(), normalized(match[0])) for match in self._find(IGNORED))
        cuts = sorted([*cuts, *self._padding(changes)])
        self._cut_ends = [cut.end for cut in cuts]
        self._shifts = [0, *accumulate(len(new) - (end - start) for start, end, new in cuts)]
        self._source = Document(script.path, splice(self._text, cuts))
        self.module = parse_module(self._source.text)
        self.statements = [run[0] for run, _ in runs]
        """For each statement in `module`, in order: itself, or the first that it hides."""

    def expression(self, node: ast.expr) -> cst.BaseExpression:
        """libcst's node for one of `ast`'s.

        The two disagree on whether a tuple or a generator includes its parentheses, so it is taken
        to be the largest expression that lies within the span.
        """
        start, end = self._offset(self._index.start(node)), self._offset(self._index.end(node))
        first = bisect_left(self._expressions, start, key=lambda each: each[0])
        for _, own_end, candidate in self._expressions[first:]:
            if own_end <= end:
                return candidate
        raise CannotRewrite(f"libcst finds no expression at line {node.lineno}")

    def text_edits(self, edited: cst.Module) -> Iterator[TextEdit]:
        """The edits that make the script read as `edited`, with the hidden code in its places."""
        parts = _PLACEHOLDER.split(edited.code)
        visible = self._visible(self._hidden[int(number)] for number in parts[1::2])
        for (start, end), new in zip(visible, parts[::2], strict=True):
            for edit in differences(self._text, start, end, new):
                yield self._within_script(edit)

    def _within_script(self, edit: TextEdit) -> TextEdit:
        """Take back the last line end, if only the fragment has it."""
        start, end, new = edit
        size = len(self._index.script.text)
        if end > size:
            new = (self._added_end if start > size else "") + new.rstrip("\r\n")
        return TextEdit(min(start, size), min(end, size), new)

    def _visible(self, hidden: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
        offsets = [0, *(offset for span in hidden for offset in span), len(self._text)]
        return zip(offsets[::2], offsets[1::2], strict=True)

    def _find(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        for start, end in self._visible(self._hidden):
            yield from pattern.finditer(self._text, start, end)

    def _padding(self, changes: Sequence[Change]) -> set[TextEdit]:
        """A space wherever an expression to be replaced touches a keyword, as in `in[a]`."""
        nodes = [change.node for change in changes if isinstance(change, Replacement)]
        nodes = [node for node in nodes if not isinstance(node, ast.GeneratorExp)]
        starts, ends = map(self._index.start, nodes), map(self._index.end, nodes)
        touching = [at for at in starts if self._text[at - 1].isalpha()]
        touching += (at for at in ends if self._text[at].isalpha())
        return {TextEdit(at, at, " ") for at in touching}

    def _offset(self, in_script: int) -> int:
        return in_script + self._shifts[bisect_right(self._cut_ends, in_script)]

    @cached_property
    def _expressions(self) -> list[tuple[int, int, cst.BaseExpression]]:
        """Each with its start and end, the outer before the inner."""
        positions = MetadataWrapper(self.module, unsafe_skip_copy=True).resolve(PositionProvider)
        starts = [0, *self._source.line_starts]
        found = [
            (starts[at.start.line] + at.start.column, starts[at.end.line] + at.end.column, node)
            for node, at in positions.items()
            if isinstance(node, cst.BaseExpression)
        ]
        return sorted(found, key=lambda each: (each[0], -each[1]))


def _runs(index: TreeIndex, changes: Sequence[Change]) -> Iterator[tuple[list[ast.stmt], bool]]:
    """The fragment's statements: each is one that is shown, or a run of them to hide."""
    shown: set[ast.AST] = set()
    removed: set[ast.AST] = set()
    breaks: set[Gap] = set()
    for change in changes:
        shown.update(index.holders(changed_node(change)))
        if isinstance(change, Insertion):
            breaks.add(change.gap)
            if index.is_elif(change.gap.block):  # All of it will be indented.
                shown.update(ast.walk(change.gap.block.body[0]))
        elif isinstance(change, Enclosure):
            for statement in change.gap.block.body[change.gap.position : change.stop]:
                shown.update(ast.walk(statement))
        elif isinstance(change, Replacement) and change.code is REMOVED:
            removed.add(change.node)  # It is a run of its own, and its placeholder is replaced.
    blocks = [index.module]
    for block in blocks:
        if index.is_elif(block):  # A placeholder cannot stand for it.
            shown.add(block.body[0])
        starts = [
            position
            for position, statement in enumerate(block.body)
            if not position
            or Gap(block, position) in breaks
            or not shown.isdisjoint([block.body[position - 1], statement])
        ]
        for first, stop in pairwise([*starts, len(block.body)]):
            is_shown = block.body[first] in shown and block.body[first] not in removed
            yield block.body[first:stop], not is_shown
            blocks += index.blocks[block.body[first]] if is_shown else ()
