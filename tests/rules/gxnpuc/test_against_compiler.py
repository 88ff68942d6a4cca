"""porter and the real gxnpuc are given the same configs."""

import json
from pathlib import Path

import pytest

import porter
from tests.rules.gxnpuc.configs import LEGAL, QUANTIZED, REJECTED, SILENT, UNREPORTED
from tests.support.linting import without_failures, write
from tests.support.runtimes import Runtime

pytestmark = pytest.mark.runtimes

SCENARIOS = Path(__file__).parents[2] / "gxnpuc"
MISTAKES = {name: text for name, (text, _) in (REJECTED | UNREPORTED | SILENT).items()}
SAMPLES = "1,2,3,4,5,6,7,8,\n-8,-7,-6,-5,4,3,2,1,\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each config as NAME.yaml, and as NAME-fixed.yaml if `porter fix` mends it wholly."""
    folder = tmp_path_factory.mktemp("configs")
    Runtime("tf115").run(SCENARIOS / "graph_scenarios.py", cwd=folder)
    write(folder, {f"{number}.quantize": text for number, text in enumerate(QUANTIZED)})
    write(folder, {"samples.txt": SAMPLES})
    write(folder, {f"{name}.yaml": text for name, text in (MISTAKES | LEGAL).items()})
    result = without_failures(porter.fix(folder, write=False, unsafe_fixes=True))
    unmended = {finding.path for finding in result.findings}
    mended = [change for change in result.changes if change.path not in unmended]
    write(folder, {f"{change.path.stem}-fixed.yaml": change.after for change in mended})
    return folder


@pytest.fixture(scope="module")
def printed(folder):
    lines = (
        Runtime("tf115").run(SCENARIOS / "compiler_scenarios.py", cwd=folder).stdout.splitlines()
    )
    return dict(map(json.loads, lines))


def assert_verdicts(folder, printed, name, *, compiles, codes):
    assert ("Compile OK" in printed[name]) == compiles, printed[name]
    result = without_failures(porter.check(folder / f"{name}.yaml"))
    assert sorted({finding.code for finding in result.findings}) == codes.split()
    return result


@pytest.mark.parametrize("name", REJECTED)
def test_what_gxnpuc_rejects_is_reported(folder, printed, name):
    assert_verdicts(folder, printed, name, compiles=False, codes=REJECTED[name][1])


@pytest.mark.parametrize("name", UNREPORTED)
def test_known_exception(folder, printed, name):
    result = assert_verdicts(folder, printed, name, compiles=False, codes="")
    assert [note.code for note in result.notes] == UNREPORTED[name][1].split()


@pytest.mark.parametrize("name", SILENT)
def test_what_gxnpuc_passes_over_is_reported(folder, printed, name):
    assert_verdicts(folder, printed, name, compiles=True, codes=SILENT[name][1])


@pytest.mark.parametrize("name", LEGAL)
def test_legal_config_is_quiet(folder, printed, name):
    result = assert_verdicts(folder, printed, name, compiles=True, codes="")
    assert (len(result.files), result.notes) == (1, ())


def test_fixed_configs_compile(printed):
    fixed = {name: text for name, text in printed.items() if name.endswith("-fixed")}
    assert len(fixed) > 30
    assert {name: text for name, text in fixed.items() if "Compile OK" not in text} == {}


def test_fixed_letter_case_compresses_the_model(printed):
    before, after = (
        int(printed[name].split("Mem6(weights):")[1].split()[0])
        for name in ("lowercase-compress", "lowercase-compress-fixed")
    )
    assert after < before
