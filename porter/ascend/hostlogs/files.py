"""Finding log files, and streaming their bytes however they were packed."""

import bz2
import codecs
import gzip
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from typing import cast

from porter.encoding import guess_encoding
from porter.errors import PorterError

STDIN = "-"
CHUNK = 1 << 20
READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError)

_UNPACKERS: dict[bytes, Callable[[BufferedReader], BufferedIOBase]] = {
    b"\x1f\x8b": lambda packed: gzip.GzipFile(fileobj=packed),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}
_ARCHIVES = (b"PK\x03\x04", b"7z\xbc\xaf", b"Rar!\x1a", b"\x28\xb5\x2f\xfd")
_PLOG_FOLDERS = ("run/plog", "debug/plog", "plog")


def default_paths() -> list[str]:
    """The folders to which CANN writes host logs in this environment."""
    work = os.environ.get("ASCEND_WORK_PATH")
    fallback = os.path.join(work, "log") if work else os.path.expanduser("~/ascend/log")
    root = Path(os.environ.get("ASCEND_PROCESS_LOG_PATH") or fallback)
    folders = [root / name for name in _PLOG_FOLDERS if os.path.isdir(root / name)]
    if not folders and not os.path.isdir(root):
        raise PorterError(
            f"There are no host logs in {root / _PLOG_FOLDERS[0]}. Name their file or folder, or "
            "set ASCEND_PROCESS_LOG_PATH as it was set for the run"
        )
    return [os.fspath(folder) for folder in folders or [root]]


def files_in(path: str, on_error: Callable[[str, Exception], None]) -> Iterator[str]:
    """`path` itself, or the files below it but for pipes and devices, which would block."""
    if path == STDIN or not os.path.isdir(path):
        if path != STDIN and not os.path.lexists(path):
            raise PorterError(f"{path}: No such file or folder")
        yield path
        return
    seen = {os.path.realpath(path)}
    walk = os.walk(path, onerror=lambda error: on_error(error.filename, error), followlinks=True)
    for folder, children, names in walk:
        by_target = {os.path.realpath(os.path.join(folder, name)): name for name in children}
        children[:] = sorted(name for target, name in by_target.items() if target not in seen)
        seen.update(by_target)
        for name in sorted(names):
            file = os.path.join(folder, name)
            if os.path.isfile(file) or not os.path.exists(file):
                yield file


def chunks(path: str) -> Iterator[bytes]:
    """The file's content in bounded pieces: unpacked, and as UTF-8 if it was UTF-16."""
    with ExitStack() as stack:
        raw = sys.stdin.buffer if path == STDIN else stack.enter_context(open(path, "rb"))
        stream = cast(BufferedReader, raw)
        if not hasattr(stream, "peek"):
            stream = BufferedReader(stream)
        start = stream.peek(8)
        if start.startswith(_ARCHIVES):
            raise OSError("It is an archive; unpack it first")
        unpack = next((f for magic, f in _UNPACKERS.items() if start.startswith(magic)), None)
        content = stack.enter_context(unpack(stream)) if unpack else stream
        # One read of the source at a time, so that all before a truncation is still given.
        pieces = iter(partial(content.read1, CHUNK), b"")
        if guess_encoding(start[:4]) == "utf-16":
            yield from (text.encode() for text in codecs.iterdecode(pieces, "utf-16", "replace"))
        else:
            yield from pieces
