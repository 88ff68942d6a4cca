"""Hostile files and a failing machine. Each run is a real process, capped in memory and time."""

import json
import os
import signal
import subprocess
import sys

import pytest

from porter.source import limits
from tests.support.linting import write
from tests.support.notebooks import notebook

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

IMPORTS = "import numpy as np\nimport tensorflow as tf\n"
TRAIN = "model = tf.keras.Sequential([tf.keras.layers.Dense(1)])\nmodel.fit(x, y)\n"
SCRIPT = IMPORTS + TRAIN
SHUFFLED = "tf.data.Dataset.range(9).shuffle(9).batch(3)"
SPLIT = {
    "loop.py": f"{IMPORTS}def train(model):\n    model.fit({SHUFFLED}, epochs=2)\n",
    "main.py": f"{IMPORTS}from loop import train\ntrain(tf.keras.Sequential())\n",
}
"""A program whose fixes span two files."""

LAUNCHER = """
import ctypes, os, resource, signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell's background jobs start out ignoring it.
resource.setrlimit(resource.RLIMIT_AS, (768 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH = 24, 1, 2
for capability in (CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH):  # So that root too obeys file modes.
    ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)
os.execv(sys.executable, [sys.executable, "-B", *sys.argv[1:]])
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "我的 项目"
    (folder / ".git").mkdir(parents=True)
    return folder


def run(folder, *arguments, setup="", stdout=subprocess.PIPE):
    code = f"import os, resource, signal\n{setup}\nfrom porter.cli import main\nmain()"
    command = [sys.executable, "-c", LAUNCHER, "-c", code, *arguments]
    return subprocess.run(
        command, cwd=folder, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=300
    )


def left_by_fix(folder, setup=""):
    """What porter says of its own troubles, by file, and whether it passed."""
    done = run(folder, "fix", "--output-format", "json", setup=setup)
    assert "Traceback" not in done.stderr
    own = (row for row in json.loads(done.stdout) if row["code"].startswith("PTR"))
    return {row["path"]: row["message"] for row in own}, done.returncode


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_files_past_a_limit_are_refused_and_the_others_fixed(project):
    values = notebook("").replace(b'"keep"', b"[]," * limits.MAX_NOTEBOOK_VALUES + b"0")
    refused = {
        "long.py": ("#" * (limits.MAX_FILE_BYTES + 1), "larger than 8 MiB"),
        "dense.py": ("a\n" * (limits.MAX_FILE_BYTES // 2), "more than 500,000 words"),
        "brackets.py": ("(" * 201 + ")" * 201, "nested too deeply"),
        "blocks.py": ("".join(" " * n + "if a:\n" for n in range(101)), "nested too deeply"),
        "sum.py": ("a" + "+a" * 200_000, "deep"),
        "huge.ipynb": ("", "larger than 64 MiB"),
        "dense.ipynb": (notebook("a;" * limits.MAX_TOKENS), "more than 500,000 words"),
        "values.ipynb": (values, "clear its outputs"),
        "deep.ipynb": ("[" * 200_000, "nested too deeply"),
    }
    files = {
        name: text if isinstance(text, bytes) else text.encode()
        for name, (text, _) in refused.items()
    }
    write(project, files | {"train.py": SCRIPT})
    os.truncate(project / "huge.ipynb", 2**32)
    messages, status = left_by_fix(project)
    assert (messages.keys(), status) == (refused.keys(), 1)
    for name, (_, cause) in refused.items():
        assert cause in messages[name]
    assert "seed(1234)" in (project / "train.py").read_text()


def test_code_at_the_limits_and_values_that_explode_are_fixed(project):
    classes = "class A{1}(B{0}, A{0}): pass\nclass B{1}(A{1}, B{0}): pass\n"
    bodies = [
        "a = " + "f(" * 200 + ")" * 200,
        "".join(" " * n + "if a:\n" for n in range(99)) + " " * 99 + "pass",
        "a = b" + " + b" * 1000,
        "a = b" + ".c()" * 1000,
        "if a: b = 0\n" + "elif a: b = 1\n" * 1000,
        "a = 9 ** 9 ** 9 ** 9, 'a' * 10 ** 12, [0] * 10 ** 12, f'{1:1000000000000}'",
        "a = 'a'\n" + "a = a + a\n" * 60,
        "a = [1]\n" + "a = [*a, *a]\n" * 60,
        "a = [1]\n" + "a += a\n" * 60,
        "a = {b: 1}\n" + "a = {**a, **a}\n" * 60,
        "class A0(tf.keras.Model): pass\nclass B0(A0): pass\n"
        + "".join(classes.format(n, n + 1) for n in range(60)),
        "def f0(): pass\n"
        + "".join(f"def f{n + 1}(): f{n}(); f{n}()\n" for n in range(60))
        + "f60()",
        f"a = '{'a' * 200_000}'" + "; a" * 5000,
    ]
    write(project, {f"{n}.py": f"{IMPORTS}{body}\n{TRAIN}" for n, body in enumerate(bodies)})
    assert left_by_fix(project) == ({}, 0)
    assert all(b"seed(1234)" in data for data in contents(project).values())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("seed: " + "[" * 100_000, "nested more than 20 deep"),
        (
            "seed:\n- &a0 [1]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
            "'seed' must be a whole number",
        ),
    ],
    ids=["deep", "aliases"],
)
def test_settings_that_explode_are_refused_in_a_line(project, settings, cause):
    write(project, {".porter.yaml": settings, "train.py": SCRIPT})
    done = run(project, "check")
    assert done.returncode == 2
    assert cause in done.stderr
    assert len(done.stderr) < 500


def test_import_cycles_and_link_loops(project):
    files = {
        "训练 1.py": f"{IMPORTS}import ring, again.again.ring\nfrom 包 import *\ntrain(build())\n",
        "包/__init__.py": "from .a import *\nfrom .b import *\n",
        "包/a.py": f"{IMPORTS}from .b import *\nimport 包.a\n{SPLIT['loop.py']}",
        "包/b.py": "from .a import *\nfrom 包 import *\nbuild = tf.keras.Sequential\n",
    }
    write(project, files)
    links = {"ring.py": "round.py", "round.py": "ring.py", "again": ".", "包/up": ".."}
    for name, target in links.items():
        (project / name).symlink_to(target)
    assert left_by_fix(project) == ({}, 0)
    assert "seed(1234)" in (project / "训练 1.py").read_text()
    assert (project / "训练 1.py").read_text().count("add_dump_callback") == 1
    assert {name: os.readlink(project / name) for name in links} == links

    done = run(project, "check", "ring.py")
    assert done.returncode == 2
    assert "ring.py: too many levels of symbolic links" in done.stderr


def test_files_and_folders_that_are_closed_to_us(project):
    modes = {"secret.py": 0, "frozen.py": 0o444, "shut": 0, "sealed": 0o555, "blind": 0o444}
    names = ["secret.py", "frozen.py", "shut/a.py", "sealed/a.py", "blind/a.py"]
    paths = write(project, dict.fromkeys([*names, "open.py"], SCRIPT))
    for name, mode in modes.items():
        (project / name).chmod(mode)
    messages, status = left_by_fix(project)
    for name in modes:
        (project / name).chmod(0o700)
    unreadable = "Cannot read the file: permission denied"
    assert messages == {
        "secret.py": unreadable,
        "shut": unreadable,
        "blind/a.py": unreadable,
        "frozen.py": "Cannot save the fixes: it is read-only; it was left as it was",
        "sealed/a.py": "Cannot save the fixes: permission denied; it was left as it was",
    }
    assert status == 1
    assert [path.name for path in paths if path.read_text() != SCRIPT] == ["open.py"]


def test_no_room_for_the_second_file_of_a_fix(project):
    write(project, SPLIT | {"main.py": SPLIT["main.py"] + "#" * 5000})
    before = contents(project)
    messages, status = left_by_fix(
        project, "resource.setrlimit(resource.RLIMIT_FSIZE, (4096,) * 2)"
    )
    assert "file too large; it was left as it was, with loop.py" in messages["main.py"]
    assert (status, contents(project)) == (1, before)


@pytest.mark.parametrize("arguments", [["check", "--output-format", "json"], ["fix", "--diff"]])
def test_no_room_for_the_output(project, arguments):
    write(project, SCRIPT)
    with open("/dev/full", "w") as full:
        done = run(project, *arguments, stdout=full)
    assert (done.returncode, done.stderr) == (2, "Error: [Errno 28] No space left on device\n")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    write(folder, SPLIT)
    assert left_by_fix(folder) == ({}, 0)
    return contents(folder)


def signal_after(step, number):
    """Code that sends porter a signal after its first call of `os.<step>`."""
    return f"step = os.{step}\nos.{step} = lambda *a: (step(*a), os.kill(os.getpid(), {number:d}))"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_polite_signal_waits_until_the_fix_is_whole(project, finished, number):
    write(project, SPLIT)
    assert run(project, "fix", setup=signal_after("replace", number)).returncode in (130, -number)
    assert contents(project) == finished


@pytest.mark.parametrize(("step", "replaced"), [("fsync", []), ("replace", ["main.py"])])
def test_a_kill_leaves_whole_files_and_the_next_run_finishes(project, finished, step, replaced):
    write(project, SPLIT)
    expected = contents(project) | {name: finished[name] for name in replaced}
    done = run(project, "fix", setup=signal_after(step, signal.SIGKILL))
    assert done.returncode == -signal.SIGKILL
    assert contents(project).items() >= expected.items()
    assert left_by_fix(project) == ({}, 0)
    assert contents(project).items() >= finished.items()
