"""What each sandbox promises for plain Python, launch scripts and child processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import porter
from porter.runtime.guard import copying, open_mirror
from tests.support.runtimes import on_runtimes
from tests.verify.sandbox.support import crowd, make, run_protected, snapshot

SCENARIOS = Path(__file__).with_name("file_scenarios.py")


@pytest.fixture
def home(tmp_path):
    """Holds all the user's files, with the working folder at `project`."""
    files = ["project/out/best.h5", "project/train.log", "project/notes", "models/best.h5"]
    make(tmp_path / "home", dict.fromkeys(files, "mine"))
    return tmp_path / "home"


@pytest.fixture
def protected(home, tmp_path, sandbox):
    """Runs Python code or a command in the project, and checks that no file has changed."""

    def protected(command, cwd="project", **env):
        before = snapshot(home)
        words = [sys.executable, "-c", command] if isinstance(command, str) else command
        log = run_protected(words, home / cwd, tmp_path / "results", **env)
        assert snapshot(home) == before
        return log

    return protected


def outputs(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


@on_runtimes("tf2new", "tf115")
def test_random_file_operations_behave_as_they_do_unprotected(runtime, home, protected, tmp_path):
    crowd(home / "project" / "linked")
    roots = ["copied", "linked", home / "project" / "linked", home / "models"]
    for root in ("project/copied", "project/linked", "models"):
        for number in range(25):
            top = home / root / f"tree{number}"
            make(top, {name: name for name in ("a/a/a", "a/a/b", "a/b", "b/a/c", "b/b", "c")})
            (top / "link").symlink_to(top / "a" if number % 2 else "b/b")
    command = [runtime.python, SCENARIOS, "1", *roots]
    log = protected(command)
    plain = runtime.run(*command[1:], cwd=home / "project").stdout
    assert log.splitlines() == plain.splitlines()
    assert {"None", "FileNotFoundError", "FileExistsError"} < set(plain.split())


def test_what_the_run_wrote_is_kept_with_its_output(home, protected, tmp_path):
    protected(f"""
import os, tempfile
open("out/best.h5", "a").write(" and new")
open({str(home / "models/best.h5")!r}, "w").write("new")
open("notes", "r+").close()
os.remove("train.log")
os.write(tempfile.mkstemp()[0], b"litter")
""")
    assert outputs(tmp_path / "results/output") == {
        "cwd/out/best.h5": "mine and new",
        f"root{home}/models/best.h5": "new",
    }


@pytest.mark.parametrize("start", ["../scripts/run.sh", "{home}/project/scripts/run.sh"])
def test_a_launch_script_clears_its_folders_and_redirects(home, protected, tmp_path, start):
    (home / "project/.git").mkdir()
    (home / "project/saved").symlink_to(home / "models")
    os.truncate(home / "project/train.log", copying.MAX_FILE_BYTES + 1)
    launch = """
set -e
cd "$(dirname "$0")/.."
test -f out/best.h5
rm -rf out/ saved/*
mkdir out
"$1" -c "import os; print(os.listdir('out'), os.listdir('saved'))" > train.log
cp train.log "$PWD/notes"
cat notes
"""
    make(home, {"project/scripts/run.sh": launch})
    log = protected(["sh", start.format(home=home), sys.executable], cwd="project/scripts")
    assert log == "[] []\n"


def test_child_processes_share_the_files_of_the_run(home, protected, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("t")))  # A socket needs a short path.
    make(
        home,
        {
            "project/train.py": f"""
import multiprocessing, os, subprocess, sys
BEST = {str(home / "models/best.h5")!r}

def append(text):
    with open(BEST, "a") as file:
        file.write(text)

if __name__ == "__main__":
    for method in ("fork", "spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            pool.map(append, "++")
    subprocess.run([sys.executable, "-c", f"open({{BEST!r}}, 'a').write('-')"], check=True)
    subprocess.run("printf = >> best.h5", shell=True, cwd=os.path.dirname(BEST), check=True)
    os.system("rm -r {home}/project/out")
    os.chdir({str(home)!r})
    os.system("echo new > project/notes")
    print(open(BEST).read(), os.path.exists("project/out"), open("project/notes").read())
"""
        },
    )
    assert protected([sys.executable, "train.py"]) == "mine++++++-= False new\n\n"


