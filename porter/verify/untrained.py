"""Says what a job did, if none of its processes took a training step."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping

from porter.verify.journal import Journal, ProcessLog

MAX_LINES = 8
LEND = (
    "The runtime reaches a Python 3.7 or newer through PYTHONPATH and the PORTER_* variables. "
    "Do not start it with -E, -I or -S, and keep these variables, as in PYTHONPATH=src:$PYTHONPATH."
)


def explain(journal: Journal, pythons: Mapping[int, str]) -> str:
    """`pythons` holds the command of each Python process that was seen from outside."""
    processes = list(journal.processes.values())
    # The mirror's stand-ins for programs such as `rm` are Python too.
    unreached = [
        command
        for pid, command in pythons.items()
        if pid not in journal.processes and "porter_runtime" not in command
    ]
    entries = Counter(tuple(_describe(process)) for process in processes)
    entries.update((f"`{_short(it)}`: did not load porter's runtime",) for it in unreached)
    lines = [_cause(processes, bool(unreached))]
    lines += ["The job had these Python processes:"] if entries else []
    telling = sorted(entries.items(), key=lambda entry: -len(entry[0]))
    for (head, *details), count in telling[:MAX_LINES]:
        lines += [f"  {head}" + (f" ({count} processes)" if count > 1 else "")]
        lines += (f"    {detail}" for detail in details)
    lines += [f"  and {len(telling) - MAX_LINES} more"] if len(telling) > MAX_LINES else []
    return "\n".join(lines)


def _cause(processes: list[ProcessLog], has_unreached: bool) -> str:
    if resumed := next((it.resumed for it in processes if it.resumed), None):
        return (
            f"the script resumed from {resumed} and had no step left to train. "
            "Give it an empty folder, such as {run}."
        )
    if any(it.names_targets for it in processes):
        return (
            "the script chooses what is dumped, with porter_runtime.start() or a hook of one "
            "target, and none of its targets trained. Remove these calls to dump all training."
        )
    if has_unreached or not processes:
        which = "a Python process did not load" if processes else "no Python process loaded"
        return f"{which} porter's runtime. {LEND}"
    if any(it.frameworks for it in processes):
        return "no weight was updated by a gradient. Check that the command asks for training."
    return "no process imported a framework that porter can record."


def _describe(process: ProcessLog) -> Iterator[str]:
    name = f"`{_short(process.command)}`" if not process.worker else "a worker"
    frameworks = ", ".join(process.frameworks)
    yield f"{name}: {f'imported {frameworks}' if frameworks else 'imported no framework'}"
    yield from (f"saw {it}" for it in process.seen[:MAX_LINES])
    if len(process.seen) > MAX_LINES:
        yield f"and {len(process.seen) - MAX_LINES} more"
    if process.failure:
        yield f"failed: {process.failure}"


def _short(command: str) -> str:
    return textwrap.shorten(command, 200, placeholder=" ...")
