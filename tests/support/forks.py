"""Running many scripts on a real framework, for the cost of one import."""

import json
from pathlib import Path
from typing import NamedTuple

RUNNER = Path(__file__).with_name("forked_scenarios.py")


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
    listing = jobs[0].result.with_name("jobs.json")
    listing.write_text(json.dumps(jobs, default=str))
    runtime.run(RUNNER, framework, listing, env=env)


def outcome_of(result):
    return Outcome(
        Path(f"{result}.txt").read_text(), **json.loads(Path(f"{result}.json").read_text())
    )
