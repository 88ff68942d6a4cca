"""Runs one command with its output in a log, and leaves none of its processes behind."""

import os
import re
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from porter.errors import PorterError
from porter.verify.process_tree import ProcessTree, watchdog
from porter.verify.sandbox import Sandbox

WATCH_SECONDS = 0.25
TAIL_BYTES = 16_384
TAIL_LINES = 20
TERMINAL_CODES = r"\x08|\x1b\[[0-9;?]*[A-Za-z]"

Watcher = Callable[[Sequence[psutil.Process], bool], bool]


def run(command: Sequence[str], sandbox: Sandbox, *, log: Path, goes_on: Watcher) -> str | None:
    """Run `command`, and the jobs that it leaves in the background. Says how it failed, if it did.

    `goes_on` is called a few times a second, with the living processes and whether the command has
    ended. The run is ended as soon as it answers no, and no process is ended before its last call.
    """
    with watchdog(sandbox.scratch) as tell_watchdog:
        with log.open("xb") as output:
            try:
                process = sandbox.start(command, output)
            except OSError as error:
                raise PorterError(_why_not_started(command[0], error)) from error
        tree = ProcessTree(process.pid, sandbox.scratch)
        try:
            tell_watchdog(process.pid)
            while process.poll() is None and goes_on(tree.living(), False):
                sandbox.refresh()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(WATCH_SECONDS)
            status = process.returncode
            while status is not None:
                living = tree.living()
                if not goes_on(living, True) or status or not living:
                    break
                sandbox.refresh()
                time.sleep(WATCH_SECONDS)
        finally:
            tree.end()
            process.wait()
            sandbox.rename_paths_in(log)
    return f"`{shlex.join(command)}` {_describe_exit(status)}" if status else None


def tail(log: Path) -> list[str]:
    """The last lines of a log as a terminal would have left them: a progress bar is one line."""
    text = ""
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - TAIL_BYTES))
        text = file.read().decode(errors="replace")
    text = re.sub(TERMINAL_CODES, "", text)
    lines = (line.rstrip().rpartition("\r")[2] for line in text.split("\n"))
    return [line for line in lines if line][-TAIL_LINES:]


def _why_not_started(program: str, error: OSError) -> str:
    cause = "command not found" if isinstance(error, FileNotFoundError) else error.strerror
    hint = ""
    if program.endswith(".py") and " " not in program:
        hint = f"; name the interpreter too, as in `python {program}`"
    elif " " in program and not os.path.exists(program):
        hint = "; give the command as separate words, without quotes around it"
    elif "=" in program:
        hint = f"; no shell runs it, so set variables with `env {program} ...`"
    return f"cannot run `{program}`: {cause}{hint}"


def _describe_exit(status: int) -> str:
    if status > 0:
        return f"failed with exit status {status}"
    try:
        name = signal.Signals(-status).name
    except ValueError:
        name = f"signal {-status}"
    return f"was killed by {name}" + (", perhaps for lack of memory" if name == "SIGKILL" else "")
