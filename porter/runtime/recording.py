"""A process's recording: counts the steps, writes the chosen ones, and ends the run.

An adapter asks `wants_step()`, taps the tensors into a `Step`, and calls `end_step()`. Each
replica in the process is written as a rank. No folder is claimed until the process trains.
"""

from __future__ import annotations

import atexit
import functools
import os
import shutil
import sys
import tempfile
from contextlib import contextmanager, suppress
from itertools import chain, repeat
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Any,
    Callable,
    Collection,
    Hashable,
    Iterable,
    Iterator,
    NoReturn,
    Sequence,
)

from . import journal, process, ranks, settings, stopping, workers
from .conditions import Conditions
from .course import Course
from .history.summary import Summary
from .lazy_modules import np
from .project import ProjectPaths
from .rank_folders import Owner
from .replica import LastWeights as LastWeights
from .replica import Replica
from .sources import Source
from .step import Step

if TYPE_CHECKING:
    from .replay.replayer import Replayer


class Recording:
    def __init__(self, options: settings.Settings) -> None:
        self.settings = options
        self.pid = os.getpid()
        self.threads: dict[str, int] = {}
        """Thread counts that show only in a step, such as a session's `intra_op`, `inter_op`."""
        self.course = Course(options)
        self._project = ProjectPaths(options.mirror)
        self._conditions = Conditions(options, threads=self.threads)
        self._replicas = [Replica(options, self._project)]
        self._before_closing: dict[Callable[[], None], None] = {}
        self._replayer: Replayer | None = None
        self._is_open = False

    @property
    def folder(self) -> Path:
        """That of the first rank in this process, which is claimed now if it was not yet."""
        self._open()
        assert self._replicas[0].path
        return self._replicas[0].path

    def replicate(self, by: str, local: int = 1) -> None:
        """Say what keeps the job's replicas equal, and how many of them this process runs."""
        self._conditions.replicated_by = by
        while len(self._replicas) < local:
            self._replicas.append(Replica(self.settings, self._project))

    def note(self, text: str) -> None:
        self._conditions.notes[text] = None

    def live_random_op(self, op: str, name: str, source: Source | None) -> None:
        """List a random op, by its type and name, that portable mode has left in the step."""
        self._conditions.live_random_ops[op, name, source and source._replace(callers=())] = None

    def shuffle(self, reshuffles: bool, source: Source | None) -> None:
        """Note whether a dataset would have a new order in each epoch, but for portable mode."""
        self._conditions.shuffles[reshuffles, source and source._replace(callers=())] = None

    def dropout(self, rate: float, source: Source | None) -> None:
        """Note the share that a dropout would have dropped, had portable mode not switched it off.

        Calls with one rate and one call stack count once.
        """
        rate = round(float(rate), 6)  # 1 - keep_prob, in any float type
        if rate:
            self._conditions.dropouts.setdefault((rate, source), self.next_step)

    def resumed(self, step: int | None, path: str | os.PathLike[str]) -> None:
        """Say that training does not start from scratch, but from the user's checkpoint."""
        if self._conditions.resumed is None and not self.next_step:
            own = self._project.unmirrored(os.fspath(path))
            self._conditions.resumed = {"step": None if step is None else int(step), "path": own}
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

    def awaited_batches(self) -> Iterable[tuple[Hashable, list[Any]]]:
        """In a replay, those that the script should train on, each with a key for its step."""
        if self._replayer and ranks.declared().size == 1:  # Other ranks would fall out of step.
            return self._replayer.awaited_batches()
        return ()

    def skip_step(self, optimizers: Collection[Hashable] = ()) -> None:
        """Count a step that ran out of reach. This may end the process."""
        self._open()
        number = self.course.count_step(optimizers)
        self._write(number, [], list)
        self._stop_if_done(f"step {number}, which could not be dumped")

    def end_step(
        self,
        step: Step | Sequence[Step] | None = None,
        optimizers: Collection[Hashable] = (),
        summarize: Callable[[], Sequence[Summary]] = list,
    ) -> None:
        """Count a step and, if it was wanted, write its tensors. This may end the process.

        Where the process runs several replicas, each has a step of its own. `summarize` gives what
        the history keeps of each, and is called only if there is a history.
        """
        self._open()
        wanted = self.wants_step(optimizers=optimizers)
        number = self.course.count_step(optimizers, is_dumped=wanted)
        steps = [step] if isinstance(step, Step) else step or [Step()]
        if self.settings.replay:
            self._replay(number, steps[0])
            return
        self._write(number, steps if wanted else [], summarize)
        why = "the last one to dump" if wanted else "with no other optimizer in sight"
        self._stop_if_done(f"step {number}, {why}")

    @contextmanager
    def summarizing(self) -> Iterator[None]:
        """Around work for the history. If it fails, the training and its dumps must go on."""
        try:
            with np.errstate(all="ignore"):
                yield
        except Exception as error:
            cause = next(iter(str(error).strip().splitlines()), "")[:200]
            first = self._conditions.history_error
            self._conditions.history_error = first or f"{type(error).__name__}: {cause}"

    def fail(self, message: str) -> NoReturn:
        self._open()
        with suppress(OSError):
            self._save("failed", message)
        process.fail(message)

    def _write(
        self, number: int, steps: Sequence[Step], summarize: Callable[[], Sequence[Summary]]
    ) -> None:
        summaries: Sequence[Summary] = ()
        if self.settings.history:
            with self.summarizing():
                summaries = summarize()
        try:
            for replica, own in zip(self._replicas, steps):
                replica.write(number, own, self._replicas[0].rank if steps[0].trace else None)
                replica.steps.append(number)
            for replica, summary in zip(self._replicas, chain(summaries, repeat(None))):
                with np.errstate(all="ignore"):
                    replica.add_to_history(number, self.course.was_skipped(number), summary)
        except (OSError, MemoryError) as error:
            cause = str(error) or type(error).__name__
            self.fail(f"cannot write step {number} to {self.folder}: {cause}")

    def _replay(self, number: int, step: Step) -> None:
        from .replay.replayer import Replayer  # A run that only records does not need it.

        try:
            if not self._replayer:
                self._replayer = Replayer(self.settings, self._project, self._replicas[0].rank)
            self._replayer.offer(number, step.trace)
            is_done = self._replayer.may_stop(number, bool(self._conditions.replicated_by))
        except (OSError, MemoryError) as error:
            self.fail(f"cannot replay {self.settings.replay}: {str(error) or type(error).__name__}")
        self.course.stopped = self.course.may_stop and is_done
        self._stop_if_done(f"step {number}, as the recorded steps are replayed")

    def _open(self) -> None:
        """Claim a folder for each replica that has none."""
        if self._replicas[-1].path:
            return
        ranks.announce()
        first, size = (count * len(self._replicas) for count in ranks.declared())
        try:
            for rank, replica in enumerate(self._replicas, first):
                if not replica.path:
                    owner = Owner(
                        workers.job(), self.pid, rank, workers.order(), workers.label(), size
                    )
                    replica.claim(owner, self._describe("running"))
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
        elif workers.is_worker():  # It skips atexit.
            sys.modules["multiprocessing.util"].Finalize(None, self._close, exitpriority=0)

    def _stop_if_done(self, where: str) -> None:
        if self.course.stopped:
            try:
                self._save("finished")
            except OSError as error:
                self.fail(f"cannot write the manifest in {self.folder}: {error}")
            is_replicated = self._conditions.replicated_by
            replicas = ranks.declared().size * len(self._replicas) if is_replicated else 0
            stopping.stop(self.settings.directory, replicas, f"stopped after {where}")
            self.course.may_stop = self.course.stopped = False

    def _finish(self, error: str | None = None) -> None:
        if self._replayer:
            self._replayer.finish()
        if self.settings.full and self.next_step:
            try:
                for replica in self._replicas:
                    replica.write_final_weights(self.next_step - 1)
            except Exception as cause:  # Python would print it, and exit with 0.
                self.fail(f"cannot write the final weights: {str(cause) or type(cause).__name__}")
        self._save("finished", error)

    def _save(self, status: str, error: str | None = None) -> None:
        for replica in self._replicas:
            replica.save(self._describe(status, error))

    def _describe(self, status: str, error: str | None = None) -> dict[str, Any]:
        return {
            "status": status,
            "error": error and self._project.unmirrored(error),
            **self.course.describe(self._project),
            **self._conditions.describe(self._project),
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
            elif any(it.has_diverged for it in self._replicas):  # Many scripts raise on a NaN loss.
                self._finish(f"{type(error).__name__}: {error}")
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
