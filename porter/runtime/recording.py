"""One rank's recording: counts steps, and writes their tensors and the manifest.

Nothing here knows a framework. A hook asks `wants_step()`, runs the step, and hands `end_step()`
the tensors in execution order.
"""

from __future__ import annotations

import atexit
import json
import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Callable, Collection, Hashable, Iterable, Iterator, NoReturn, Tuple

from . import arrays, environment, process, settings
from .adapters.tensorflow import kernels
from .course import Course
from .labels import Label, describe, located
from .names import Names
from .sources import Source, caller

MANIFEST_VERSION = 1
# Tells child processes which folder an ancestor has opened.
_OPENED = "PORTER_OPENED_FOLDER"
_KINDS = ("weight_", "final_")


Tensors = Iterable[Tuple[Label, Any]]


class _OverLimitError(OSError):
    def __init__(self, limit: int) -> None:
        super().__init__(
            f"the dumps would pass their limit of {limit:,} bytes. Dump fewer steps or tensors, "
            "or raise the limit (--max-size, PORTER_MAX_BYTES)"
        )


class Recording:
    def __init__(self, options: settings.Settings) -> None:
        self.settings = options
        self.pid = os.getpid()
        self.frameworks: dict[str, str] = {}
        self.threads: dict[str, int] = {}
        """Thread counts that only a style can see, such as a session's `intra_op`, `inter_op`."""
        self.course = Course(options)
        self._manifest = options.folder / "manifest.json"
        self._saved: bytes | None = None
        self._steps: list[int] = []
        self._notes: list[str] = []
        self._live_random_ops: list[dict[str, Any]] = []
        self._dropouts: dict[tuple[float, Source | None], int] = {}
        self._tensors: list[tuple[int, str]] = []
        """The step of each, and its line in the manifest."""
        self._timestamp = 0
        self._bytes = 0
        self._resumed: dict[str, Any] | None = None
        self._last_weights: list[Callable[[], Tensors]] = []
        self._handed_over: dict[tuple[object, str, int], tuple[Label, Any]] = {}

    def open(self) -> None:
        """Claim the rank's folder, which must be empty or an ancestor's unused recording."""
        folder = self.settings.folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._saved = self._unused_manifest() if _opened_by_ancestor(self.settings) else None
            if self._saved is None and any(folder.iterdir()):
                self._refuse()
            self._save("running")
        except OSError as error:
            process.fail(f"cannot record into {folder}: {error}")
        os.environ[_OPENED] = str(folder)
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
        entry = {"op": op, "name": name, "source": located(source)["source"]}
        if entry not in self._live_random_ops:
            self._live_random_ops.append(entry)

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
            self._resumed = {"step": None if step is None else int(step), "path": os.fspath(path)}

    def scratch(self) -> Path:
        """A new, empty folder for redirected output. It is removed when the process ends."""
        folder = tempfile.mkdtemp(prefix="porter-scratch-", dir=os.environ.get("PORTER_SCRATCH"))
        process.at_end(lambda: shutil.rmtree(folder, ignore_errors=True))
        return Path(folder)

    def on_finish(self, last_weights: Callable[[], Tensors]) -> None:
        """Have a full run call `last_weights` at exit. It labels them as a step's `weight_…`."""
        if self.settings.full and last_weights not in self._last_weights:
            self._last_weights.append(last_weights)
            # Ahead of the clean-up of a framework that was imported since the recording opened.
            atexit.unregister(self._close)
            atexit.register(self._close)

    def hand_over(self, weights: Tensors, owner: object = None) -> None:
        """Take last weights that will be gone by exit. An owner's later values replace them."""
        if self.settings.full:
            for label, value in weights:
                self._handed_over[owner, label.name, label.output] = label, value

    def wants_tensor(self, name: str) -> bool:
        """Whether a name passes the filter. The others are dropped when a step is written."""
        patterns = self.settings.tensors
        return not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)

    @property
    def next_step(self) -> int:
        return self.course.steps_run

    def wants_step(self, ahead: int = 0, optimizers: Collection[Hashable] | None = None) -> bool:
        """Whether the step that is about to run, or one so many steps after it, may be dumped.

        A style that knows beforehand which optimizers will step names them, and gets a sure answer.
        """
        return self.course.wants(self.next_step + ahead, optimizers)

    def skip_step(self, optimizers: Collection[Hashable] = ()) -> None:
        """Count a step that ran out of reach. This may end the process."""
        step = self.course.count_step(optimizers)
        if self.course.stopped:
            self._save("finished")
            process.halt(0, f"stopped after step {step}, which could not be dumped")

    def end_step(self, tensors: Tensors = (), optimizers: Collection[Hashable] = ()) -> None:
        """Count a step and, if it was wanted, write its tensors. This may end the process."""
        wanted = self.wants_step(optimizers=optimizers)
        step = self.course.count_step(optimizers)
        stop = self.course.stopped
        if not wanted:
            if stop:
                self._save("finished")
                process.halt(0, f"stopped after step {step}, with no other optimizer in sight")
            return
        try:
            self._write(f"step_{step}", step, tensors)
            self._steps.append(step)
            self._save("finished" if stop else "running")
        except (OSError, MemoryError) as error:
            cause = str(error) or type(error).__name__
            self.fail(f"cannot write step {step} to {self.settings.folder}: {cause}")
        if stop:
            process.halt(0, f"stopped after step {step}, the last one to dump")

    def fail(self, message: str) -> NoReturn:
        with suppress(OSError):
            self._save("failed", message)
        process.fail(message)

    def _write(self, name: str, step: int, tensors: Tensors) -> None:
        if not self._owns_folder():
            self._refuse()
        folder = self.settings.folder / name
        folder.mkdir()
        entries = []
        wanted = (tensor for tensor in tensors if self.wants_tensor(tensor[0].name))
        earlier = sum(own == step for own, _ in self._tensors)
        try:
            for order, (label, value) in enumerate(wanted, earlier):
                self._timestamp = max(self._timestamp + 1, time.time_ns() // 1000)
                file = f"{label.name}.{label.output}.{self._timestamp}.npy"
                array, dtype, write = arrays.storable(value)
                self._spend(array.nbytes)
                if not (write and write(str(folder / file), array)):
                    arrays.write(str(folder / file), array)
                source = label.source or (caller() if label.role in ("batch", "loss") else None)
                entry = describe(label._replace(source=source))
                entry.update(step=step, order=order, dtype=dtype, shape=list(array.shape))
                entry.update(file=f"{folder.name}/{file}")
                entries.append((step, json.dumps(entry)))
        except OSError:
            # Half a step is of no use, and a full disk needs the room to say what happened.
            for path in folder.iterdir():
                path.unlink()
            folder.rmdir()
            raise
        self._tensors += entries

    def _spend(self, size: int) -> None:
        self._bytes += size
        if self.settings.max_bytes is not None and self._bytes > self.settings.max_bytes:
            raise _OverLimitError(self.settings.max_bytes)

    def _final_weights(self) -> Iterator[tuple[Label, Any]]:
        names = Names()
        for group in (self._handed_over.values, *self._last_weights):
            for label, value in group():
                stem = label.name.partition("_")[2] if label.name.startswith(_KINDS) else label.name
                yield label._replace(name=names.claim(f"final_{stem}"), role="final_weight"), value

    def _finish(self) -> None:
        if self.settings.full and self.next_step:
            try:
                self._write("final", self.next_step - 1, self._final_weights())
            except Exception as error:  # Python would print it, and exit with 0.
                self.fail(f"cannot write the final weights: {str(error) or type(error).__name__}")
        self._save("finished")

    def _save(self, status: str, error: str | None = None) -> None:
        if not self._owns_folder():
            self._refuse()
        manifest = {
            "version": MANIFEST_VERSION,
            "rank": self.settings.rank,
            "status": status,
            "error": error,
            "requested_steps": sorted(self.settings.steps),
            "steps": self._steps,
            **self.course.describe(),
            "full": self.settings.full,
            "filter": self.settings.tensors,
            "backend": self.settings.backend,
            "portable": self.settings.portable,
            "live_random_ops": self._live_random_ops,
            "dropouts": [
                {"rate": rate, "step": step, **located(source)}
                for (rate, source), step in self._dropouts.items()
            ],
            "frameworks": {**environment.versions(), **self.frameworks},
            "threads": {**environment.threads(), **self.threads},
            "deterministic": kernels.deterministic(),
            "resumed": self._resumed,
            "notes": self._notes,
        }
        head = json.dumps(manifest, indent=1).rstrip("\n}")
        tensors = ",\n  ".join(line for _, line in self._tensors)
        text = f'{head},\n "tensors": [\n  {tensors}\n ]\n}}'
        if self.settings.mirror:  # Sources, notes and errors name the user's own files.
            text = text.replace(json.dumps(f"{self.settings.mirror}/root/")[1:-1], "/")
        data = text.encode() + b"\n"
        draft = self._manifest.with_name(f".manifest.{self.pid}")
        try:
            draft.write_bytes(data)
            draft.replace(self._manifest)
        finally:
            with suppress(FileNotFoundError):
                draft.unlink()
        self._saved = data

    def _on_disk(self) -> bytes | None:
        return self._manifest.read_bytes() if self._manifest.exists() else None

    def _owns_folder(self) -> bool:
        return self._on_disk() in (self._saved, None)

    def _unused_manifest(self) -> bytes | None:
        data = self._on_disk()
        with suppress(ValueError, KeyError):
            manifest = json.loads(data or b"")
            if manifest["status"] == "running" and not manifest["steps_run"]:
                return data
        return None

    def _refuse(self) -> NoReturn:
        process.fail(
            f"{self.settings.folder} already holds a recording or other files, and is never "
            "overwritten: set PORTER_DUMP_DIR to a new folder, or give each process its own RANK_ID"
        )

    def _close(self) -> None:
        error = getattr(sys, "last_value", None) or sys.exc_info()[1]
        try:
            if os.getpid() != self.pid or not self._owns_folder():
                return
            if error is None or isinstance(error, SystemExit):
                self._finish()
            else:
                self._save("failed", f"{type(error).__name__}: {error}")
        except OSError as cause:
            self.fail(f"cannot write {self._manifest}: {cause}")


def _opened_by_ancestor(options: settings.Settings) -> bool:
    return os.environ.get(_OPENED) == str(options.folder)


_current: Recording | None = None
_started = False


def begin() -> None:
    """Open the recording, unless this is a worker of a process that has: it may never train."""
    global _started
    _started = True
    if _current is None and not _opened_by_ancestor(settings.read()):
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


def on_finish(last_weights: Callable[[], Tensors]) -> None:
    current().on_finish(last_weights)


def resumed(step: int | None, path: str | os.PathLike[str]) -> None:
    current().resumed(step, path)


def scratch() -> Path:
    return current().scratch()
