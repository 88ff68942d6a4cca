"""Makes one recording of a training command, and watches over it."""

import logging
import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from porter.compare.reports.wording import overflow_line
from porter.dumps import history
from porter.dumps.layouts import read_recording
from porter.dumps.manifest import add_command, read_planned_steps, read_states
from porter.errors import PorterError
from porter.runtime import journal, workers
from porter.runtime.rank_folders import renumber
from porter.verify import process, untrained
from porter.verify.job import Job
from porter.verify.journal import Journal
from porter.verify.recorded_run import RecordedRun
from porter.verify.sandbox import sandboxed
from porter.verify.supervisor import Supervisor

RUN_FOLDER = "{run}"
FULL_DISK_BYTES = 1 << 20
ESTIMATE_SECONDS = 5

logger = logging.getLogger(__name__)


class Recorder:
    """One run of a job, whose dumps go to `folder`, and whose other files go to `output`."""

    def __init__(self, job: Job, folder: Path, *, log: Path, output: Path, scratch: Path) -> None:
        self.job = job
        self.folder = folder
        self.log = log
        self._output = output.resolve()
        self._scratch = scratch
        self._started = time.monotonic()
        self._first_seen: tuple[int, int] | None = None
        """When the history was first seen, and how many steps it had then."""
        self._journal = Journal(folder.resolve() / ".journal")
        self._supervisor = Supervisor(folder, self._journal, full=job.full)

    def record(self, name: str) -> RecordedRun:
        """Run the job, once. Messages will call its recording `name`."""
        command = [word.replace(RUN_FOLDER, str(self._output)) for word in self.job.command]
        with self.explaining():
            failure = self._run(command)
            is_stopped = self._supervisor.stop_explains_failure()
            has_diverged = not is_stopped and self._has_diverged()
            if failure and not (is_stopped or has_diverged):
                raise PorterError(failure)
            if not has_diverged:
                self._supervisor.check_end()
            manifests = read_recording(self.folder)
            if not manifests:
                cause = untrained.explain(self._journal, self._supervisor.activity.pythons)
                raise PorterError(f"nothing was {self.job.verb}: {cause}")
        when = "its loss or its weights overflowed" if has_diverged else "its training was stopped"
        warnings = (
            *([f"after {when}, {failure}"] if failure else []),
            *self._supervisor.left_out(),
        )
        raised = failure if has_diverged else None
        return RecordedRun(name, self.folder, manifests, warnings, raised)

    def _has_diverged(self) -> bool:
        """Whether the recording is whole, and ends with a step that a script may raise on."""
        are_whole = {status for status, _ in read_states(self.folder).values()} == {"finished"}
        last = (history.last_fields(it).get("overflow") for it in history.find_all(self.folder))
        return are_whole and any(it and it.get("harmful") for it in last)

    def _run(self, command: Sequence[str]) -> str | None:
        token = secrets.token_hex(8)
        variables = {journal.VARIABLE: str(self._journal.path), workers.JOB: token}
        env = {**self.job.variables(self.folder), **variables}
        try:
            with sandboxed(self.job, env, self._output, self._scratch) as sandbox:
                failure = process.run(command, sandbox, log=self.log, goes_on=self._goes_on)
        finally:
            self._journal.path.unlink(missing_ok=True)
        renumber(self.folder, token)
        add_command(self.folder, self.job.command)
        return failure

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Add what the run left behind to an error."""
        try:
            yield
        except PorterError as error:
            lines = [str(error), *self._causes(str(error))]
            if output := process.tail(self.log):
                lines += ["The run's output ended with:", *(f"  {line}" for line in output)]
            raise PorterError("\n".join(lines)) from error

    def _causes(self, said: str) -> Iterator[str]:
        states = read_states(self.folder)
        for rank, (_, error) in states.items():
            if error and error not in said:
                yield f"Rank {rank}: {error}" if len(states) > 1 else f"Cause: {error}"
        with suppress(PorterError):
            if overflow := history.first_overflow(history.find_all(self.folder)):
                yield overflow_line(overflow, len(states) > 1)
        if shutil.disk_usage(self.folder).free < FULL_DISK_BYTES:
            yield f"The disk that holds {self.folder} is full."

    def _goes_on(self, living: Sequence[psutil.Process], command_ended: bool) -> bool:
        """Hold the run to its limits, and tell whether it is still worth waiting for."""
        now, job = time.monotonic(), self.job
        if job.timeout and now - self._started > job.timeout:
            raise PorterError(f"the run was stopped at its time limit of {job.timeout:g} s")
        # The runtime counts what it writes itself, but not what a vendor's dumper does.
        if job.max_bytes and job.backend != "porter":
            sizes = map(size_of, self.folder.glob("rank_*"))
            if max(sizes, default=0) > job.max_bytes:
                raise PorterError(f"the dumps passed their limit of {job.max_bytes:,} bytes")
        if logger.isEnabledFor(logging.DEBUG):
            logger.debug("%s", self._progress(int(now - self._started), command_ended))
        return self._supervisor.goes_on(living, command_ended)

    def _progress(self, seconds: int, command_ended: bool) -> str:
        parts = [
            _clock(seconds),
            f"{self.job.count_done(self.folder)} of {len(self.job.steps)} steps {self.job.verb}",
            *self._training(seconds),
            *(["waiting for the command's background jobs"] if command_ended else []),
            *process.tail(self.log)[-1:],
        ]
        return " | ".join(parts)

    def _training(self, seconds: int) -> Iterator[str]:
        """How far the first rank has come."""
        for first in history.find_all(self.folder)[:1]:
            if last := history.last_fields(first):
                done = last["step"] + 1
                planned = read_planned_steps(first.path.parent) if self.job.full else None
                start, done_then = self._first_seen = self._first_seen or (seconds, done)
                since = seconds - start, done - done_then
                yield training_progress(done, planned, last.get("loss"), *since)


def training_progress(
    done: int, planned: int | None, loss: float | None, seconds: int, recent: int
) -> str:
    """The `recent` steps have taken so many `seconds`."""
    is_planned = planned is not None and done <= planned
    parts = [f"{done:,} of {planned:,} steps run" if is_planned else f"{done:,} steps run"]
    parts += [] if loss is None else [f"loss {loss:.4g}"]
    if planned and is_planned and seconds >= ESTIMATE_SECONDS and recent:
        parts.append(f"{_clock(round((planned - done) * seconds / recent))} left")
    return ", ".join(parts)


def _clock(seconds: int) -> str:
    return f"{seconds // 60}:{seconds % 60:02}"


def size_of(folder: Path) -> int:
    size = 0
    with suppress(FileNotFoundError):  # A run may be changing the folder.
        for path in folder.rglob("*"):
            size += path.stat().st_size if path.is_file() else 0
    return size
