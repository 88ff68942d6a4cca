"""The options that the adapter has, and the one that a wrong name was meant to be."""

from collections.abc import Iterable
from functools import cache

from porter.tables import TableFile

TABLE = TableFile(__file__, "options")
EXTEND = "If your release has it, add it to the `npu-options` setting"

_NEAR, _CLEAR = 0.75, 0.85


@cache
def fields(extra: tuple[str, ...]) -> dict[str, str]:
    """The value field of each `parameter_map` key. It is empty where any will do."""
    known = {key: field for field, keys in TABLE["parameter-map"].items() for key in keys.split()}
    known.update(dict.fromkeys(TABLE["harmless-keys"].split(), ""))
    for entry in extra:
        key, _, field = entry.partition(".")
        known[key] = field or known.get(key, "")
    return known


def added(extra: tuple[str, ...]) -> list[str]:
    return [entry.partition(".")[0] for entry in extra]


def parameters(api: str) -> list[str]:
    names: str = TABLE["signatures"][api]
    return names.split()


def nearest(word: str, known: Iterable[str]) -> tuple[str | None, bool]:
    """The known name most like `word`, and whether it is so close that no other can be meant."""
    from difflib import SequenceMatcher

    scores = ((SequenceMatcher(None, word.lower(), name.lower()).ratio(), name) for name in known)
    (best, name), (second, _), *_ = [*sorted(scores, reverse=True), (0.0, ""), (0.0, "")]
    return name if best >= _NEAR else None, best >= _CLEAR and best - second > 0.05


def advice(word: str, meant: str | None) -> str:
    """The end of a message about a keyword or an attribute that does not exist."""
    if successor := TABLE["removed"].get(word):
        return f" any more; `{successor}` took its place. {EXTEND}"
    return f"; did you mean `{meant}`?" if meant else ""
