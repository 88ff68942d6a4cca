"""A config's YAML, read as gxnpuc reads it, but within bounds and with the place of each value."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import yaml

from porter.rewrite.text import TextEdit

MAX_CHARACTERS = 256 << 10
MAX_DEPTH = 20
MAX_VALUES = 100_000
"""With every alias written out."""

_MAX_BITS = 1024
_MERGE = "tag:yaml.org,2002:merge"
_OPENINGS = ("flow sequence", "flow mapping", "quoted scalar", "simple key")
_TAB_WIDTH = 4
_SLIP = r"""(?mx)
    (?<!\S)\#[^\r\n]*                                       # Tabs are allowed in a comment,
  | (?<![^\s\[{,])(?:"(?:\\.|[^"\\\r\n])*"|'[^'\r\n]*')     # in quotes,
  | [ ][|>][-+\d]*[ ]*(?:\r?\n(?:[ ][^\r\n]*)?(?![^\r\n]))+  # and in a block of text.
  | ^(?P<margin>[ \t\xa0\u3000]+)
  | (?P<gap>[ \t\xa0\u3000]+)
  | (?P<colon>\uff1a[ ]?|(?<=[A-Z\d]):(?=[^\s\d\\/])|:(?=\[))
"""


class YamlError(Exception):
    def __init__(self, reason: str, offset: int = 0) -> None:
        super().__init__(reason, offset)
        self.reason, self.offset = reason, offset


class YamlTooLarge(YamlError):
    """The text is beyond one of the bounds."""


@dataclass(frozen=True, eq=False)
class YamlValue:
    """A value, written at `text[start:end]`. For an alias, that is where the alias stands."""

    value: Any
    start: int
    end: int
    items: tuple[YamlValue, ...] = ()
    """A list's elements."""
    entries: tuple[YamlEntry, ...] = ()
    """A mapping's own keys as written, repeats included."""
    inherited: tuple[YamlEntry, ...] = ()
    """The keys that `<<` brings in, the weakest first."""
    is_shared: bool = False
    """Whether it is an alias or has an anchor, so that an edit would reach further than itself."""

    @property
    def by_key(self) -> dict[Any, YamlEntry]:
        """The entry that counts for each key."""
        return {entry.key.value: entry for entry in (*self.inherited, *self.entries)}


@dataclass(frozen=True, eq=False)
class YamlEntry:
    key: YamlValue
    item: YamlValue


def parse(text: str) -> YamlValue:
    """Raises `YamlError`."""
    if len(text) > MAX_CHARACTERS:
        raise YamlTooLarge(f"it has more than {MAX_CHARACTERS:,} characters")
    try:
        return _Loader(text).document()
    except yaml.MarkedYAMLError as error:
        # What was left open is found out lines later, and mended where it starts.
        is_open = error.context_mark and any(w in (error.context or "") for w in _OPENINGS)
        mark = error.context_mark if is_open else error.problem_mark
        reason = ", ".join(filter(None, (error.context, error.problem)))
        raise YamlError(reason, mark.index if mark else 0) from None
    except yaml.reader.ReaderError as error:
        raise YamlError(f"U+{error.character:04X} is not allowed", error.position) from None


def repairs(text: str) -> Iterator[TextEdit]:
    """The edits that mend typing slips which stop the text from parsing."""
    for match in re.finditer(_SLIP, text):
        if match["colon"]:
            yield TextEdit(*match.span(), ": ")
        elif match.lastgroup and match[0].strip(" "):
            meant = match[0].replace("\xa0", " ").replace("\u3000", "  ")
            width = _TAB_WIDTH if match["margin"] else 1
            yield TextEdit(*match.span(), meant.expandtabs(width))


def offset_before(edits: Sequence[TextEdit], offset: int) -> int:
    """Where an offset in the repaired text was before `edits`."""
    for start, end, replacement in edits:
        if offset <= start:
            break
        offset = max(start, offset + end - start - len(replacement))
    return offset


class _Loader(yaml.SafeLoader):
    """The loader that gxnpuc uses. The one in C is faster, but accepts tabs that this refuses."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._count = 0
        self._sizes: dict[yaml.Node, int] = {}
        self._items: dict[yaml.Node, YamlValue] = {}
        self._children: list[list[YamlValue]] = [[]]

    def document(self: Any) -> YamlValue:
        if not self.check_node():
            return YamlValue(None, 0, 0)
        self.get_node()
        root: YamlValue = self._children[0][0]
        if self.check_node():
            raise YamlError("a second document starts here", self.peek_event().start_mark.index)
        return root

    def compose_node(self: Any, parent: Any, index: Any) -> Any:
        event, before = self.peek_event(), self._count
        start = event.start_mark.index
        if len(self._children) > MAX_DEPTH:
            raise YamlTooLarge(f"it is nested more than {MAX_DEPTH} deep", start)
        self._children.append([])
        node = super().compose_node(parent, index)
        children = self._children.pop()
        is_alias = isinstance(event, yaml.AliasEvent)
        if is_alias and node not in self._items:
            raise YamlTooLarge("an alias stands inside the value that it refers to", start)
        self._count += self._sizes[node] if is_alias else 1
        if self._count > MAX_VALUES:
            raise YamlTooLarge(f"it expands to more than {MAX_VALUES:,} values", start)
        if is_alias:
            item = replace(self._items[node], start=start, end=event.end_mark.index, is_shared=True)
        else:
            self._sizes[node] = self._count - before
            item = self._items[node] = self._item(node, children, event.anchor is not None)
        self._children[-1].append(item)
        return node

    def _item(self: Any, node: Any, children: list[YamlValue], is_shared: bool) -> YamlValue:
        start, end = node.start_mark.index, node.end_mark.index
        try:
            value = _MERGE if node.tag == _MERGE else self.construct_object(node, deep=True)
        except (ValueError, TypeError, LookupError, AttributeError):
            raise YamlError(f"this is no valid {node.tag.rpartition(':')[2]}", start) from None
        if isinstance(value, int) and value.bit_length() > _MAX_BITS:
            raise YamlTooLarge(f"a number has more than {_MAX_BITS:,} bits", start)
        if children and not node.flow_style:  # Else it would end where the next key starts.
            end = children[-1].end
        if not isinstance(node, yaml.MappingNode):
            return YamlValue(value, start, end, tuple(children), is_shared=is_shared)
        entries = list(map(YamlEntry, children[::2], children[1::2]))
        own = tuple(entry for entry in entries if entry.key.value is not _MERGE)
        return YamlValue(value, start, end, (), own, tuple(_inherited(entries)), is_shared)


def _inherited(entries: list[YamlEntry]) -> Iterator[YamlEntry]:
    for entry in entries:
        if entry.key.value is _MERGE:
            for source in reversed(entry.item.items or (entry.item,)):
                yield from source.by_key.values()
