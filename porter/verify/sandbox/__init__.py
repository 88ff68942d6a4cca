"""Runs a command so that no file of the user's changes, while it reads back what it writes."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from pathlib import Path
from tempfile import TemporaryDirectory

from porter.errors import PorterError
from porter.runtime.autoload import children
from porter.verify.job import Job
from porter.verify.process_tree import MARK
from porter.verify.runtime_copy import copy_runtime
from porter.verify.sandbox.base import Sandbox
from porter.verify.sandbox.outputs import collect

__all__ = ["Sandbox", "sandboxed"]

_SWITCHES = ("PORTER_IN_PLACE", "PORTER_OVERLAID", "PORTER_MIRROR")


@contextmanager
def sandboxed(
    job: Job, variables: Mapping[str, str], output: Path, scratch: Path
) -> Iterator[Sandbox]:
    """A sandbox for one run. Afterwards, the files that the run wrote are moved to `output`.

    The run writes straight to its dump folder, `output` and `scratch`, which is emptied at the end.
    """
    env = {name: value for name, value in variables.items() if name not in _SWITCHES}
    lent = copy_runtime(scratch / "lent").parent
    env[children.FOLDER] = str(lent)
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(lent), env.get("PYTHONPATH")]))
    env |= {MARK: str(scratch), "PORTER_OUTPUT": str(output)}
    with ExitStack() as cleanup:
        cleanup.callback(_empty, scratch)
        env["PORTER_SCRATCH"] = cleanup.enter_context(_scratch_copies(env, scratch))
        output.mkdir()
        cleanup.callback(_remove_if_empty, output)
        sandbox = cleanup.enter_context(closing(_choose(job, env, scratch)))
        succeeded = False
        try:
            yield sandbox
            succeeded = True
        finally:
            collect(sandbox, output, fill_caches=succeeded)


def _scratch_copies(env: Mapping[str, str], scratch: Path) -> AbstractContextManager[str]:
    """The run may write anywhere in this folder, so it is never one that holds the user's files."""
    if not (parent := env.get("PORTER_SCRATCH")):
        return nullcontext(str(scratch))
    try:
        return TemporaryDirectory(dir=Path(parent).resolve(), ignore_cleanup_errors=True)
    except OSError as error:
        raise PorterError(f"cannot write to PORTER_SCRATCH, {parent}: {error.strerror}") from error


def _choose(job: Job, env: dict[str, str], scratch: Path) -> Sandbox:
    if job.in_place:
        return Sandbox(job.cwd, {**env, "PORTER_IN_PLACE": "1"}, scratch)
    if sys.platform == "win32":
        raise PorterError("on Windows porter cannot protect your files: run with --in-place")
    from porter.verify.sandbox.mirrored import MirrorSandbox
    from porter.verify.sandbox.overlay import OverlaySandbox

    if sys.platform == "linux" and env.get("PORTER_NO_OVERLAY", "") in ("", "0"):
        with suppress(OSError):  # Few users may mount, and not every file system can be overlaid.
            return OverlaySandbox(job.cwd, env, scratch)
    try:
        return MirrorSandbox(job.cwd, env, scratch)
    except OSError as error:
        raise PorterError(
            f"cannot copy {job.cwd} to {scratch}: {error.strerror}. Set TMPDIR to another folder."
        ) from error


def _empty(folder: Path) -> None:
    for path in folder.iterdir():
        shutil.rmtree(path, ignore_errors=True)
        if path.exists():  # What the next run would otherwise start from.
            path.rename(folder / f"left-{os.urandom(4).hex()}")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
