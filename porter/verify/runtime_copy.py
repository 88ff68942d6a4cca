"""Lends `porter_runtime` to a Python that does not have porter installed."""

import os
from pathlib import Path

from porter.dumps.paths import StrPath, named_path
from porter.errors import PorterError

RUNTIME = Path(__file__).parent.parent / "runtime"


def copy_runtime(directory: StrPath) -> Path:
    """Make `porter_runtime` importable from `directory`, and give the package's path.

    Raises:
        PorterError: The folder cannot be written, or holds another `porter_runtime`.
    """
    package = named_path(directory, "folder") / "porter_runtime"
    try:
        if os.path.lexists(package):
            if _modules(package) == _modules(RUNTIME):
                return package
            raise PorterError(
                f"{package} is not this porter's runtime, and is never overwritten: remove it, or "
                "name another folder"
            )
        # With its bytecode and its times, or each process of the run would compile it again.
        for path in (*RUNTIME.rglob("*.py"), *RUNTIME.rglob("*.pyc")):
            copy, status = package / path.relative_to(RUNTIME), path.stat()
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(path.read_bytes())
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
    except OSError as error:
        raise PorterError(f"cannot copy the runtime to {package}: {error.strerror}") from error
    return package


def _modules(package: Path) -> dict[Path, bytes]:
    return {path.relative_to(package): path.read_bytes() for path in package.rglob("*.py")}
