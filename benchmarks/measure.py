"""Measure commands against a baseline. CPU time is used because other load barely moves it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import shlex
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
PORTER = Path(sysconfig.get_path("scripts")) / "porter"
ENVS = Path(os.environ.get("PORTER_TEST_ENVS") or Path.home() / ".cache" / "porter" / "envs")

_PR_SET_CHILD_SUBREAPER = 36
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Command(NamedTuple):
    label: str
    argv: Sequence[str | Path]
    statuses: tuple[int, ...] = (0,)
    may_raise: bool = False
    """Whether it prints a traceback for a file that it cannot read."""


class Usage(NamedTuple):
    cpu_seconds: float
    """User and system time, of the command and all its descendants."""
    peak_bytes: int
    """The resident size of the largest of those processes."""


def measure(command: Command, cwd: Path) -> Usage:
    """Run the command once. This process must have no other children."""
    if sys.platform == "linux":
        # Adopt workers that outlive their parent, such as a fork server, so that they count too.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        child = subprocess.Popen(
            command.argv, cwd=cwd, env=env, stdout=subprocess.DEVNULL, stderr=errors
        )
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        usages = [usage]
        with contextlib.suppress(ChildProcessError):
            while True:
                usages.append(os.wait4(-1, 0)[2])
        errors.seek(0)
        stderr = errors.read()
    crashed = "Traceback (most recent" in stderr and not command.may_raise
    if child.returncode not in command.statuses or crashed:
        sys.exit(f"{stderr}`{shlex.join(map(str, command.argv))}` exited with {child.returncode}")
    return Usage(
        sum(usage.ru_utime + usage.ru_stime for usage in usages),
        max(usage.ru_maxrss for usage in usages) * _MAXRSS_UNIT,
    )


def compare(
    title: str,
    subject: Command,
    baseline: Command,
    *,
    target: float,
    rounds: int,
    cwd: Path,
    others: Sequence[Command] = (),
) -> bool:
    """Run each in turn, print their medians, and say whether the CPU ratio meets the target."""
    print(f"{title}, median of {rounds}", flush=True)
    commands = (subject, baseline, *others)
    runs = [[measure(command, cwd) for command in commands] for _ in range(rounds)]
    ours, theirs, *rest = zip(*runs, strict=True)
    show(subject, ours)
    show(baseline, theirs)
    for command, usages in zip(others, rest, strict=True):
        show(command, usages, against=theirs)
    return judge(_ratios(ours, theirs), target)


def show(command: Command, usages: Sequence[Usage], against: Sequence[Usage] = ()) -> None:
    cpu = statistics.median(usage.cpu_seconds for usage in usages)
    peak = statistics.median(usage.peak_bytes for usage in usages)
    ratio = f"  ratio {statistics.median(_ratios(usages, against)):.2f}" if against else ""
    print(f"  {command.label:<20}{cpu:9.3f} s CPU{peak / 2**20:8.0f} MiB peak{ratio}", flush=True)


def _ratios(ours: Sequence[Usage], theirs: Sequence[Usage]) -> list[float]:
    return [a.cpu_seconds / b.cpu_seconds for a, b in zip(ours, theirs, strict=True)]


def judge(ratios: Sequence[float], target: float) -> bool:
    """Print the median of the rounds' CPU ratios, and say whether it meets the target."""
    ratio = statistics.median(ratios)
    met = ratio <= target
    print(
        f"  CPU ratio {ratio:.2f} ({min(ratios):.2f} to {max(ratios):.2f}), "
        f"target {target:g}: {'met' if met else 'MISSED'}"
    )
    return met
