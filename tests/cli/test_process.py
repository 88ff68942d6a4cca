"""What only a real process shows."""

import json
import os
import pty
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.support.linting import write

PORTER = [sys.executable, "-m", "porter"]


def python(code, cwd=None):
    return subprocess.check_output([sys.executable, "-c", code], text=True, cwd=cwd)


def test_version():
    assert (
        subprocess.check_output([*PORTER, "--version"], text=True)
        == f"porter {version('npu-porter')}\n"
    )


def test_ascii_terminal(tmp_path):
    write(tmp_path, {"训练.py": "名 = = 1\n", os.fsdecode(b"\xff.py"): "("})
    environment = os.environ | {"PYTHONIOENCODING": "latin-1"}
    for flags in ([], ["--output-format", "json"]):
        done = subprocess.run(
            [*PORTER, "check", *flags], cwd=tmp_path, env=environment, capture_output=True
        )
        assert (done.returncode, done.stderr) == (1, b"")
        assert rb"\u8bad\u7ec3.py" in done.stdout
    assert len(json.loads(done.stdout)) == 2


def test_closed_pipe_is_quiet(tmp_path):
    write(tmp_path, "(")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PORTER, "check"], cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_on_a_terminal(tmp_path, no_colour):
    write(tmp_path, "(")
    screen, terminal = pty.openpty()
    environment = os.environ | {"NO_COLOR": no_colour, "TERM": "xterm"}
    subprocess.run([*PORTER, "check"], cwd=tmp_path, env=environment, stdout=terminal)
    assert (b"\x1b[" in os.read(screen, 4096)) == (not no_colour)
    os.close(screen)
    os.close(terminal)


def test_very_deep_code_is_a_finding(tmp_path):
    write(
        tmp_path, {"sum.py": "x = f(1" + " + a" * 200_000 + ")", "chain.py": "a" + ".b()" * 12_000}
    )
    done = subprocess.run(
        [*PORTER, "check", "--output-format", "json"], cwd=tmp_path, capture_output=True
    )
    assert (done.returncode, done.stderr) == (1, b"")
    assert {finding["code"] for finding in json.loads(done.stdout)} == {"PTR006"}


def test_check_imports_nothing_heavy(tmp_path):
    write(tmp_path, {".gitignore": "*.log", "train.py": "import keras\nkeras.Model().fit(x)\n"})
    loaded = python("import sys, porter; porter.check('train.py'); print(*sys.modules)", tmp_path)
    heavy = {"libcst", "numpy", "rich", "multiprocessing", "subprocess", "difflib", "click"}
    assert heavy.isdisjoint(loaded.split())


@pytest.mark.parametrize(
    "imports",
    [
        "import porter.compare.api, porter.verify.api; from porter import compare, verify",
        "from porter import verify, compare; import porter.compare.api, porter.verify.api",
    ],
)
def test_subpackages_never_replace_the_functions(imports):
    check = "print(compare is porter.compare, verify is porter.verify, type(compare), type(verify))"
    assert python(f"{imports}; {check}") == "True True <class 'function'> <class 'function'>\n"


def test_every_exported_name_exists():
    import porter
    from porter.compare import api as compare
    from porter.lint import api as lint
    from porter.replay import api as replay
    from porter.verify import api as verify

    apis = lint, compare, verify, replay
    exported = {name: getattr(api, name) for api in apis for name in api.__all__}
    assert {name: getattr(porter, name) for name in porter.__all__} == exported | {
        "PorterError": porter.PorterError
    }
    assert set(porter.__all__) <= set(dir(porter))
