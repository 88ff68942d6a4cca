"""Reading `.porter.yaml` and `[tool.porter]`, and checking their values."""

import os
import re
import reprlib
import sys
from collections.abc import Callable, Mapping
from glob import glob
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import yaml

from porter.errors import PorterError
from porter.lint.registry import RuleSelection, rules_matching, suggestion
from porter.lint.rule import Options
from porter.source.decoding import read
from porter.source.discovery import real
from porter.source.errors import SourceError
from porter.source.patterns import Patterns

DEVICES = ("ascend", "gpu", "cpu")

_MAX_DEPTH = 20
_YAML_TAG = "tag:yaml.org,2002:"
_SWITCHES = ("strict", "baseline")
"""The settings in which YAML's `yes`, `no`, `on` and `off` are booleans."""
_OUR_NAME = r"(?:npu[-_])?porter"
_OUR_KEY = rf"""(?im)(^|[.{{,])\s*["']?{_OUR_NAME}["']?\s*[\].=]"""


class ProjectSettings(NamedTuple):
    selection: RuleSelection = RuleSelection()
    options: Options = Options()
    strict: bool = False
    exclude: Patterns | None = None
    per_file_ignores: tuple[tuple[Patterns, frozenset[str]], ...] = ()
    """Files, and the codes that are not reported in them."""
    source_roots: tuple[Path, ...] = ()
    entry_points: tuple[Path, ...] = ()
    tolerances: tuple[tuple[str, float | str], ...] = ()
    baseline: Path | bool = True
    """True stands for the nearest file with the default name, if there is one."""


def settings_in(folder: Path) -> ProjectSettings | None:
    """The settings that a file in this very folder gives, if one does."""
    readers = {".porter.yaml": _read_yaml, ".porter.yml": _misnamed, "pyproject.toml": _read_toml}
    for name, reader in readers.items():
        path = folder / name
        if not os.path.isfile(path):
            if reader is _read_yaml and os.path.islink(path):
                raise PorterError(f"{path}: The link leads to no file")
            continue
        try:
            values = reader(path)
            if values is not None:
                return validate(values, folder)
        except SourceError as error:
            raise PorterError(f"{path}: {error.message}") from None
        except RecursionError:
            raise PorterError(f"{path}: The file is nested too deeply") from None
        except PorterError as error:
            raise PorterError(f"{path}: {error}") from None
    return None


def validate(values: Mapping[str, object], folder: Path) -> ProjectSettings:
    """Settings from their names and values. Paths are relative to `folder`."""
    valid: dict[str, Any] = {}
    for key, value in values.items():
        if key not in _VALIDATORS:
            hint = suggestion(key, _VALIDATORS) or f"; the settings are {', '.join(_VALIDATORS)}"
            raise PorterError(f"Unknown setting '{key}'{hint}")
        if value is None:  # As when every item of a YAML list is commented out.
            continue
        try:
            valid[key.replace("-", "_")] = _VALIDATORS[key](value)
        except _Expected as expected:
            raise PorterError(f"'{key}' must be {expected}, not {_brief(value)}") from None
    excludes = [_as_gitignore(pattern, folder) for pattern in valid.get("exclude", ())]
    baseline = valid.get("baseline", True)
    return ProjectSettings(
        RuleSelection(**{key: valid[key] for key in RuleSelection._fields if key in valid}),
        Options(**{key: valid[key] for key in Options._fields if key in valid}),
        valid.get("strict", False),
        Patterns(folder, excludes) if excludes else None,
        tuple(
            (Patterns(folder, [_as_gitignore(pattern, folder)]), codes)
            for pattern, codes in valid.get("per_file_ignores", {}).items()
        ),
        _locate("source-roots", valid.get("source_roots", ()), folder, os.path.isdir, "folder"),
        _locate("entry-points", valid.get("entry_points", ()), folder, os.path.isfile, "file"),
        valid.get("tolerances", ()),
        baseline if isinstance(baseline, bool) else real(folder / baseline),
    )


