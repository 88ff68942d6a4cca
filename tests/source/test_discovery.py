import os
import random
import subprocess

import pytest

from porter import PorterError
from porter.source.discovery import FileFinder, folders_up_to_root
from tests.support.linting import write

PATTERNS = (
    *(
        "a",
        "a/",
        "/a",
        "a/b",
        "a/*",
        "a/**",
        "**/b",
        "a/**/x.py",
        "*",
        "*/",
        "*.py",
        "x.py",
        "/x.py",
    ),
    *("[ab]", "[!a]", "[a-b]/y*", "?.py", "b/x.py  ", "# a", r"\#z.py", "y?.py", "*.py[cod]", "/"),
)


def found(root, *paths):
    files = (
        FileFinder(lambda folder: None).find([root / path for path in paths or "."], (".py",)).files
    )
    return {path.relative_to(root).as_posix() for path in files}


def test_ignores_exactly_what_git_ignores(tmp_path):
    folders = ["", "a/", "b/", "a/b/", "a/a/", "a/b/c/"]
    names = [folder + name for folder in folders for name in ("x.py", "y1.py", "#z.py")]
    write(tmp_path, dict.fromkeys(names, ""))
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    listing = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore", "*.py"]
    draw = random.Random(0)
    for _ in range(150):
        ignores = {
            f"{folder}.gitignore": draw.choice(["\n", "\r\n"]).join(
                draw.choice(["", "!"]) + pattern for pattern in draw.sample(PATTERNS, 3)
            )
            for folder in ("", "a/")
        }
        write(tmp_path, ignores)
        expected = set(subprocess.check_output(listing, cwd=tmp_path, text=True).split())
        assert found(tmp_path) == found(tmp_path, *names) == expected, ignores


def test_an_invalid_pattern_is_skipped_as_git_does(tmp_path):
    write(tmp_path, {".gitignore": "build\\\n[z-a]\n!\nb.py\n", "a.py": "", "b.py": ""})
    assert found(tmp_path) == {"a.py"}


def test_gitignore_above_a_repository_does_not_reach_into_it(tmp_path):
    write(tmp_path, {".gitignore": "*", "repo/.git/HEAD": "", "repo/a.py": ""})
    assert found(tmp_path, "repo") == found(tmp_path, "repo/a.py") == {"repo/a.py"}


def test_environments_are_skipped_unless_named(tmp_path):
    skipped = ["py39/lib/a.py", "conda/a.py", "node_modules/a.py", ".tox/a.py", "._a.py"]
    write(tmp_path, dict.fromkeys([*skipped, "py39/pyvenv.cfg", "conda/conda-meta/x", "a.py"], ""))
    assert found(tmp_path) == {"a.py"}
    assert found(tmp_path, *skipped) == set(skipped)


def test_links_and_pipes(tmp_path):
    write(tmp_path, {"模型 1/a.py": ""})
    for name, target in {"模型 1/up": "..", "b.py": "模型 1/a.py", "loop.py": "loop.py"}.items():
        (tmp_path / name).symlink_to(target)
    os.mkfifo(tmp_path / "pipe.py")
    assert found(tmp_path) == {"模型 1/a.py"}
    for name in ("loop.py", "pipe.py", "missing.py"):
        with pytest.raises(PorterError, match=name):
            found(tmp_path, name)


def test_scripts_without_a_suffix_count_only_when_named(tmp_path):
    files = {
        "train": "#!/usr/bin/env python3\n",
        "run": "import keras\n",
        "launch": "#!/bin/sh\nimport x\n",
        "Makefile": "all:\n",
        "notes.txt": "import keras\n",
    }
    write(tmp_path, files)
    assert found(tmp_path) == set()
    assert found(tmp_path, *files) == {"train", "run"}


@pytest.mark.parametrize("mark", [".git/HEAD", "pyproject.toml", "train.py"])
def test_climbing_stops_at_the_root(tmp_path, mark):
    write(tmp_path, {f"project/{mark}": "", "project/src/model.py": ""})
    folders = folders_up_to_root(tmp_path / "project/src/model.py")
    assert folders == [tmp_path / "project/src", tmp_path / "project"]


def test_climbing_does_not_enter_a_shared_folder(tmp_path):
    write(tmp_path, {"stranger.py": "", "project/model.py": ""})
    tmp_path.chmod(0o1777)
    assert folders_up_to_root(tmp_path / "project/model.py") == [tmp_path / "project"]
