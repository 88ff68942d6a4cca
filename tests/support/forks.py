"""Running scripts that may fail, and keeping what each printed and gave to the adapter."""

import json
from pathlib import Path
from typing import NamedTuple


class Job(NamedTuple):
    script: Path
    arguments: list[str]
    variables: dict[str, str]
    result: Path
    """Where the output and the status go, without a suffix."""


class Outcome(NamedTuple):
    output: str
    status: int
    loops: list[int] | None = None
    """Each N with which the adapter would have looped over a graph."""
    options: dict | None = None
    """The options that the adapter read last."""

    @property
    def results(self):
        assert self.status == 0, self.output[-3000:]
        return [line for line in self.output.splitlines() if line.startswith("RESULT")]


def run_jobs(runtime, framework, jobs, env=None):
    for script, arguments, variables, result in jobs:
        output, seen = Path(f"{result}.txt"), Path(f"{result}.json")
        output.write_text("")
        seen.write_text("{}")
        status = runtime.fork(
            [script, *arguments],
            cwd=Path(script).parent,
            env={**(env or {}), **variables},
            stdout=output,
            stderr=output,
            seen=seen,
        )
        seen.write_text(json.dumps({**json.loads(seen.read_text()), "status": status}))


def outcome_of(result):
    return Outcome(
        Path(f"{result}.txt").read_text(), **json.loads(Path(f"{result}.json").read_text())
    )
