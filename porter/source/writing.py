"""Replacing files so that a crash, a full disk or an open editor loses nothing."""

import contextlib
import os
import signal
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from porter.source.decoding import encode
from porter.source.discovery import real
from porter.source.document import Document
from porter.source.errors import describe


class WriteError(Exception):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason


def write_together(changes: Sequence[tuple[Document, Document]]) -> None:
    """Replace each file, given as it was read and as it should be: all of them, or none."""
    with _uninterrupted(), contextlib.ExitStack() as cleanup:
        copies = [cleanup.enter_context(_staged(new)) for _, new in changes]
        for old, _ in changes:
            _require_unchanged(old)
        with contextlib.ExitStack() as undo:
            for (old, _), copy in zip(changes, copies, strict=True):
                with _blaming(old.path):
                    os.replace(copy, real(old.path))
                undo.callback(_restore, old)
            undo.pop_all()


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C, a closed terminal and a plain `kill` take effect when the block is over."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    held = {signal.SIGINT, signal.SIGHUP, signal.SIGTERM}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, held)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _restore(document: Document) -> None:
    with _staged(document) as copy, _blaming(document.path):
        os.replace(copy, real(document.path))


def _require_unchanged(document: Document) -> None:
    with _blaming(document.path):
        data = document.path.read_bytes()
    if data == encode(document):
        return
    if data[len(document.bom) :].decode(document.encoding, "replace") == document.stored:
        raise WriteError(document.path, f"{document.encoding} would not keep its other bytes")
    raise WriteError(document.path, "it changed while porter was running")


@contextlib.contextmanager
def _staged(document: Document) -> Iterator[Path]:
    """A finished copy of `document` beside the file that it is to replace."""
    target = real(document.path)
    copy = target.with_name(f".porter-{os.urandom(6).hex()}.tmp")
    try:
        with _blaming(document.path):
            status = target.stat()
            if not status.st_mode & 0o222 or not os.access(target, os.W_OK):
                raise WriteError(document.path, "it is read-only")
            with open(copy, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(encode(document))
                file.flush()
                os.fsync(file.fileno())
            _keep_owner(copy, status)
            copy.chmod(stat.S_IMODE(status.st_mode))
        yield copy
    finally:
        with contextlib.suppress(OSError):
            copy.unlink()


def _keep_owner(copy: Path, status: os.stat_result) -> None:
    """Only root may give a file away, but any member may keep its group."""
    if hasattr(os, "chown"):
        for user, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(copy, user, group)


@contextlib.contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(path, describe(error)) from None
