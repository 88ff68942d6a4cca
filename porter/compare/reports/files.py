"""Writing a report to a file: whole or not at all, and never over a dump."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Protocol

from porter.dumps.paths import StrPath
from porter.errors import PorterError

_RENDERERS = {".html": "as_html", ".csv": "as_csv", ".xml": "as_junit", ".json": "as_json"}
"""Each module is imported only for its own format."""

_DUMP_FILES = ("manifest.json", "tensors.jsonl", "mapping.csv", "statistic.csv", "trace.json")
_DUMP_SUFFIXES = (".csv", ".json")


class Reportable(Protocol):
    RENDERERS: str
    """The package that has a module for each format."""


def write_report(comparison: Reportable, path: StrPath) -> None:
    """Write the result of `compare`, `verify` or `replay` to a file, replacing any that is there.

    Args:
        comparison: What to report.
        path: Its ending picks the format: .html, .csv, .xml (JUnit) or .json.

    Raises:
        PorterError: The ending is unknown, the file is part of a dump, or it cannot be written.
    """
    save_report(comparison, path, None)


def save_report(result: Reportable, path: StrPath, mode: int | None) -> None:
    """Without a `mode`, the report takes the permissions of the file that it replaces."""
    target = _target(path)
    renderer = import_module(f"{result.RENDERERS}.{_RENDERERS[target.suffix.lower()]}")
    data = renderer.render(result).encode()
    with _staging(target, path) as copy:
        with copy.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            copy.chmod(mode or stat.S_IMODE(target.stat().st_mode))
        copy.replace(target)


def clear_report(path: str, dumps: Iterable[str]) -> int | None:
    """Raise now what `write_report` would raise after the work, and keep out of `dumps`.

    An older report is removed, so that a run that ends with no verdict does not seem to have one.
    Its permissions are returned.
    """
    target = _target(path)
    for dump in dumps:
        root = Path(os.path.realpath(dump))
        if target == root or (root in target.parents and target.suffix.lower() in _DUMP_SUFFIXES):
            raise _refusal(path, f"it could be taken for, or replace, a part of the dump {dump}")
    with _staging(target, path), suppress(FileNotFoundError):
        mode = stat.S_IMODE(target.stat().st_mode)
        target.unlink()
        return mode
    return None


def _target(path: StrPath) -> Path:
    """The file to replace. A link is written through, so that it stays a link."""
    name = os.fspath(path)
    if not name or "\0" in name:
        raise PorterError(f"{name!r} is not a path for a report")
    if os.path.isdir(name) or not os.path.basename(name):
        raise _refusal(path, "it names a folder")
    suffix = Path(name).suffix.lower()
    if suffix not in _RENDERERS:
        raise _refusal(path, f"its name must end in one of {', '.join(_RENDERERS)}")
    target = Path(os.path.realpath(name))
    if target.suffix.lower() != suffix:
        raise _refusal(path, f"it is a link to another kind of file, {target}")
    if target.name.lower() in _DUMP_FILES:
        raise _refusal(path, f"{target.name} is the name of a file that dumps hold")
    if not os.path.isdir(target.parent):
        raise _refusal(path, f"there is no folder {os.path.dirname(name) or target.parent}")
    return target


@contextmanager
def _staging(target: Path, path: StrPath) -> Iterator[Path]:
    """A new, empty file beside `target`, which is gone afterwards."""
    copy = target.with_name(f".porter-{os.urandom(6).hex()}.tmp")
    try:
        with suppress(FileNotFoundError):
            if not target.stat().st_mode & 0o222 or not os.access(target, os.W_OK):
                raise _refusal(path, "it is read-only")
            if not target.is_file():
                raise _refusal(path, "it is not a regular file")
        copy.touch(exist_ok=False)
        yield copy
    except OSError as error:
        raise _refusal(path, error.strerror or str(error)) from error
    finally:
        with suppress(OSError):
            copy.unlink()


def _refusal(path: StrPath, reason: str) -> PorterError:
    return PorterError(f"cannot write the report {os.fspath(path)}: {reason}")
