"""A launch script does the same in the mirror as it does alone, and changes no file."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from porter.runtime.guard import copying
from tests.verify.sandbox.support import crowd, make, run_protected, snapshot

OVERWRITE = "import os; open(os.path.expanduser('~/runs/best'), 'w').write('new')"
SCRIPTS = {
    "beside the project": "rm -rf ../runs/*; ls ../runs; echo a > ../runs/log; cat ../runs/log",
    "absolute": """
        R=~/runs; /bin/rm -rf $R; [ ! -d $R ]; mkdir -p $R/a
        echo a 2>&1 | tee $R/a/log; echo b >>"$R/log"; wc -l < $R/log; ls $R""",
    "cd": 'cd "$HOME/project"; rm new; echo a > big; cat big; cd -- ~/runs; echo b > best; ls',
    "linked": "cp new big; cat big; rm frames/*.jpg; ls frames; rm -r frames/; ls",
    "moving": """
        mv ~/runs/best ~/runs/old; mv -t ~/runs new; ln -sfn ~/runs/old ~/runs/latest
        touch ~/runs/log; chmod 600 ~/runs/log; sed -i s/mine/new/ ~/runs/log; gzip ~/runs/new
        cat ~/runs/latest/best ~/runs/log; ls ~/runs""",
    "copying over": """
        mkdir -p fresh/old; echo a > fresh/old/ckpt; cp -r fresh/. ~/runs; cat ~/runs/old/ckpt""",
    "find": """
        find frames -name '1*.jpg' | wc -l
        find ~/runs frames -type f -delete; ls ~/runs frames/ | wc -l""",
    "archives": """
        tar -C . -czf ~/runs/code.tgz new; tar xf ~/runs/code.tgz -C ~/runs/old; ls ~/runs/old
        mkdir -p a/frames; echo a > a/frames/1.jpg; tar cf a.tar -C a frames/1.jpg
        tar xf a.tar; cat frames/1.jpg""",
    "patterns": "echo $HOME/ > a; grep -c $HOME/ a; echo b > ~/runs/log; grep b ~/runs/log",
    "temporary files": """
        t=$(mktemp -d); echo a > $t/a; od -c $t/a; mv ~/runs $t; echo b > $t/runs/old/ckpt
        rm -r $t""",
    "a shell of its own": "sh -c 'echo a > ~/runs/log'; sort ~/runs/log",
    "a deleted working folder": "mkdir a; cd a; rm -r ../a; { cd ~/runs; } 2>&-; cat log",
    "after deep arithmetic": "i=$((((1+1))*2))\necho $i >> ~/runs/log; cat ~/runs/log",
    "curl": "curl -s -o ~/runs/best file://$HOME/project/frames/1.jpg; cat ~/runs/best",
    "unzip": "unzip -qo frames.zip; cat frames/1.jpg",
    "rsync": "mkdir a; echo a > a/best; rsync -a -t --delete a/ ~/runs --exclude x; ls ~/runs",
    "a copy of the code": 'echo "print(1)" > a.py; cp a.py ~/runs; $PYTHON "${HOME}/runs/a.py"',
    "search paths": f"""
        export PYTHONPATH=. PATH=/usr/bin:/bin; rm ~/runs/log; $PYTHON -c "{OVERWRITE}" """,
    "git": "touch new; git diff; git status --short new",
    "text that is no redirection": """
        # it's > ~/runs/best
        echo "a > b" 'c > d' "$(echo "e > f")" $((2 > 1)) ${x:-g > h} >&2
        echo a > \\
            ~/runs/best
        cat <<END\nit's > here\nEND
        cat <<-'END' > ~/runs/log\ncd there\n\tEND
        cat ~/runs/log""",
}
CHILDREN = {
    "system": "os.makedirs(runs + '/1'); os.system(f'cp new {runs}/1; rm -r {runs}/old')",
    "shell": "subprocess.run(f'echo a > {runs}/best', shell=True)",
    "sh -c": "subprocess.run(['sh', '-ec', f'echo a > {runs}/best'])",
    "list": "subprocess.run(['/bin/rm', pathlib.Path(runs, 'log')])",
    "own variables": f"subprocess.run([sys.executable, '-c', {OVERWRITE!r}], env={{'HOME': home}})",
    "new search path": (
        f"os.environ['PYTHONPATH'] = '.'; subprocess.run([sys.executable, '-c', {OVERWRITE!r}])"
    ),
    "written code": (
        "pathlib.Path(runs, 'a.py').write_text('print(1)'); sys.path.append(runs); import a;"
        "subprocess.run([sys.executable, runs + '/a.py'])"
    ),
    "database address": (
        "import sqlite3;"
        "sqlite3.connect(f'file:{runs}/a.db?mode=rwc', uri=True).execute('create table a (b)')"
    ),
    "moved to a temporary folder": (
        "import shutil, tempfile; folder = tempfile.mkdtemp(); os.rename(runs, folder + '/a');"
        "open(folder + '/a/old/ckpt', 'w'); shutil.copytree(folder + '/a', runs)"
    ),
    "temporary folder": "import tempfile; tempfile.tempdir = os.getcwd(); tempfile.mkstemp()",
}


@pytest.fixture
def same_as_alone(tmp_path):
    home = tmp_path / "home"
    project = home / "project"
    files = ["runs/best", "runs/log", "runs/old/ckpt", "project/new", "project/big"]
    make(home, dict.fromkeys(files, "mine\n"))
    crowd(project / "frames")
    os.truncate(project / "big", copying.MAX_FILE_BYTES + 1)
    with zipfile.ZipFile(project / "frames.zip", "w") as archive:
        archive.writestr("frames/1.jpg", "new")
    env = {"HOME": str(home), "PYTHON": sys.executable, "PORTER_NO_OVERLAY": "1"}

    def same_as_alone(command):
        before = snapshot(home)
        log = run_protected(command, project, tmp_path / "results", **env)
        assert snapshot(home) == before
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        assert log == subprocess.run(command, cwd=project, env=os.environ | env, **options).stdout

    return same_as_alone


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_launch_script(same_as_alone, tmp_path, name):
    if name in ("curl", "git", "rsync", "unzip") and not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    if name == "git":
        for words in (["init", "-q"], ["add", "new"]):
            subprocess.run(["git", *words], cwd=tmp_path / "home/project", check=True)
    make(tmp_path / "home", {"launch.sh": SCRIPTS[name]})
    same_as_alone(["sh", "-e", "../launch.sh"])


@pytest.mark.parametrize("name", CHILDREN)
def test_what_a_python_script_starts(same_as_alone, name):
    code = f"""
import os, pathlib, subprocess, sys
home = os.environ["HOME"]
runs = home + "/runs"
{CHILDREN[name]}
print(sorted(sorted(files) for _, _, files in os.walk(runs)), open(runs + "/best").read())
"""
    same_as_alone([sys.executable, "-B", "-c", code])
