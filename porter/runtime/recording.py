"""A process's recording: counts the steps, gives the chosen ones to the sinks, and ends the run.

An adapter asks `wants_step()`, taps the tensors into a `new_step()`, and calls `end_step()`. Each
replica in the process is written as a rank. No folder is claimed until the process trains.
"""

from __future__ import annotations

import atexit
import functools
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import (
    Any,
    Callable,
    Collection,
    Hashable,
    Iterable,
    NoReturn,
    Optional,
    Sequence,
    Tuple,
)

from . import environment, journal, process, rank_folders, ranks, settings, workers
from .course import Course
from .dump_sink import DumpSink
from .labels import Op, Weight
from .project import ProjectPaths
from .rank_folders import Owner, RankFolder
from .sources import Source
from .step import Sink, Step

#: Weights with their values, and the optimizer that updated each of them last.
LastWeights = Iterable[Tuple[Weight, Any, Optional[Op]]]


@dataclass
class _Replica:
    """What one rank has of its own."""

    folder: RankFolder | None = None
    dumps: DumpSink | None = None
    steps: list[int] = field(default_factory=list)
    last_weights: list[Callable[[], LastWeights]] = field(default_factory=list)
    handed_over: dict[object, tuple[Weight, Any, Op | None]] = field(default_factory=dict)


