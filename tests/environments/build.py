"""Build the environments that the `runtimes` tests train in: one for each NAME.txt here.

    python tests/environments/build.py [NAME...]

A requirements file names the Python versions that suit it, best first, in a line such as
`# python: 3.11 3.10`. The packages in a line `# compile: NAME==VERSION` are built last, against the
others, with the variables of the lines `# with: KEY=VALUE`. An environment is reused until its
file changes.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

RECIPES = Path(__file__).parent
ENVS = Path(os.environ.get("PORTER_TEST_ENVS") or Path.home() / ".cache" / "porter" / "envs")
STAMP = "porter-requirements.txt"
"""Marks a folder as ours. It is empty during a build, and holds the requirements after one."""


class BuildError(Exception):
    pass


def recipes():
    return {path.stem: path for path in sorted(RECIPES.glob("*.txt"))}


def python_versions(recipe):
    line = re.search(r"^# python:((?: +\d+\.\d+)+) *$", recipe.read_text("utf-8"), re.MULTILINE)
    if not line:
        raise BuildError(f"{recipe.name} needs a line such as '# python: 3.11 3.10'")
    return line[1].split()


def output_of(*command):
    """What the command prints, or None if it cannot be run or fails."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def version_of(python):
    return output_of(python, "-c", "import sys; print('%d.%d' % sys.version_info[:2])")


def candidates(version):
    yield sys.executable
    yield f"python{version}"
    if root := output_of("pyenv", "root"):
        yield from sorted(Path(root).glob(f"versions/{version}.*/bin/python"), reverse=True)


def create(folder, versions):
    """Make an environment that holds only Python and pip."""
    for version in versions:
        for python in candidates(version):
            if version_of(python) == version:
                if output_of(python, "-m", "venv", folder) is not None:
                    return
                clear(folder)
    if not shutil.which("micromamba"):
        raise BuildError(
            f"{folder.name} needs Python {' or '.join(versions)} with its venv module: "
            "put one on PATH, install one with pyenv, or install micromamba"
        )
    base = folder / "base"
    micromamba = ["micromamba", "create", "--yes", "--quiet", "--prefix", base]
    run(*micromamba, "--override-channels", "--channel", "conda-forge", f"python={versions[0]}")
    run(base / "bin" / "python", "-m", "venv", folder)


def install(python, recipe):
    if shutil.which("uv") and version_of(python) != "3.7":  # uv needs 3.8
        run("uv", "pip", "install", "-q", "--compile-bytecode", "--python", python, "-r", recipe)
    else:
        run(python, "-m", "pip", "install", "-q", "pip==24.0")  # the last for Python 3.7
        run(python, "-m", "pip", "install", "-q", "-r", recipe)


def compile_packages(python, recipe):
    """A wheel from pip's cache may have been built against other packages."""
    if packages := words_after("compile", recipe):
        variables = dict(word.split("=", 1) for word in words_after("with", recipe))
        options = ["-q", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
        run(python, "-m", "pip", "install", *options, *packages, env=os.environ | variables)


def words_after(key, recipe):
    return " ".join(re.findall(rf"^# {key}:(.*)$", recipe.read_text("utf-8"), re.MULTILINE)).split()


def run(*command, env=None):
    if status := subprocess.run(command, env=env).returncode:
        raise BuildError(f"`{' '.join(map(str, command))}` exited with {status}")


def clear(folder):
    """Remove all but the stamp, so that the folder is still known as ours if this is cut short."""
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path.name != STAMP:
            path.unlink()


def ensure(recipe, folder):
    """Bring the environment in `folder` up to date, and say what that took."""
    versions = python_versions(recipe)
    python = folder / "bin" / "python"
    if folder.exists() and any(folder.iterdir()) and not (folder / STAMP).exists():
        if version_of(python) not in versions:
            raise BuildError(
                f"{folder} was not built here and holds no Python {' or '.join(versions)}: "
                "remove it, or set PORTER_TEST_ENVS to another folder"
            )
        return "not built here, used as it is"

    folder.mkdir(parents=True, exist_ok=True)
    requirements = recipe.read_bytes()
    with open(folder / STAMP, "a+b") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() == requirements and version_of(python) in versions:
            return "up to date"
        print(f"{recipe.stem}: building in {folder}", flush=True)
        stamp.truncate(0)
        clear(folder)
        create(folder, versions)
        install(python, recipe)
        compile_packages(python, recipe)
        stamp.write(requirements)
    return "built"


def main(names):
    known = recipes()
    for name in names or known:
        if name not in known:
            raise BuildError(f"no environment is called {name}; there are {', '.join(known)}")
        print(f"{name}: {ensure(known[name], ENVS / name)}", flush=True)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (BuildError, OSError) as error:
        sys.exit(f"error: {error}")