def _brief(value: object) -> str:
    shortener = reprlib.Repr()
    shortener.maxlevel = 2
    return shortener.repr(value)


def _as_gitignore(pattern: str, folder: Path) -> str:
    """Also takes a path as people paste it: absolute, from `./`, or with Windows' separators."""
    pattern = re.sub(r"\\(?=[\w.*]|$)", "/", pattern)
    return re.sub(rf"^(!?)(\.|{re.escape(folder.as_posix())})/", r"\1/", pattern)


def _locate(
    key: str, patterns: tuple[str, ...], folder: Path, is_kind: Callable[[Path], bool], kind: str
) -> tuple[Path, ...]:
    paths: list[Path] = []
    for pattern in patterns:
        names = [pattern] if is_kind(folder / pattern) else None
        names = names or sorted(glob(pattern, root_dir=folder, recursive=True))
        matches = [real(folder / name) for name in names if is_kind(folder / name)]
        if not matches:
            raise PorterError(f"'{key}' names '{pattern}', which matches no {kind}")
        paths += matches
    return tuple(paths)


def _misnamed(path: Path) -> NoReturn:
    raise PorterError("Rename the file to .porter.yaml")


def _read_toml(path: Path) -> Mapping[str, object] | None:
    """The file is shared with other tools, so its faults matter only if it speaks of porter."""
    try:
        text = read(path).text
    except SourceError:
        if os.access(path, os.R_OK) and not re.search(_OUR_KEY.encode(), path.read_bytes()):
            return None
        raise
    if not re.search(_OUR_KEY, text):
        return None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        # Numbers with a point stay as they are written: the version 1.10 is not 1.1.
        tools = tomllib.loads(text, parse_float=str).get("tool")
    except ValueError as error:
        raise PorterError(f"Invalid TOML: {error}{_likely_cause(text)}") from None
    if not isinstance(tools, dict):
        return None
    for name in tools:
        if name != "porter" and re.fullmatch(_OUR_NAME, name, re.IGNORECASE):
            raise PorterError(f"Rename [tool.{name}] to [tool.porter]")
    table = tools.get("porter")
    if table is not None and not isinstance(table, dict):
        raise PorterError("[tool.porter] must be a table")
    return table


