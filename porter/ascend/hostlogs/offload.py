"""The verdict on iteration offload, and the records that it rests on."""

from typing import Literal, NamedTuple

from porter.ascend.hostlogs.files import default_paths
from porter.ascend.hostlogs.scan import LOOP_BUILT, LOOP_PASS, LogEvent, Process, Scan, Sighting
from porter.errors import PorterError

_RAISE_LEVEL = "set ASCEND_GLOBAL_LOG_LEVEL=1 and run the training again"
_HEADLINES = {"on": "Offload is on", "off": "Offload is off", "unknown": "Cannot tell"}

Offload = Literal["on", "off", "unknown"]


class OffloadVerdict(NamedTuple):
    offload: Offload
    message: str
    evidence: Sighting | None
    scan: Scan
    warnings: tuple[str, ...]


class _Answer(NamedTuple):
    offload: Offload
    reason: str
    evidence: Sighting | None


def judge(path: str | None = None, latest: bool = False) -> OffloadVerdict:
    """Read the logs at `path`. With `latest`, only the last run in them counts."""
    paths = default_paths() if path is None else [path]
    scan = Scan()
    for each in paths:
        scan.read(each)
    if not scan.paths and not scan.unread:
        raise PorterError(f"There are no log files in {' or '.join(paths)}; {_RAISE_LEVEL}")

    last_run = _last_run(scan.processes)
    offload, reason, evidence = _answer(last_run if latest else scan.processes)
    warnings = [f"{file} could not be read in full: {why}" for file, why in scan.unread.items()]
    if scan.unread and offload != "on":
        offload, reason, evidence = "unknown", "a file could not be read", None
    elif evidence and evidence.time and _answer(last_run).offload != offload:
        ended = max(process.last or "" for process in last_run)
        warnings.append(
            f"A later run, which ended at {ended}, gives another answer. "
            "Use --latest to judge that run alone"
        )
    message = f"{_HEADLINES[offload]}: {reason}"
    return OffloadVerdict(offload, message, evidence, scan, tuple(warnings))


def _answer(processes: list[Process]) -> _Answer:
    if loop := _latest(processes, LogEvent.LOOP):
        return _Answer("on", f'{LOOP_PASS} logged "{LOOP_BUILT}"', loop)
    by_pid: dict[int | None, list[Process]] = {}
    for process in processes:
        by_pid.setdefault(process.pid, []).append(process)
    answers = sorted(filter(None, map(_without_loop, by_pid.values())), key=_weight)
    if answers:
        return answers[-1]
    if any(process.info_lines for process in processes):
        reason = "no record says how a graph was compiled, and INFO lines appear at any log level"
    else:
        reason = "the logs have no INFO lines"
    return _Answer("unknown", f"{reason}; {_RAISE_LEVEL}", None)


def _without_loop(parts: list[Process]) -> _Answer | None:
    """What one process shows, over all its files, if it is not seen to build a loop."""
    requested, no_loop = _latest(parts, LogEvent.LOOP_REQUESTED), _latest(parts, LogEvent.NO_LOOP)
    many, one = _latest(parts, LogEvent.MANY_STEPS), _latest(parts, LogEvent.ONE_STEP)
    if requested and no_loop and _moment(no_loop) > _moment(requested):
        reason = "the adapter asked for a loop, but none was built; a dynamic shape prevents it"
        return _Answer("off", reason, no_loop)
    if asked := requested or (None if no_loop else many):
        reason = "iterations_per_loop is above 1, but no record says whether the loop was built"
        return _Answer("unknown", f"{reason}; {_RAISE_LEVEL}", asked)
    if one and not many:
        return _Answer("off", "iterations_per_loop is 1", one)
    if no_loop and many:
        reason = "iterations_per_loop is above 1, but no graph got a loop; run `porter check`"
        return _Answer("off", reason, no_loop)
    return _Answer("off", "no graph got a loop", no_loop) if no_loop else None


def _weight(answer: _Answer) -> tuple[bool, str]:
    """One process that may have had a loop keeps all the logs from showing that there was none."""
    return answer.offload == "unknown", (answer.evidence and answer.evidence.time) or ""


def _latest(processes: list[Process], event: LogEvent) -> Sighting | None:
    seen = (process.sightings[event] for process in processes if event in process.sightings)
    return max(seen, key=_moment, default=None)


def _moment(sighting: Sighting) -> tuple[str, str, int]:
    return sighting.time or "", sighting.path, sighting.line


def _last_run(processes: list[Process]) -> list[Process]:
    """The last process to log, and all that were alive with it: its ranks and its workers."""
    lives: dict[int | None, tuple[str, str]] = {}
    for process in processes:
        if process.first and process.last:
            first, last = lives.get(process.pid, (process.first, process.last))
            lives[process.pid] = min(first, process.first), max(last, process.last)
    start = end = ""
    for first, last in sorted(lives.values()):
        start, end = first if first > end else start, max(end, last)
    return [process for process in processes if (process.last or "") >= start]
