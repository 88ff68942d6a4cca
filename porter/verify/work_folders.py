"""The folders that dumps and logs go to."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from porter.dumps.paths import StrPath, named_path
from porter.errors import PorterError

logger = logging.getLogger(__name__)


@contextmanager
def temporary_dump_folder(command: str) -> Iterator[Path]:
    """A fresh folder for the caller to remove. After an error, it stays only if it is evidence."""
    try:
        folder = Path(tempfile.mkdtemp(prefix=f"porter-{command}-")).absolute()
    except OSError as error:
        raise PorterError(f"cannot make a folder for the dumps: {error}") from error
    try:
        yield folder
    except BaseException as error:
        if isinstance(error, PorterError) and _holds_evidence(folder):
            raise PorterError(f"{error}\nDumps and logs are kept in {folder}") from error
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, OSError):
            raise PorterError(f"cannot record in {folder}: {error}") from error
        raise


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Both runs of a verification use the same one, so that a script sees the same paths."""
    with tempfile.TemporaryDirectory(prefix="porter-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


@contextmanager
def claimed(directory: StrPath) -> Iterator[Path]:
    """The user's folder for a recording. After a failure, only what is empty is removed."""
    folder = named_path(directory, "recording")
    try:
        created = not os.path.lexists(folder)
        if created:
            folder.mkdir(parents=True)
        elif any(folder.iterdir()):
            raise PorterError(
                f"{folder} is not empty, and porter overwrites nothing: name a new folder, or "
                "remove that one"
            )
        try:
            yield folder
        except BaseException as error:
            if _holds_evidence(folder):
                kept = f"What the run left is kept in {folder}"
                if isinstance(error, PorterError):
                    raise PorterError(f"{error}\n{kept}") from error
                logger.info("%s", kept)
                raise
            with suppress(OSError):
                for path in folder.iterdir():
                    path.rmdir() if path.is_dir() else path.unlink()
                if created:
                    folder.rmdir()
            raise
    except OSError as error:
        raise PorterError(f"cannot record in {folder}: {error.strerror}") from error


def _holds_evidence(folder: Path) -> bool:
    return any(path.is_file() and path.stat().st_size for path in folder.rglob("*"))
