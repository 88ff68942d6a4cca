"""One rank's recording: counts the steps, gives the chosen ones to the sinks, and ends the run.

An adapter asks `wants_step()`, taps the tensors into a `new_step()`, and calls `end_step()`.
"""

from __future__ import annotations

import atexit
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, Collection, Hashable, Iterable, NoReturn, Optional, Tuple

from . import environment, process, settings
from .course import Course
from .dump_sink import DumpSink
from .labels import Op, Weight
from .manifest import ManifestFile, is_opened_by_ancestor
from .project import ProjectPaths
from .sources import Source
from .step import Sink, Step

#: Weights with their values, and the optimizer that updated each of them last.
LastWeights = Iterable[Tuple[Weight, Any, Optional[Op]]]


class Recording:
    def __init__(self, options: settings.Settings) -> None:
        self.settings = options
        self.pid = os.getpid()
        self.threads: dict[str, int] = {}
        """Thread counts that show only in a step, such as a session's `intra_op`, `inter_op`."""
        self.course = Course(options)
        self._project = ProjectPaths(options.mirror)
        self._manifest = ManifestFile(options.folder)
        self._dumps = DumpSink(options, self._project)
        self.sinks: list[Sink] = [self._dumps]
        self._steps: list[int] = []
        self._notes: list[str] = []
        self._live_random_ops: dict[tuple[str, str, Source | None], None] = {}
        self._dropouts: dict[tuple[float, Source | None], int] = {}
        self._resumed: dict[str, Any] | None = None
        self._last_weights: list[Callable[[], LastWeights]] = []
        self._handed_over: dict[tuple[object, Hashable], tuple[Weight, Any, Op | None]] = {}

    def open(self) -> None:
        try:
            self._manifest.claim()
            self._save("running")
        except OSError as error:
            process.fail(f"cannot record into {self.settings.folder}: {error}")
        atexit.register(self._close)
        multiprocessing = sys.modules.get("multiprocessing")
        if multiprocessing and multiprocessing.current_process().name != "MainProcess":
            # Its workers skip atexit.
            multiprocessing.util.Finalize(None, self._close, exitpriority=0)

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

    def scratch(self) -> Path:
        """A new, empty folder for redirected output. It is removed when the process ends."""
        folder = tempfile.mkdtemp(prefix="porter-scratch-", dir=os.environ.get("PORTER_SCRATCH"))
        process.at_end(lambda: shutil.rmtree(folder, ignore_errors=True))
        return Path(folder)

    def on_finish(self, last_weights: Callable[[], LastWeights]) -> None:
        """Have a full run call `last_weights` at exit."""
        if self.settings.full and last_weights not in self._last_weights:
            self._last_weights.append(last_weights)
            # Ahead of the clean-up of a framework that was imported since the recording opened.
            atexit.unregister(self._close)
            atexit.register(self._close)

    def hand_over(self, weights: LastWeights, owner: object = None) -> None:
        """Take last weights that will be gone by exit. An owner's later values replace them."""
        if self.settings.full:
            self._handed_over.update(((owner, item[0].key), item) for item in weights)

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
        number = self.course.count_step(optimizers)
        self._stop_if_done(f"step {number}, which could not be dumped")

    def end_step(self, step: Step | None = None, optimizers: Collection[Hashable] = ()) -> None:
        """Count a step and, if it was wanted, write its tensors. This may end the process."""
        wanted = self.wants_step(optimizers=optimizers)
        number = self.course.count_step(optimizers)
        if not wanted:
            self._stop_if_done(f"step {number}, with no other optimizer in sight")
            return
        try:
            self._write(number, step or self.new_step())
            self._steps.append(number)
            self._stop_if_done(f"step {number}, the last one to dump")
        except (OSError, MemoryError) as error:
            cause = str(error) or type(error).__name__
            self.fail(f"cannot write step {number} to {self.settings.folder}: {cause}")

    def fail(self, message: str) -> NoReturn:
        with suppress(OSError):
            self._save("failed", message)
        process.fail(message)

    def _stop_if_done(self, where: str) -> None:
        if self.course.stopped:
            self._save("finished")
            process.halt(0, f"stopped after {where}")

    def _write(self, number: int, step: Step) -> None:
        if not self._steps:
            self._save("running")  # From now on, no child process can take the folder over.
        taps = step.named()
        for sink in self.sinks:
            sink.write(number, taps)

    def _finish(self) -> None:
        if self.settings.full and self.next_step:
            try:
                self._write_final_weights()
            except Exception as error:  # Python would print it, and exit with 0.
                self.fail(f"cannot write the final weights: {str(error) or type(error).__name__}")
        self._save("finished")

    def _write_final_weights(self) -> None:
        step = self.new_step()
        for last_weights in (self._handed_over.values, *self._last_weights):
            for weight, value, update in last_weights():
                step.tap_weight("final_weight", weight, value, update)
        if step.taps:
            self._write(self.next_step - 1, step)

    def _save(self, status: str, error: str | None = None) -> None:
        options, project = self.settings, self._project
        fields = {
            "rank": options.rank,
            "status": status,
            "error": error and project.unmirrored(error),
            "project": str(project.folder),
            "requested_steps": sorted(options.steps),
            "steps": self._steps,
            "tensor_count": self._dumps.count,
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
        self._manifest.save(fields)

    def _close(self) -> None:
        error = getattr(sys, "last_value", None) or sys.exc_info()[1]
        try:
            if os.getpid() != self.pid or not self._manifest.is_owned():
                return
            if error is None or isinstance(error, SystemExit):
                self._finish()
            else:
                self._save("failed", f"{type(error).__name__}: {error}")
        except OSError as cause:
            self.fail(f"cannot write {self._manifest.path}: {cause}")


_current: Recording | None = None
_started = False


def begin() -> None:
    """Open the recording, unless this is a worker of a process that has: it may never train."""
    global _started
    _started = True
    if _current is None and not is_opened_by_ancestor(settings.read().folder):
        current()


def current() -> Recording:
    global _current
    if _current is None or _current.pid != os.getpid():
        _current = Recording(settings.read())
        _current.open()
        if _current.settings.portable and not _started:  # as with a DumpCallback alone
            _current.fail(
                "portable mode needs a script that calls porter_runtime.start() before it builds "
                "its model: add that call after the imports, or record without --portable "
                "(PORTER_PORTABLE)"
            )
    return _current