def test_threads_write_beside_each_other(home, protected):
    make(home, {f"models/{a}/{b}": "mine" for a in range(20) for b in range(8)})
    log = protected(f"""
from concurrent.futures import ThreadPoolExecutor
def rewrite(number):
    path = f"{home}/models/{{number // 8}}/{{number % 8}}"
    text = open(path).read()
    with open(path, "a") as file:
        file.write("!")
    return text + open(path).read()
print(set(ThreadPoolExecutor(8).map(rewrite, range(160))))
""")
    assert log == "{'minemine!'}\n"


def test_temporary_files_reach_other_programs(protected):
    code = """
import os, subprocess, tempfile
with tempfile.NamedTemporaryFile("w") as file:
    print("text", file=file, flush=True)
    subprocess.run(["cat", file.name], check=True)
descriptor, name = tempfile.mkstemp()
os.replace(name, "notes")
assert not (os.path.exists(file.name) or os.path.exists(name) or open("notes").read())
open("/dev/null", "w").write("nothing")
"""
    assert protected(code) == "text\n"


def test_the_log_names_the_users_own_files(home, protected):
    make(home, {"project/train.py": "import traceback; traceback.print_stack()"})
    assert f'File "{home}/project/train.py", line 1' in protected([sys.executable, "train.py"])


def test_the_users_own_sitecustomize_still_runs(home, protected):
    make(home, {"site/sitecustomize.py": "NAME = 'mine'"})
    code = "import sys; print(sys.modules['sitecustomize'].NAME)"
    assert protected(code, PYTHONPATH=str(home / "site")) == "mine\n"


def test_a_download_cache_is_filled(home, tmp_path, sandbox):
    code = """
import os
folder = os.path.expanduser("~/.keras/datasets")
os.makedirs(folder, exist_ok=True)
open(folder + "/mnist.npz", "w").write("digits")
open(os.path.expanduser("~/.keras/mine"), "w").write("new")
"""
    make(home, {".keras/mine": "mine"})
    command = [sys.executable, "-c", code]
    run_protected(command, home / "project", tmp_path / "results", HOME=str(home), KERAS_HOME="")
    assert outputs(home / ".keras") == {"datasets/mnist.npz": "digits", "mine": "mine"}


def test_a_mirror_links_datasets_environments_and_large_files(home, tmp_path):
    project = home / "project"
    crowd(project / "data/images")
    make(project, {"env/pyvenv.cfg": "", "data/labels.csv": "", "big.npy": ""})
    os.truncate(project / "big.npy", copying.MAX_FILE_BYTES + 1)
    mirror = open_mirror({"PORTER_MIRROR": str(tmp_path / "mirror")}, str(project))
    top = Path(copying.copy_ahead(mirror, str(project)))
    entries = [*top.glob("*"), *top.glob("data/*"), *top.glob("out/*")]
    assert {path.name for path in entries if path.is_symlink()} == {"images", "env", "big.npy"}


def test_a_user_who_may_mount_is_protected_from_any_program(home, tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("this user may not mount")
    crowd(home / "project/data")
    before, mounts = snapshot(home), Path("/proc/self/mounts").read_text()
    launch = f"cd {home}; mv models old; echo new > old/best.h5; rm -r project/data/*; cat old/*"
    results = tmp_path / "results"
    assert run_protected(["sh", "-ec", launch], home / "project", results) == "new\n"
    assert (snapshot(home), Path("/proc/self/mounts").read_text()) == (before, mounts)


def test_a_job_launcher_gets_the_mirror_with_variables(home, tmp_path, train):
    lent = porter.copy_runtime(tmp_path / "lib")
    env = {
        "PYTHONPATH": f"{lent.parent}:{lent}/guard/autoload",
        "PORTER_MIRROR": str(tmp_path / "mirror"),
        "PORTER_DUMP_DIR": "../../recording",
    }
    before = snapshot(home)
    command = [*train, "--checkpoints", home / "models"]
    subprocess.run(command, cwd=home / "project", env=os.environ | env, check=True)
    assert snapshot(home) == before
    assert Path(f"{tmp_path}/mirror/root{home}/models/kernel.npy").exists()
    assert porter.verify(train, against=tmp_path / "recording")
