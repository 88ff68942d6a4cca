"""The part of a script that libcst parses, and the way back from its tree to text edits.

A fragment is the script with each run of statements that no change touches replaced by a
placeholder. What remains is the changed statements, the headers of the blocks around them, and the
comments and blank lines in between. libcst never sees the rest, so it cannot alter it.
"""

import ast
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from porter.rewrite.changes import REMOVED, Change, Enclosure, Insertion, Replacement, changed_node
from porter.rewrite.diff import IGNORED, differences, line_end, normalized
from porter.rewrite.nodes import meaning, parse_module
from porter.rewrite.text import CannotRewrite, TextEdit, offset_map, splice
from porter.rewrite.tree_index import Gap, TreeIndex
from porter.source.document import Document

_RESERVED = "_porter_hidden_"
_PLACEHOLDER = re.compile(rf"'{_RESERVED}(\d+)'")


class Fragment:
    def __init__(self, index: TreeIndex, changes: Sequence[Change]) -> None:
        self._index = index
        script = index.script
        if _RESERVED in script.text:
            raise CannotRewrite("the file uses a name that porter keeps for itself")
        is_ended = script.text.endswith(("\r", "\n"))
        self._added_end = "" if is_ended else line_end(script.text, len(script.text))
        self._text = script.text + self._added_end
        runs = sorted(_runs(index, changes), key=lambda run: index.start(run[0][0]))
        self.statements = [run[0] for run, _ in runs]
        """For each statement in `module`, in order: itself, or the first that it hides."""
        hidden: list[Sequence[ast.stmt | ast.expr]] = [run for run, hide in runs if hide]
        shown = {run[0] for run, hide in runs if not hide}
        hidden += ([node] for node in _untouched_f_strings(index, changes, shown))
        self._hidden = sorted((index.start(run[0]), index.end(run[-1])) for run in hidden)

        cuts = [TextEdit(*span, f"'{_RESERVED}{n}'") for n, span in enumerate(self._hidden)]
        cuts += self._padding(changes)
        cut = splice(self._text, cuts)
        ignored = [TextEdit(*match.span(), normalized(match[0])) for match in IGNORED.finditer(cut)]
        self._source = source = splice(cut, ignored)
        self.module = parse_module(source)
        self._printed = Document(script.path, self.module.code)
        respaced = differences(source, 0, len(source), self._printed.text)
        self._offset_maps = [offset_map(edits) for edits in (cuts, ignored, respaced)]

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
        parts = _PLACEHOLDER.split(self._with_own_spacing(edited.code))
        bounds = [0, *(at for n in parts[1::2] for at in self._hidden[int(n)]), len(self._text)]
        for start, end, new in zip(bounds[::2], bounds[1::2], parts[::2], strict=True):
            yield from map(self._within_script, differences(self._text, start, end, new))

    def _with_own_spacing(self, code: str) -> str:
        """Undo what libcst alters unasked, such as the space in `except Error :`, if we can."""
        printed = self._printed.text
        if printed == self._source:
            return code
        edits = list(differences(printed, 0, len(printed), code))
        for undo in differences(printed, 0, len(printed), self._source):
            if not any(start < undo.end and undo.start < end for start, end, _ in edits):
                edits.append(undo)
        merged = splice(printed, edits)
        return merged if meaning(merged) == meaning(code) else code

    def _within_script(self, edit: TextEdit) -> TextEdit:
        """Take back the last line end, if only the fragment has it."""
        start, end, new = edit
        size = len(self._index.script.text)
        if end > size:
            new = (self._added_end if start > size else "") + new.rstrip("\r\n")
        return TextEdit(min(start, size), min(end, size), new)

    def _padding(self, changes: Sequence[Change]) -> set[TextEdit]:
        """A space wherever an expression to be replaced touches a keyword, as in `in[a]`."""
        nodes = [change.node for change in changes if isinstance(change, Replacement)]
        nodes = [node for node in nodes if not isinstance(node, ast.GeneratorExp)]
        starts, ends = map(self._index.start, nodes), map(self._index.end, nodes)
        touching = [at for at in starts if self._text[at - 1].isalpha()]
        touching += (at for at in ends if self._text[at].isalpha())
        return {TextEdit(at, at, " ") for at in touching}

    def _offset(self, offset: int) -> int:
        """From the script's text to what `module` prints."""
        for moved in self._offset_maps:
            offset = moved(offset)
        return offset

    @cached_property
    def _expressions(self) -> list[tuple[int, int, cst.BaseExpression]]:
        """Each with its start and end, the outer before the inner."""
        positions = MetadataWrapper(self.module, unsafe_skip_copy=True).resolve(PositionProvider)
        starts = [0, *self._printed.line_starts]
        found = [
            (starts[at.start.line] + at.start.column, starts[at.end.line] + at.end.column, node)
            for node, at in positions.items()
            if isinstance(node, cst.BaseExpression)
        ]
        return sorted(found, key=lambda each: (each[0], -each[1]))


def _untouched_f_strings(
    index: TreeIndex, changes: Sequence[Change], shown: set[ast.stmt]
) -> Iterator[ast.JoinedStr]:
    """These are hidden too: libcst refuses some that Python takes, and indents their fields."""
    touched = {node for change in changes for node in index.holders(changed_node(change))}
    replaced = {it.node for it in changes if isinstance(it, Replacement) and not it.code.wraps}
    for node in index.nodes:
        if isinstance(node, ast.JoinedStr) and index.statement_of(node) in shown:
            _, *outer = index.holders(node)
            is_part = any(isinstance(each, ast.JoinedStr) or each in replaced for each in outer)
            # Strings that are joined across lines must stay visible, to be indented.
            is_long = index.script.text.endswith(('"""', "'''"), 0, index.end(node))
            if not is_part and node not in touched and (is_long or node.lineno == node.end_lineno):
                yield node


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
            shown.update(ast.walk(change.gap.block.body[change.gap.position]))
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
