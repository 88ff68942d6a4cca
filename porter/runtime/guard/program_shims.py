"""Stand-ins for `rm`, `cp` and the like, which come first in the PATH of a run.

Each gets the mirror ready for the paths in its arguments, and then starts the real program.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
import sys
from contextlib import suppress
from typing import Callable, List

from .copying import copy_ahead
from .mirror import Mirror

LOCATOR = "porter-path"
"""Prints the path to use for one that a shell is about to read, write or enter."""
_FOLDER = "guarded-programs"
_ARCHIVE = re.compile(r"\.(tar(\.\w+)?|tgz|zip)$")
_TAKES_VALUE = re.compile(r"(-e|--filter|--(ex|in)clude(-from)?)$")

Locate = Callable[[Mirror, str], str]
Adapt = Callable[[Mirror, List[str]], List[str]]


def search_paths(mirror: Mirror) -> dict[str, str]:
    """What these variables must start with in every process of the run."""
    return {"PATH": f"{mirror.folder}/{_FOLDER}", "PYTHONPATH": f"{mirror.folder}/lent"}


def provide(mirror: Mirror, lent: str) -> None:
    """Write the stand-ins, once for each mirror. `lent` holds `porter_runtime`."""
    folder = search_paths(mirror)["PATH"]
    code = f"import sys; sys.path[:0] = [{lent!r}]; import porter_runtime.guard as g; g.stand_in()"
    python = " ".join(map(shlex.quote, [sys.executable, "-I", "-S", "-c", code]))
    start = f"export PORTER_MIRROR={shlex.quote(mirror.folder)}; exec {python}"
    with mirror.locked():
        if not os.path.isdir(folder):
            os.mkdir(folder)
            os.symlink(lent, f"{mirror.folder}/lent")
            for name in (LOCATOR, *filter(shutil.which, PROGRAMS)):
                with open(f"{folder}/{name}", "w") as file:
                    file.write(f'#!/bin/sh\n{start} {name} "$@"\n')
                os.chmod(file.name, 0o755)


def run(mirror: Mirror, name: str, *args: str) -> None:
    """The working folder is in the mirror, and this process has no guard."""
    if name == LOCATOR:
        uses: dict[str, Locate] = {"read": _read, "write": Mirror.write, "enter": _folder}
        sys.stdout.buffer.write(os.fsencode(_located(mirror, uses[args[0]], " ".join(args[1:]))))
        return
    others = [folder for folder in os.get_exec_path() if not folder.endswith(_FOLDER)]
    program = shutil.which(name, path=os.pathsep.join([*others, os.defpath]))
    if not program:
        sys.exit(f"{name}: command not found")
    if name == "mktemp":
        sys.exit(_make_temporary(mirror, [program, *args]))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited.
    os.execv(program, [name, *PROGRAMS[name](mirror, list(args))])


def _make_temporary(mirror: Mirror, command: list[str]) -> int:
    """A temporary file is new, and its name may go to any program: keep it a real one."""
    import subprocess

    made = subprocess.run(command, stdout=subprocess.PIPE)
    path = os.fsdecode(made.stdout).rstrip("\n")
    if path.startswith("/") and os.path.exists(path) and not mirror.holds(path):
        mirror.share(path)
    sys.stdout.buffer.write(made.stdout)
    return made.returncode


def _located(mirror: Mirror, locate: Locate, word: str) -> str:
    option = re.match(r"--[\w-]+=", word)
    if option:
        return option[0] + _located(mirror, locate, word[option.end() :])
    if not word or word.startswith("-"):
        return word
    ending = next(filter(word.endswith, ("/", "/.")), "")
    location = locate(mirror, word)
    # A relative path starts in the mirror, and so leads to the same place.
    return location.rstrip("/") + ending if word.startswith("/") and location != word else word


def _read(mirror: Mirror, path: str) -> str:
    """The result keeps the last part of the name, which `cp` gives to the copy."""
    location = mirror.read(path)
    is_file = os.path.lexists(location) or os.path.lexists(path)
    return mirror.root + mirror.name(path) if is_file and location != path else path


def _searched(mirror: Mirror, path: str) -> str:
    """The word may be a pattern, as in `grep /data/`."""
    return _read(mirror, path) if os.path.isfile(mirror.read(path)) else path


def _entry(mirror: Mirror, path: str) -> str:
    return mirror.write(path) if path.endswith(("/", "/.")) else mirror.entry(path)


def _new_entry(mirror: Mirror, path: str) -> str:
    """A large folder is not expanded for a `mkdir -p` that has nothing to do."""
    location = mirror.read(path)
    return location if os.path.isdir(location) else mirror.entry(path)


def _folder(mirror: Mirror, path: str) -> str:
    """A program may write anywhere in a folder, or create a path. A file is only read."""
    location = mirror.read(path)
    if os.path.isdir(location):
        return copy_ahead(mirror, path)
    return location if os.path.exists(location) else mirror.entry(path)


def _each(locate: Locate) -> Adapt:
    return lambda mirror, args: [_located(mirror, locate, word) for word in args]


def _value_of(option: str, args: list[str]) -> str | None:
    for word, after in zip(args, [*args[1:], ""]):
        name, _, value = word.partition("=")
        if re.fullmatch(option, name):
            return value or after
    return None


def _last_path(args: list[str]) -> str:
    pairs = zip(["", *args], args)
    paths = [word for before, word in pairs if not (word[:1] == "-" or _TAKES_VALUE.match(before))]
    return paths[-1] if paths else "."


def _target_in(args: list[str]) -> str:
    return _value_of("-[a-z]*t|--target-directory", args) or _last_path(args)


def _link(mirror: Mirror, args: list[str]) -> list[str]:
    target = _target_in(args)
    if os.path.isdir(mirror.read(target)):
        mirror.write(target)
    return _each(_entry)(mirror, args)


def _move(mirror: Mirror, args: list[str]) -> list[str]:
    if not mirror.holds(mirror.entry(_target_in(args))):
        for source in filter(None, args):
            mirror.detach(source)
    return _link(mirror, args)


def _copy(mirror: Mirror, args: list[str], target: str) -> list[str]:
    location = mirror.write(target)
    for source in args:
        if source != target and not source.startswith("-"):
            for place in (target, os.path.join(target, os.path.basename(source.rstrip("/")))):
                _make_room(mirror, source, place)
    words = _each(lambda _, path: location if path == target else _read(mirror, path))(mirror, args)
    # A placeholder is copied as a link, and is a placeholder only inside the mirror.
    leaves = ":" in target or not mirror.holds(location)
    return [*words, "-L"] if leaves and sys.platform == "linux" else words


def _make_room(mirror: Mirror, source: str, target: str) -> None:
    """Take over each file and folder that a copy of `source` would be written through."""
    if os.path.lexists(mirror.read(target, False)):
        folder = mirror.read(source)
        if os.path.isdir(mirror.write(target)) and os.path.isdir(folder):
            for name in os.listdir(folder):
                _make_room(mirror, f"{source}/{name}", f"{target}/{name}")


def _tar(mirror: Mirror, args: list[str]) -> list[str]:
    def packed(mirror: Mirror, path: str) -> str:
        return mirror.write(path) if _ARCHIVE.search(path) else _read(mirror, path)

    options = [f"-{word}" for word in args[:1]] + args
    if _value_of("-[a-zA-Z]*[cru][a-zA-Z]*|--create", options) is not None:
        return _each(packed)(mirror, args)
    return _unpack(mirror, args)


def _unpack(mirror: Mirror, args: list[str]) -> list[str]:
    """These programs replace a link to a file, but write through a link to a folder."""
    import tarfile
    import zipfile

    target = _value_of("-C|-d|--directory", args) or "."
    for path in map(mirror.read, filter(_ARCHIVE.search, args)):
        with suppress(OSError, EOFError, tarfile.TarError, zipfile.BadZipFile):
            with zipfile.ZipFile(path) if path.endswith(".zip") else tarfile.open(path) as archive:
                names = (
                    archive.namelist()
                    if isinstance(archive, zipfile.ZipFile)
                    else archive.getnames()
                )
            for folder in set(map(os.path.dirname, names)):
                mirror.write(f"{target}/{folder}")
    return _each(_folder)(mirror, args)


def _sed(mirror: Mirror, args: list[str]) -> list[str]:
    def edited(mirror: Mirror, path: str) -> str:
        return mirror.write(path) if os.path.isfile(mirror.read(path)) else path

    in_place = any(re.match(r"-[a-zA-Z]*i|--in-place", word) for word in args)
    return _each(edited if in_place else _searched)(mirror, args)


def _find(mirror: Mirror, args: list[str]) -> list[str]:
    """It must follow placeholders, and so leaves deleting to `rm`."""
    words = []
    for word in _each(_read)(mirror, args):
        words += ["-depth", "-exec", "rm", "-d", "{}", "+"] if word == "-delete" else [word]
    return words if "l" in args else ["-L", *words]  # With -L, `-type l` would match nothing.


PROGRAMS: dict[str, Adapt] = {
    **dict.fromkeys(("cat", "du", "head", "ls", "tail", "wc"), _each(_read)),
    **dict.fromkeys(("readlink", "realpath"), _each(_read)),
    **dict.fromkeys(("awk", "cut", "diff", "grep", "sort"), _each(_searched)),
    **dict.fromkeys(("rm", "rmdir", "unlink"), _each(_entry)),
    **dict.fromkeys(("chmod", "tee", "touch", "truncate"), _each(Mirror.write)),
    **dict.fromkeys(("curl", "gunzip", "gzip", "wget"), _each(Mirror.write)),
    **dict.fromkeys(("bash", "mktemp", "sh"), lambda _, args: args),
    "ln": _link,
    "mv": _move,
    "cp": lambda mirror, args: _copy(mirror, args, _target_in(args)),
    "rsync": lambda mirror, args: _copy(mirror, args, _last_path(args)),
    "mkdir": _each(_new_entry),
    "unzip": _unpack,
    "tar": _tar,
    "sed": _sed,
    "find": _find,
}
