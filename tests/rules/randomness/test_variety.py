"""No fix makes equal what differed. Each script is run before and after, on the real framework."""

import re

import pytest

from tests.rules.randomness import variety_in_mindspore, variety_in_python, variety_in_tensorflow
from tests.support.runtimes import runtime_param
from tests.support.training import CASES
from tests.support.variety import EARLIER_SEEDS, Scenario, run_trials


def lines(start):
    return lambda output: re.findall(rf"(?m)^{start} (.*)", output)


def as_many_as(pattern, enough):
    """For a script that prints a count: two different draws if it is good, else one twice."""

    def draws(output):
        count = int(re.search(pattern, output)[1])
        return [output, f"{output} and more" if enough(count) else output]

    return draws


def case(name, draws, old, new, **options):
    source = (CASES / "variety" / f"{name}.py").read_text()
    runtime = source.partition("\n")[0].removeprefix("# runtime: ")
    runtimes = "tf26 tf215 tf2new" if name == "map-augmentation" else runtime
    return {name: Scenario(source, runtimes, draws=draws, earlier=(old, new), **options)}


TF = "import tensorflow as tf\n"
SEEDED = f"{TF}import random\nimport numpy as np\n{EARLIER_SEEDS['tensorflow']}\n"
SCENARIOS = {
    **case("map-augmentation", as_many_as(r"(\d+) of 12", lambda n: n == 12), TF, SEEDED),
    **case("iterator-per-epoch", lines("B"), TF, SEEDED),
    **case(
        "mindspore-iterator-per-epoch", lines("EPOCH"), "\ndata =", "\nms.set_seed(1234)\ndata ="
    ),
    **case(
        "estimator-in-a-loop",
        as_many_as(r"draws: (\d+)", lambda n: n > 350),
        *variety_in_tensorflow.CONFIG,
    ),
    **case("two-views", as_many_as(r"(\d+)/100", lambda n: n < 5), "=True)", "=True, seed=1244)"),
    **case(
        "seed-per-rank",
        lines("rollout"),
        "np.random.seed(mine)",
        "np.random.seed(1234 if mine is None else mine)",
        launches=variety_in_python.ranks("OMPI_COMM_WORLD_RANK"),
    ),
    **case("spawned-ensemble", lines("W"), TF, SEEDED),
    **case(
        "run-folder",
        lambda output: re.search(r"runs/.*", output)[0].split(),
        TF,
        SEEDED,
        has_cure=False,
        launches=({}, {}),
    ),
    **variety_in_tensorflow.SCENARIOS,
    **variety_in_python.SCENARIOS,
    **variety_in_mindspore.SCENARIOS,
}


@pytest.fixture(scope="module")
def trials(request, tmp_path_factory):
    """Gives a scenario's runs. The selected ones of a runtime are made together, on first use."""
    made = {}
    cases = (getattr(item, "callspec", None) for item in request.session.items)
    selected = {case.id for case in cases if case}

    def trial(runtime, name):
        if runtime not in made:
            wanted = {n: s for n, s in SCENARIOS.items() if f"{runtime.name}: {n}" in selected}
            made[runtime] = run_trials(tmp_path_factory.mktemp(runtime.name), runtime, wanted)
        return made[runtime][name]

    return trial


@pytest.mark.parametrize(
    ("runtime", "name"),
    [
        runtime_param(runtime, name, id=f"{runtime}: {name}")
        for name, scenario in SCENARIOS.items()
        for runtime in scenario.runtimes.split()
    ],
)
def test_what_varied_before_a_fix_varies_after_it(trials, runtime, name):
    trial = trials(runtime, name)
    assert trial.varies("written")
    assert trial.varies("fixed")
    if trial.scenario.has_cure:
        assert trial.codes("fixed") == set()
        assert trial.draws("recorded") == trial.draws("fixed")
    else:
        assert trial.codes("fixed") == {"RND028"}
        assert trial.draws("recorded") == trial.draws("recorded again")
    if "harmed" in trial.results:
        assert not trial.varies("harmed")
        assert "RND027" in trial.codes("harmed")
        assert trial.varies("cured")
        assert trial.codes("cured") == trial.codes("fixed")
