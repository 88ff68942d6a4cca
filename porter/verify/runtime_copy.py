"""Lends `porter_runtime` to a Python that does not have porter installed."""

import os
from pathlib import Path

from porter.dumps.paths import StrPath, named_path
from porter.errors import PorterError

RUNTIME = Path(__file__).parent.parent / "runtime"
LOADER = RUNTIME / "autoload" / "sitecustomize.py"


def copy_runtime(directory: StrPath) -> Path:
    """Make `porter_runtime` importable from `directory`, and give the package's path.

    A `sitecustomize.py` beside it loads it into every Python that has `directory` on its path.

    Raises:
        PorterError: The folder cannot be written, or holds another file of these names.
    """
    package = named_path(directory, "folder") / "porter_runtime"
    loader = package.with_name(LOADER.name)
    try:
        for copy, original in ((package, RUNTIME), (loader, LOADER)):
            if os.path.lexists(copy) and _code(copy) != _code(original):
                raise PorterError(
                    f"{copy} is not from this porter's runtime, and is never overwritten: remove "
                    "it, or name another folder"
                )
        copies = {} if loader.exists() else {loader: LOADER}
        # With its bytecode and its times, or each process of the run would compile it again.
        for path in () if package.exists() else (*RUNTIME.rglob("*.py"), *RUNTIME.rglob("*.pyc")):
            copies[package / path.relative_to(RUNTIME)] = path
        for copy, path in copies.items():
            status = path.stat()
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(path.read_bytes())
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
    except OSError as error:
        raise PorterError(f"cannot copy the runtime to {package}: {error.strerror}") from error
    return package


def _code(place: Path) -> dict[Path, bytes]:
    files = [place] if place.is_file() else place.rglob("*.py")
    return {path.relative_to(place): path.read_bytes() for path in files}
