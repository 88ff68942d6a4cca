"""Follows the workers of `multiprocessing`, `concurrent.futures` and joblib.

Which worker of a pool gets which task is left to chance. So each task that trains is recorded as a
rank of its own, and the ranks are numbered in the order in which the tasks were submitted.

Every process loads this, so it imports little.
"""

from __future__ import annotations

import atexit
import os
import sys

from . import journal
from .imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

JOB = "PORTER_JOB"
"""Is equal in all processes of one job, which may therefore share a folder."""
_EXECUTORS = (
    "concurrent.futures.process",
    "joblib.externals.loky.process_executor",
    "sklearn.externals.joblib.externals.loky.process_executor",
    "loky.process_executor",
)

prepare_worker: Callable[[], None] | None = None
"""Runs before each task: a worker need not have run the script's own hook."""
before_task: list[Callable[[], None]] = []
"""These clear what an earlier task of the same worker has left behind."""
after_fork: list[Callable[[tuple[int, ...]], None]] = []
"""These run in a worker that was forked, with numbers that set it apart from the others."""
_following = False
_running: Task | None = None
_submitted = 0


def follow() -> None:
    global _following
    if _following:
        return
    _following = True
    if JOB not in os.environ:
        directory = os.path.abspath(os.path.expanduser(os.environ["PORTER_DUMP_DIR"]))
        atexit.register(_end_job, os.getpid(), directory, job())
    when_imported("multiprocessing.process", _follow_processes)
    when_imported("multiprocessing.pool", _follow_pools)
    for module in _EXECUTORS:
        when_imported(module, _follow_executors)


def job() -> str:
    return os.environ.setdefault(JOB, os.urandom(8).hex())


def is_worker() -> bool:
    multiprocessing = sys.modules.get("multiprocessing")
    return bool(multiprocessing and multiprocessing.current_process().name != "MainProcess")


def running_task() -> Task | None:
    return _running if _running and _running.worker == os.getpid() else None


def order() -> list[int]:
    """Sorts the processes and tasks of a job by when they were started or submitted."""
    task = running_task()
    return [*task.origin, *task.numbers] if task else _start()


def label() -> str:
    """Names a task, a worker or a command in the same way in every run of a job."""
    import zlib

    task = running_task()
    if task:
        return f"task {'.'.join(map(str, task.numbers))}"
    if is_worker():
        identity = sys.modules["multiprocessing"].current_process()._identity
        return f"worker {'.'.join(map(str, identity))}"
    words = " ".join([*map(os.path.basename, sys.argv[:1]), *sys.argv[1:]])
    return f"command {zlib.crc32(os.fsencode(words)):08x}"


def _start() -> list[int]:
    try:
        with open("/proc/self/stat", "rb") as stat:
            started = int(stat.read().rpartition(b")")[2].split()[19])
    except OSError:
        started = 0
    return [started, os.getpid()]


class Submission:
    """One call that hands tasks to a pool."""

    def __init__(self) -> None:
        global _submitted
        _submitted += 1
        task = running_task()
        self.origin: list[int] = task.origin if task else _start()
        self.numbers: tuple[int, ...] = (*(task.numbers if task else ()), _submitted)

    def task(self, function: Callable[..., Any], index: int = 0) -> Task:
        return Task(function, self.origin, (*self.numbers, index))


class Task:
    """A function on its way to a worker of a pool."""

    def __init__(
        self, function: Callable[..., Any], origin: list[int], numbers: tuple[int, ...]
    ) -> None:
        self.function = function
        self.origin = origin
        self.numbers = numbers
        """Its place among the tasks of the process `origin`, which is the same in every run."""
        self.prepare = prepare_worker
        self.worker = 0
        self.at_end: list[Callable[[], None]] = []

    def __call__(*args: Any, **kwargs: Any) -> Any:
        global _running, _submitted
        self, *arguments = args  # The function may have a parameter named `self`.
        self.worker, _running, _submitted = os.getpid(), self, 0
        try:
            for prepare in filter(None, [self.prepare, *before_task]):
                prepare()
            return self.function(*arguments, **kwargs)
        except Exception as error:
            if not isinstance(error, StopIteration):  # That is how a data generator ends.
                journal.write("task failed", f"{type(error).__name__}: {error}")
            raise
        finally:
            while self.at_end:
                self.at_end.pop()()
            _running = None


def _follow_processes(module: Any) -> None:
    bootstrap = module.BaseProcess._bootstrap
    importer = os.getpid()

    def run(process: Any, *args: Any, **kwargs: Any) -> Any:
        journal.write("worker", process.name)
        if os.getpid() != importer:
            for action in after_fork:
                action(process._identity)
        status = bootstrap(process, *args, **kwargs)
        if status:
            journal.write("failed", f"exit status {status}")
        journal.write("ended")
        return status

    def announced(end: Callable[[Any], None]) -> Callable[[Any], None]:
        def end_process(process: Any) -> None:
            journal.write("dismissed", str(process.pid))
            end(process)

        return end_process

    kind = module.BaseProcess
    kind._bootstrap = run
    kind.terminate, kind.kill = announced(kind.terminate), announced(kind.kill)


def _follow_pools(module: Any) -> None:
    generate, apply = module.Pool._guarded_task_generation, module.Pool.apply_async

    def generate_tasks(pool: Any, *args: Any) -> Any:
        tasks = generate(pool, *args)
        if isinstance(pool, module.ThreadPool):
            return tasks
        submission = Submission()  # Now, since another thread takes the tasks when it likes.
        return ((job, n, submission.task(call, n), *rest) for job, n, call, *rest in tasks)

    def apply_async(pool: Any, func: Any, *args: Any, **kwargs: Any) -> Any:
        is_threaded = isinstance(pool, module.ThreadPool)
        return apply(pool, func if is_threaded else Submission().task(func), *args, **kwargs)

    module.Pool._guarded_task_generation, module.Pool.apply_async = generate_tasks, apply_async


def _follow_executors(module: Any) -> None:
    submit = module.ProcessPoolExecutor.submit

    def submit_task(*args: Any, **kwargs: Any) -> Any:
        executor, *given = args
        task = Submission().task(given.pop(0) if given else kwargs.pop("fn"))
        return submit(executor, task, *given, **kwargs)

    module.ProcessPoolExecutor.submit = submit_task


def _end_job(pid: int, directory: str, job: str) -> None:
    """Where porter has not started the job, its first process numbers the ranks."""
    if pid == os.getpid() and os.path.isdir(directory) and len(os.listdir(directory)) > 1:
        from .rank_folders import renumber

        renumber(directory, job)
