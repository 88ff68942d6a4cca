"""Makes one recording of a training command, and watches over it."""

import logging
import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from porter.dumps.layouts import read_recording
from porter.dumps.manifest import add_command, read_states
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
        self._journal = Journal(folder.resolve() / ".journal")
        self._supervisor = Supervisor(folder, self._journal, full=job.full)

    def record(self, name: str) -> RecordedRun:
        """Run the job, once. Messages will call its recording `name`."""
        command = [word.replace(RUN_FOLDER, str(self._output)) for word in self.job.command]
        with self.explaining():
            failure = self._run(command)
            if failure and not self._supervisor.stop_explains_failure():
                raise PorterError(failure)
            self._supervisor.check_end()
            manifests = read_recording(self.folder)
            if not manifests:
                cause = untrained.explain(self._journal, self._supervisor.activity.pythons)
                raise PorterError(f"nothing was {self.job.verb}: {cause}")
        warnings = (f"after its training was stopped, {failure}",) if failure else ()
        return RecordedRun(name, self.folder, manifests, (*warnings, *self._supervisor.left_out()))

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
            f"{seconds // 60}:{seconds % 60:02}",
            f"{self.job.count_done(self.folder)} of {len(self.job.steps)} steps {self.job.verb}",
            *(["waiting for the command's background jobs"] if command_ended else []),
            *process.tail(self.log)[-1:],
        ]
        return " | ".join(parts)


def size_of(folder: Path) -> int:
    size = 0
    with suppress(FileNotFoundError):  # A run may be changing the folder.
        for path in folder.rglob("*"):
            size += path.stat().st_size if path.is_file() else 0
    return size
