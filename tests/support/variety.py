"""What varies in a script before `fix` must vary after it, on the real framework.

A script prints one `DRAW` line for each epoch, view, rank, process or launch.
"""

import re
from dataclasses import dataclass, field

import porter
from tests.support.forks import Job, outcome_of, run_jobs
from tests.support.linting import texts, without_failures, write

RECORDING = {"PORTER_DUMP_DIR": "unused"}
SEEDS = "# SEEDS"
NEVER = ("nothing to cure", "")
"""For a scenario that no earlier `fix` can have harmed."""
EARLIER_SEEDS = {
    "tensorflow": "random.seed(1234)\nnp.random.seed(1234)\ntf.compat.v1.set_random_seed(1234)",
    "mindspore": "ms.set_seed(1234)",
}


def draw_lines(output):
    return re.findall(r"(?m)^DRAW (.*)", output)


@dataclass(frozen=True)
class Scenario:
    source: str
    runtimes: str
    has_cure: bool = True
    """Whether ordinary runs repeat once it is fixed. If not, only recorded ones do."""
    launches: tuple = ({},)
    """The environment of each launch or rank. `ARGUMENTS` holds its flags."""
    unsafe: bool = False
    earlier: tuple | None = None
    """What an earlier `fix` replaced, and with what. By default, it put seeds at `# SEEDS`."""
    draws: object = field(default=draw_lines)

    def as_fixed_earlier(self, framework):
        old, new = self.earlier or (SEEDS, EARLIER_SEEDS[framework])
        source = texts(self.source)["train.py"]
        return source.replace(old, new) if old in source else None


class Trial:
    """One scenario in all its versions: as written, fixed, and fixed by an earlier porter."""

    def __init__(self, folder, scenario, framework):
        self.scenario = scenario
        self._folder = folder
        self.results = {"fixed": self._fix("fixed", scenario.source, scenario.unsafe)}
        write(folder / "written", scenario.source)
        self._runs = {
            "written": ("written", {}),
            "fixed": ("fixed", {}),
            "recorded": ("fixed", RECORDING),
        }
        if not scenario.has_cure:
            self._runs["recorded again"] = "fixed", RECORDING
        if earlier := scenario.as_fixed_earlier(framework):
            [script] = write(folder / "harmed", earlier)
            self.results["harmed"] = porter.check(script, select=["RND"])
            self.results["cured"] = self._fix("cured", earlier, scenario.unsafe)
            self._runs.update(harmed=("harmed", {}), cured=("cured", {}))

    def _fix(self, name, source, unsafe):
        [script] = write(self._folder / name, source)
        result = without_failures(porter.fix(script, select=["RND", "PTR"], unsafe_fixes=unsafe))
        assert not porter.fix(script, select=["RND"], unsafe_fixes=unsafe).changes
        return result

    def jobs(self):
        return [
            Job(
                self._folder / version / "train.py",
                launch.get("ARGUMENTS", "").split(),
                {**launch, **env},
                self._folder / f"{run}-{number}",
            )
            for run, (version, env) in self._runs.items()
            for number, launch in enumerate(self.scenario.launches)
        ]

    def draws(self, run):
        found = []
        for launch in range(len(self.scenario.launches)):
            outcome = outcome_of(self._folder / f"{run}-{launch}")
            assert outcome.status == 0, outcome.output[-3000:]
            found += self.scenario.draws(outcome.output)
        return found

    def varies(self, run):
        draws = self.draws(run)
        assert len(draws) == len(self.draws("written")) > 1
        return len(set(draws)) == len(draws)

    def codes(self, version):
        return {finding.code for finding in self.results[version].findings}


def run_trials(folder, runtime, scenarios):
    """Fix and run every scenario that names `runtime`."""
    framework = "mindspore" if runtime.name == "ms" else "tensorflow"
    trials = {
        name: Trial(folder / re.sub(r"\W+", "-", name), scenario, framework)
        for name, scenario in scenarios.items()
        if runtime.name in scenario.runtimes.split()
    }
    run_jobs(runtime, framework, [job for trial in trials.values() for job in trial.jobs()])
    return trials
