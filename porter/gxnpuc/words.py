"""Small questions about the words in a config, and the wording of answers."""

import re
from collections.abc import Collection, Sequence

from porter.gxnpuc.config_yaml import YamlError, parse
from porter.gxnpuc.schema import keys
from porter.lint.registry import suggestion

_MOST_LISTED = 6


def known_key(written: object) -> str | None:
    """The key that `written` is, but for its letter case and what parts its words."""
    name = re.sub(r"[- ]", "_", written.upper()) if isinstance(written, str) else None
    return name if name in keys(None) else None


def is_node_name(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[\w.][\w./>-]*(:\d+)?", value))


def whole_number(value: object) -> str | None:
    """The digits of a whole number that is written as text or with a decimal point."""
    match = re.fullmatch(r"(-?\d{1,18})(\.0*)?", value if isinstance(value, str) else repr(value))
    return str(int(match[1])) if match else None


def without_index(name: str) -> str:
    return re.sub(r":\d+$", "", name)


def in_another_case(word: str, known: Collection[str]) -> str | None:
    """The one known word that differs from `word` in letter case at most."""
    matches = [other for other in known if other.lower() == word.lower()]
    return word if word in matches else matches[0] if len(matches) == 1 else None


def value_of(text: str) -> object:
    """What a piece of YAML stands for, or None if it is not valid."""
    try:
        return parse(text).value
    except YamlError:
        return None


def hint(word: object, known: Collection[str], otherwise: str) -> str:
    """The end of a message about an unknown word."""
    return suggestion(str(word), known) or f"; {otherwise}"


def listed(words: Sequence[str], last: str = "and") -> str:
    if len(words) > _MOST_LISTED + 1:
        words = [*words[:_MOST_LISTED], f"{len(words) - _MOST_LISTED} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)
