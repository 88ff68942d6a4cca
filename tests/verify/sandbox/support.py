"""Running any command in a sandbox, and seeing whether it changed the user's files."""

import os
from pathlib import Path

from porter.runtime.guard.copying import MAX_FOLDER_ENTRIES
from porter.verify import process
from porter.verify.job import Job
from porter.verify.sandbox import sandboxed
from porter.verify.work_folders import scratch_folder


def run_protected(command, cwd, results, **env):
    """Gives the command's log. What it wrote is in `results/output`."""
    options = {"steps": [0], "full": True, "portable": False, "tensors": (), "backend": None}
    limits = {"timeout": None, "max_bytes": None, "in_place": False}
    job = Job(command, cwd=cwd, env=env, **options, **limits)
    (results / "dumps").mkdir(parents=True)
    log = results / "log"
    with (
        scratch_folder() as scratch,
        sandboxed(job, job.variables(results / "dumps"), results / "output", scratch) as sandbox,
    ):
        failure = process.run(job.command, sandbox, log=log, goes_on=lambda *_: True)
    assert not failure, log.read_text()[-6000:]
    return log.read_text()


def snapshot(*folders):
    """Every name below the folders, with its content, permissions and time."""

    def state(path):
        status = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        return content, status.st_mode, status.st_mtime_ns

    return {path: state(path) for folder in folders for path in Path(folder).rglob("*")}


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def crowd(folder):
    """Make a folder look like a dataset, which a mirror links and does not copy."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(MAX_FOLDER_ENTRIES + 1):
        (folder / f"{number}.jpg").touch()
