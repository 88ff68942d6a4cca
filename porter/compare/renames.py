"""The user's map from the reference's names to the candidate's."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from porter.dumps.names import clean
from porter.dumps.paths import StrPath, named_path
from porter.encoding import guess_encoding
from porter.errors import PorterError

NameMap = StrPath | Mapping[str, str | None]

FORM = "`reference name: candidate name`"
MAX_BYTES = 64 * 2**20


class Target(NamedTuple):
    """An op's name, which may hold `*`, and one of its outputs or None for all."""

    name: str
    output: int | None

    @classmethod
    def parse(cls, text: str) -> Target:
        match = re.fullmatch(r"(.+):([0-9]{1,9})", text)
        return cls(clean(match[1]), int(match[2])) if match else cls(clean(text), None)


class Rename(NamedTuple):
    text: str
    """The reference's name as the user wrote it."""
    old: Target
    new: Target | None
    """None for an op that was fused into another, and so has no tensor of its own."""

    def apply(self, name: str, output: int) -> tuple[str, int] | None:
        """What the candidate calls this tensor, or None if the entry is not about it."""
        pattern = "(.*)".join(map(re.escape, self.old.name.split("*")))
        match = re.fullmatch(pattern, name, re.DOTALL)
        if not match or self.old.output not in (None, output):
            return None
        if self.new is None:
            return name, output
        if self.new.output is not None:
            if self.old.output is None and output:
                return None  # As in TensorFlow, a bare name then stands for output 0.
            output = self.new.output
        elif self.old.output is not None:
            output = 0
        parts = iter(match.groups())
        return re.sub(r"\*", lambda _: next(parts), self.new.name), output


def read_renames(given: NameMap) -> tuple[Rename, ...]:
    if isinstance(given, Mapping):
        return _checked(list(given.items()), "the map")
    return _checked(_entries(named_path(given, "map")), os.fspath(given))


def _checked(entries: list[tuple[str, str | None]], where: str) -> tuple[Rename, ...]:
    renames: dict[Target, Rename] = {}
    claimed: dict[Target, str] = {}
    for old, new in entries:
        if not (isinstance(old, str) and old and (new is None or (isinstance(new, str) and new))):
            raise PorterError(f"{where}: expected {FORM}, not {old!r}: {new!r}")
        rename = Rename(old, Target.parse(old), None if new is None else Target.parse(new))
        if rename.old in renames:
            raise PorterError(f"{where}: {old} is mapped twice")
        if new and rename.new:
            if old.count("*") != new.count("*"):
                raise PorterError(f"{where}: {old} and {new} need the same number of *")
            if "*" not in new and claimed.setdefault(rename.new, old) != old:
                raise PorterError(
                    f"{where}: both {claimed[rename.new]} and {old} are mapped to {new}; "
                    "map the last op of a fusion to it, and the others to null"
                )
        renames[rename.old] = rename
    return tuple(renames.values())


def _entries(path: Path) -> list[tuple[str, str | None]]:
    """Read nodes, not values, so that a name such as `no` or `1.10` stays as it is written."""
    import yaml

    try:
        root = yaml.compose(_text(path), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        is_pattern = "alias" in f"{error.context} {error.problem}"
        hint = "; put a name that starts with * in quotes" if is_pattern else ""
        raise PorterError(f"{path}: invalid YAML{line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise PorterError(f"{path}: invalid YAML: {' '.join(str(error).split())}") from None
    if root is None:
        return []
    if not isinstance(root, yaml.MappingNode):
        raise PorterError(f"{path}: expected lines of the form {FORM}")
    for old, new in root.value:
        if not (
            isinstance(old, yaml.ScalarNode) and isinstance(new, yaml.ScalarNode) and new.value
        ):
            raise PorterError(
                f"{path}, line {old.start_mark.line + 1}: expected {FORM}, "
                "or `reference name: null` for an op that was fused away"
            )
    return [
        (old.value, None if new.tag.endswith(":null") else new.value) for old, new in root.value
    ]


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise PorterError(f"cannot read the map {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise PorterError(f"{path} is too large to be a map of names")
    if encoding := guess_encoding(data):
        return re.sub("[\t\xa0\u3000]", " ", data.decode(encoding))
    raise PorterError(f"cannot decode the map {path}: save it as UTF-8")