def _read_yaml(path: Path) -> Mapping[str, object]:
    class Loader(yaml.SafeLoader):
        """Keeps text as written: the version 1.10 is not 1.1, and the prefix OFF is not false."""

    for kind in ("float", "int", "timestamp"):
        Loader.add_constructor(f"{_YAML_TAG}{kind}", lambda _, node: node.value)
    Loader.add_constructor(
        f"{_YAML_TAG}bool",
        lambda _, node: {"true": True, "false": False}.get(str(node.value).lower(), node.value),
    )
    text = read(path).text
    try:
        depth = 0
        for event in yaml.parse(text, Loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH:
                raise PorterError(f"The file is nested more than {_MAX_DEPTH} deep")
        root = yaml.compose(text, Loader)
        values = yaml.load(text, Loader)
    except yaml.MarkedYAMLError as error:
        place = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        is_glob = "alias" in f"{error.context} {error.problem}"
        hint = "; put a pattern that starts with * in quotes" if is_glob else _likely_cause(text)
        raise PorterError(f"Invalid YAML{place}: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise PorterError(f"Invalid YAML: {' '.join(str(error).split())}") from None
    if root is None or values is None:
        return {}
    if not isinstance(values, dict):
        raise PorterError("The file must hold lines of the form `setting: value`")
    keys = [key.value for key, _ in root.value]
    if repeated := next((key for key in keys if keys.count(key) > 1), None):
        raise PorterError(f"'{repeated}' is set twice")
    for key, node in root.value:
        if key.value in _SWITCHES and node.tag == f"{_YAML_TAG}bool":
            values[key.value] = Loader.bool_values.get(str(node.value).lower(), node.value)
    return {str(key): value for key, value in values.items()}


def _likely_cause(text: str) -> str:
    """Text copied from a web page holds spaces that no parser takes, and that nobody can see."""
    match = re.search("[\xa0\u3000]", text)
    if not match:
        return ""
    line = text.count("\n", 0, match.start()) + 1
    return f"; line {line} has U+{ord(match[0]):04X} in place of a plain space"


class _Expected(Exception):
    """A value is not what the message describes."""


def _strings(value: object) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise _Expected("a list that holds only strings")
    return tuple(items)


def _selectors(value: object) -> tuple[str, ...]:
    items = _strings(value)
    selectors = tuple(word for item in items for word in item.replace(",", " ").split())
    if items and not selectors:
        raise PorterError("An empty string names no rule")
    for selector in selectors:
        rules_matching(selector)
    return selectors


def _codes_by_pattern(value: object) -> dict[str, frozenset[str]]:
    if not isinstance(value, dict) or not all(isinstance(key, str) for key in value):
        raise _Expected("a table that gives a list of rules for each pattern of files")
    codes = {}
    for pattern, listed in value.items():
        if not pattern.strip() or pattern.startswith(("!", "#")):
            raise PorterError(
                f"'per-file-ignores' has the pattern '{pattern}', which names no file"
            )
        if isinstance(listed, dict):  # TOML reads the bare key train.py as two keys.
            raise _Expected("a table with each pattern in quotes, and a list of rules for it")
        selectors = _selectors([] if listed is None else listed)
        codes[pattern] = frozenset(rule.code for it in selectors for rule in rules_matching(it))
    return codes


def _boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise _Expected("true or false")
    return value


def _path_or_boolean(value: object) -> str | bool:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(value, str | bool) or value == "" or "\0" in str(value):
        raise _Expected("the path of a file, or false")
    return value


def _integer(least: int, most: int) -> Callable[[object], int]:
    def validator(value: object) -> int:
        if isinstance(value, str) and re.fullmatch(r"[0-9][0-9_]{0,30}", value):
            value = int(value.replace("_", ""))
        if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
            raise _Expected(f"a whole number from {least} to {most}")
        return value

    return validator


def _version(value: object) -> str:
    """The release in a version, which may be pasted from `pip list`: 2.3.0rc1, 1.15.5+nv22."""
    pattern = r"([0-9]+(?:\.[0-9]+){0,2})(?:[-.]?(?:a|b|rc|dev|post)[0-9]*)*(?:\+[\w.]+)?"
    match = re.fullmatch(pattern, str(value)) if isinstance(value, str | int) else None
    if not match:
        raise _Expected("a version such as 1.15 or 2.6.5")
    return match[1]


def _one_of(*choices: str) -> Callable[[object], str]:
    def validate(value: object) -> str:
        if not isinstance(value, str) or value.lower() not in choices:
            raise _Expected(f"one of {', '.join(choices)}")
        return value.lower()

    return validate


def _npu_options(value: object) -> tuple[str, ...]:
    items = _strings(value)
    if not all(re.fullmatch(r"\w+(\.[bifs])?", item) for item in items):
        raise _Expected("a list of option names, each alone or with its field, as in new_option.i")
    return items


def _tolerances(value: object) -> tuple[tuple[str, float | str], ...]:
    """`compare` checks the values further, since it is what knows the presets."""
    if not isinstance(value, dict) or not all(type(it) in (str, int) for it in value.values()):
        raise _Expected("a table that gives a number or preset for each tensor name")
    return tuple((str(name), tolerance) for name, tolerance in value.items())


_VALIDATORS: dict[str, Callable[[object], object]] = {
    "select": _selectors,
    "extend-select": _selectors,
    "ignore": _selectors,
    "exclude": _strings,
    "per-file-ignores": _codes_by_pattern,
    "baseline": _path_or_boolean,
    "strict": _boolean,
    "seed": _integer(0, 2**32 - 1),
    "iterations-per-loop": _integer(1, 2**31 - 1),
    "framework-version": _version,
    "device": _one_of(*DEVICES),
    "dump-hooks": _one_of("any", "porter"),
    "npu-options": _npu_options,
    "source-roots": _strings,
    "entry-points": _strings,
    "tolerances": _tolerances,
}