class Recording:
    def __init__(self, options: settings.Settings) -> None:
        self.settings = options
        self.pid = os.getpid()
        self.threads: dict[str, int] = {}
        """Thread counts that show only in a step, such as a session's `intra_op`, `inter_op`."""
        self.course = Course(options)
        self._project = ProjectPaths(options.mirror)
        self.sinks: list[Sink] = []
        """Those that get every replica's steps, beside the sink that dumps them."""
        self._replicas = [_Replica()]
        self._replicated_by: str | None = None
        self._before_closing: dict[Callable[[], None], None] = {}
        self._is_open = False
        self._notes: list[str] = []
        self._live_random_ops: dict[tuple[str, str, Source | None], None] = {}
        self._dropouts: dict[tuple[float, Source | None], int] = {}
        self._resumed: dict[str, Any] | None = None

    @property
    def folder(self) -> Path:
        """That of the first rank in this process, which is claimed now if it was not yet."""
        self._open()
        assert self._replicas[0].folder
        return self._replicas[0].folder.path

    def replicate(self, by: str, local: int = 1) -> None:
        """Say what keeps the job's replicas equal, and how many of them this process runs."""
        self._replicated_by = by
        self._replicas += (_Replica() for _ in range(len(self._replicas), local))

    def note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.append(text)

    def live_random_op(self, op: str, name: str, source: Source | None) -> None:
        """List a random op, by its type and name, that portable mode has left in the step."""
        self._live_random_ops[op, name, source and source._replace(callers=())] = None

    def dropout(self, rate: float, source: Source | None) -> None:
        """Note the share that a dropout would have dropped, had portable mode not switched it off.

        Calls with one rate and one call stack count once.
        """
        rate = round(float(rate), 6)  # 1 - keep_prob, in any float type
        if rate:
            self._dropouts.setdefault((rate, source), self.next_step)

    def resumed(self, step: int | None, path: str | os.PathLike[str]) -> None:
        """Say that training does not start from scratch, but from the user's checkpoint."""
        if self._resumed is None and not self.next_step:
            own = self._project.unmirrored(os.fspath(path))
            self._resumed = {"step": None if step is None else int(step), "path": own}
            journal.write("resumed", own)

    def scratch(self) -> Path:
        """A new, empty folder for redirected output. It is removed when the process ends."""
        folder = tempfile.mkdtemp(prefix="porter-scratch-", dir=os.environ.get("PORTER_SCRATCH"))
        process.at_end(lambda: shutil.rmtree(folder, ignore_errors=True))
        return Path(folder)

    def before_closing(self, end_step: Callable[[], None]) -> None:
        """Have a step that is under way ended, should the recording close first."""
        self._open()
        self._before_closing[end_step] = None

    def on_finish(self, last_weights: Callable[[], LastWeights], replica: int = 0) -> None:
        """Have a full run call `last_weights` at exit."""
        if self.settings.full and last_weights not in self._replicas[replica].last_weights:
            self._replicas[replica].last_weights.append(last_weights)
            # Ahead of the clean-up of a framework that was imported since the recording opened.
            atexit.unregister(self._close)
            atexit.register(self._close)

    def hand_over(self, weights: LastWeights, owner: object = None, replica: int = 0) -> None:
        """Take last weights that will be gone by exit. An owner's later values replace them."""
        if self.settings.full:
            self._replicas[replica].handed_over.update(((owner, it[0].key), it) for it in weights)

    @property
    def next_step(self) -> int:
        return self.course.steps_run

    def wants_step(self, ahead: int = 0, optimizers: Collection[Hashable] | None = None) -> bool:
        """Whether the step that is about to run, or one so many steps after it, may be dumped.

        An adapter that knows beforehand which optimizers will step names them, for a sure answer.
        """
        return self.course.wants(self.next_step + ahead, optimizers)

    def new_step(self, weights: Iterable[Weight] = ()) -> Step:
        return Step(self.sinks, weights=weights)

    def skip_step(self, optimizers: Collection[Hashable] = ()) -> None:
        """Count a step that ran out of reach. This may end the process."""
        self._open()
        number = self.course.count_step(optimizers)
        self._stop_if_done(f"step {number}, which could not be dumped")

    def end_step(
        self, step: Step | Sequence[Step] | None = None, optimizers: Collection[Hashable] = ()
    ) -> None:
        """Count a step and, if it was wanted, write its tensors. This may end the process.

        Where the process runs several replicas, each has a step of its own.
        """
        self._open()
        wanted = self.wants_step(optimizers=optimizers)
        number = self.course.count_step(optimizers)
        if not wanted:
            self._stop_if_done(f"step {number}, with no other optimizer in sight")
            return
        steps = [step] if isinstance(step, Step) else step or [self.new_step()]
        try:
            for replica, own in zip(self._replicas, steps):
                self._write(replica, number, own)
                replica.steps.append(number)
            self._stop_if_done(f"step {number}, the last one to dump")
        except (OSError, MemoryError) as error:
            cause = str(error) or type(error).__name__
            self.fail(f"cannot write step {number} to {self.folder}: {cause}")

    def fail(self, message: str) -> NoReturn:
        self._open()
        with suppress(OSError):
            self._save("failed", message)
        process.fail(message)

    def _open(self) -> None:
        """Claim a folder for each replica that has none."""
        if self._replicas[-1].folder:
            return
        first = ranks.declared().number * len(self._replicas)
        try:
            for rank, replica in enumerate(self._replicas, first):
                if not replica.folder:
                    fields = self._describe(replica, "running")
                    owner = Owner(workers.job(), self.pid, rank, workers.order())
                    replica.folder = RankFolder(self.settings.directory, owner, fields)
                    replica.dumps = DumpSink(replica.folder.path, self.settings, self._project)
                    journal.write("recording", replica.folder.path.name)
        except OSError as error:
            process.fail(f"cannot record into {self.settings.directory}: {error}")
        if not self._is_open:
            self._is_open = True
            self._close_at_end()

    def _close_at_end(self) -> None:
        atexit.unregister(self._close)
        atexit.register(self._close)
        task = workers.running_task()
        if task:
            task.at_end.append(functools.partial(_end_task, self))
            self.course.may_stop &= self._can_be_held()  # A pool aborts if a worker exits.
        elif workers.is_worker():  # It skips atexit.
            sys.modules["multiprocessing.util"].Finalize(None, self._close, exitpriority=0)

    def _can_be_held(self) -> bool:
        """Whether this worker can wait for porter to end the job, with its owner waiting too."""
        is_watched = workers.is_worker() and journal.is_read()
        return is_watched and not rank_folders.is_recorded_above(self.settings.directory)

    def _stop_if_done(self, where: str) -> None:
        if self.course.stopped:
            self._save("finished")
            journal.write("stopped")
            replicas = ranks.declared().size * len(self._replicas) if self._replicated_by else 0
            rank_folders.wait_for_others(self.settings.directory, replicas)
            if self._can_be_held():
                process.suspend(f"stopped after {where}")
            process.halt(0, f"stopped after {where}")

    def _write(self, replica: _Replica, number: int, step: Step) -> None:
        taps = step.named()
        for sink in filter(None, (replica.dumps, *self.sinks)):
            sink.write(number, taps)

    def _finish(self) -> None:
        if self.settings.full and self.next_step:
            try:
                for replica in self._replicas:
                    self._write_final_weights(replica)
            except Exception as error:  # Python would print it, and exit with 0.
                self.fail(f"cannot write the final weights: {str(error) or type(error).__name__}")
        self._save("finished")

    def _write_final_weights(self, replica: _Replica) -> None:
        step = self.new_step()
        for last_weights in (replica.handed_over.values, *replica.last_weights):
            for weight, value, update in last_weights():
                step.tap_weight("final_weight", weight, value, update)
        if step.taps:
            self._write(replica, self.next_step - 1, step)

    def _save(self, status: str, error: str | None = None) -> None:
        for replica in self._replicas:
            if replica.folder:
                replica.folder.save(self._describe(replica, status, error))

    def _describe(self, replica: _Replica, status: str, error: str | None = None) -> dict[str, Any]:
        options, project = self.settings, self._project
        return {
            "status": status,
            "error": error and project.unmirrored(error),
            "project": str(project.folder),
            "requested_steps": sorted(options.steps),
            "steps": replica.steps,
            "tensor_count": replica.dumps.count if replica.dumps else 0,
            "replicated_by": self._replicated_by,
            **self.course.describe(project),
            "full": options.full,
            "filter": options.tensors,
            "backend": options.backend,
            "portable": options.portable,
            "live_random_ops": [
                {"op": op, "name": name, "source": project.locate(source)["source"]}
                for op, name, source in self._live_random_ops
            ],
            "dropouts": [
                {"rate": rate, "step": step, **project.locate(source)}
                for (rate, source), step in self._dropouts.items()
            ],
            "frameworks": environment.versions(),
            "threads": {**environment.threads(), **self.threads},
            "deterministic": environment.deterministic_kernels(),
            "resumed": self._resumed,
            "notes": list(map(project.unmirrored, self._notes)),
        }

    def _close(self) -> None:
        if os.getpid() != self.pid or not self._is_open:
            return
        self._is_open = False
        error = getattr(sys, "last_value", None) or sys.exc_info()[1]
        self.course.may_stop = False  # The script's own exit status stands.
        try:
            for end_step in self._before_closing:
                end_step()
            if error is None or isinstance(error, SystemExit):
                self._finish()
            else:
                self._save("failed", f"{type(error).__name__}: {error}")
        except OSError as cause:
            self.fail(f"cannot write the manifest in {self.folder}: {cause}")


_current: Recording | None = None
_started = False


def begin() -> None:
    """Note that the adapters are installed, and check the variables."""
    global _started
    _started = True
    current()


def _end_task(record: Recording) -> None:
    """The worker's next task gets a recording of its own."""
    global _current
    record._close()
    atexit.unregister(record._close)
    _current = None


def current() -> Recording:
    global _current
    if _current is None or _current.pid != os.getpid():
        _current = Recording(settings.read())
        if _current.settings.portable and not _started:  # as with a DumpCallback alone
            _current.fail(
                "portable mode must begin before the model is built: put the runtime's folder on "
                "PYTHONPATH, call porter_runtime.start() after the imports, or record without "
                "--portable (PORTER_PORTABLE)"
            )
    return _current
