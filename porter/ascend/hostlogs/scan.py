"""What each process logged about iteration offload.

A record starts `[LEVEL] MODULE(pid,name):time [file:line]`. The vendor's guide says to look for
"Insert op success". That alone proves nothing, because the pass that adds the global step logs the
same words in every run.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from porter.ascend.hostlogs import files

LOOP_PASS = "flow_ctrl_pass.cc"
LOOP_BUILT = "Insert op success"

_LONGEST_LINE = 1 << 16
_LONGEST_QUOTE = 400
_RECORD = re.compile(
    rb"\[(INFO|DEBUG|WARNING|ERROR|EVENT)\]"
    rb"(?: ?\w{1,40}\((\d{1,10})(?:,[^)\n]{0,80})?\)"
    rb"(?: ?:(\d{4}-\d\d-\d\d)-(\d\d:\d\d:\d\d))?"
    # The error manager writes its INFO records at every log level.
    rb"([\d.]{0,10} \[error_manager\.)?)?"
)
_PLOG_NAME = re.compile(r"plog(?:-(\d+))?")
# A search for a pattern that starts with a literal is many times faster than one for alternatives.
_MESSAGES = [
    re.compile(LOOP_BUILT.encode()),
    re.compile(rb"No need FlowCtrl"),
    re.compile(rb"iterations_per_loop is (\d{1,18})(?=\D)"),
    re.compile(rb"iteration_per_loop: (\d{1,18}), need iteration: ([01])"),
]
_FROM_LOOP_PASS = re.compile(rb"[\[/]%s:\d+\]" % re.escape(LOOP_PASS.encode()))


class LogEvent(Enum):
    LOOP = auto()
    """The graph engine built a loop."""
    NO_LOOP = auto()
    """The graph engine compiled a graph without one, as it also does for initializers."""
    ONE_STEP = auto()
    """The adapter has `iterations_per_loop` at 1 for a session."""
    MANY_STEPS = auto()
    """The adapter has it above 1, which does not yet make a loop."""
    LOOP_REQUESTED = auto()
    """The adapter gave the graph engine a graph that has an `IterationOp`, with N above 1."""


class Sighting(NamedTuple):
    """A line that holds an event."""

    path: str
    line: int
    pid: int | None
    time: str | None
    text: str


@dataclass
class Process:
    """One process in one file. What no record gives is None."""

    pid: int | None
    first: str | None = None
    last: str | None = None
    info_lines: int = 0
    sightings: dict[LogEvent, Sighting] = field(default_factory=dict)
    """The first line that shows a loop, and the last with each other event."""


class Scan:
    """Streams files, and keeps a few facts for each process in each."""

    def __init__(self) -> None:
        self.paths: list[str] = []
        self.unread: dict[str, str] = {}
        """Why each file that could not be read to its end could not."""
        self.processes: list[Process] = []

    def read(self, path: str) -> None:
        for file in files.files_in(path, self._give_up):
            self.paths.append(file)
            reader = _Reader(file)
            try:
                for block in _blocks(files.chunks(file)):
                    reader.take(block)
            except files.READ_ERRORS as error:
                self._give_up(file, error)
            self.processes += reader.processes.values()

    def _give_up(self, path: str, error: Exception) -> None:
        self.unread[path] = getattr(error, "strerror", None) or str(error)


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Whole lines. An overlong one comes in pieces that overlap, lest a cut hide an event."""
    rest = b""
    try:
        for chunk in chunks:
            data = rest + chunk
            end = data.rfind(b"\n") + 1
            if len(data) - end > _LONGEST_LINE:
                block, rest = data, data[-2 * _LONGEST_QUOTE :]
            else:
                block, rest = data[:end], data[end:]
            yield block
    except files.READ_ERRORS:
        yield rest
        raise
    yield rest + b"\n"


class _Reader:
    def __init__(self, path: str) -> None:
        self.processes: dict[int | None, Process] = {}
        self._path = path
        self._lines = 0
        named = _PLOG_NAME.match(os.path.basename(path))
        self._is_plog = bool(named)
        self._pid = int(named[1]) if named and named[1] else None

    def take(self, block: bytes) -> None:
        for (level, pid, day, clock, is_forced), count in Counter(_RECORD.findall(block)).items():
            # In a captured console, a bare `[INFO]` is the script's own.
            if pid or self._is_plog:
                process = self._process(pid)
                process.info_lines += count if level in (b"INFO", b"DEBUG") and not is_forced else 0
                if time := _time(day, clock):
                    process.first = min(process.first or time, time)
                    process.last = max(process.last or time, time)
        counted = 0
        messages = (match for pattern in _MESSAGES for match in pattern.finditer(block))
        for message in sorted(messages, key=re.Match.start):
            self._lines += block.count(b"\n", counted, message.start())
            counted = message.start()
            self._sight(block, message)
        self._lines += block.count(b"\n", counted)

    def _sight(self, block: bytes, message: re.Match[bytes]) -> None:
        position = message.start()
        before = block[max(position - _LONGEST_QUOTE, 0) : position].rpartition(b"\n")[2]
        records = [record for record in _RECORD.finditer(before) if record[2] or self._is_plog]
        record = records[-1] if records else None
        header = before[record.start() if record else 0 :]
        if event := _event_of(message, header, bool(record)):
            process = self._process(record[2] if record else None)
            if event is not LogEvent.LOOP or event not in process.sightings:
                after = block[position : position + _LONGEST_QUOTE].partition(b"\n")[0]
                time = _time(record[3], record[4]) if record else None
                text = (header + after).decode(errors="replace").strip()
                process.sightings[event] = Sighting(
                    self._path, self._lines + 1, process.pid, time, text
                )

    def _process(self, digits: bytes | None) -> Process:
        pid = int(digits) if digits else self._pid
        return self.processes.setdefault(pid, Process(pid))


def _event_of(message: re.Match[bytes], header: bytes, is_record: bool) -> LogEvent | None:
    """`header` is the text before the message. A line that is no record is the script's own."""
    is_from_loop_pass = bool(_FROM_LOOP_PASS.search(header))
    match message.groups():
        case () if message[0] == LOOP_BUILT.encode():
            return LogEvent.LOOP if is_from_loop_pass else None
        case ():
            return LogEvent.NO_LOOP if is_from_loop_pass else None
        case _ if not (is_record or b"[TF_ADAPTER]" in header):
            return None
        case (b"1", *_):
            return LogEvent.ONE_STEP
        case (_, b"1"):
            return LogEvent.LOOP_REQUESTED
    return LogEvent.MANY_STEPS


def _time(day: bytes | None, clock: bytes | None) -> str | None:
    return f"{day.decode()} {clock.decode()}" if day and clock else None
