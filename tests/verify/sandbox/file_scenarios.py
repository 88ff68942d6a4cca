"""Random file operations, each printed with its result: `file_scenarios.py SEED ROOT...`."""

import glob
import os
import pathlib
import random
import shutil
import sys

NAMES = ["a", "b", "c", "link"]


def write(path, mode):
    with open(path, mode) as file:
        assert file.name == path
        file.write("new")


def tree(path):
    walk = os.walk(path)
    return sorted((top[len(path) :], sorted(dirs), sorted(files)) for top, dirs, files in walk)


def scan(path):
    with os.scandir(path) as entries:
        return sorted((e.path[len(path) :], e.is_symlink(), e.is_dir()) for e in entries)


def remove_at(path):
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        os.remove(os.path.basename(path), dir_fd=folder)
    finally:
        os.close(folder)


def copy_tree(path, other):
    if not os.path.realpath(other).startswith(os.path.realpath(path)):
        shutil.copytree(path, other, symlinks=True)


def move(path, other):
    if not (os.path.islink(path) or os.path.islink(os.path.join(path, "link"))):
        os.replace(path, other)  # A moved link could lead out of the tree.


OPERATIONS = {
    "write": lambda path, other: write(path, "w"),
    "append": lambda path, other: write(path, "a"),
    "update": lambda path, other: write(path, "r+"),
    "create": lambda path, other: write(path, "x"),
    "pathlib": lambda path, other: pathlib.Path(path).write_bytes(b"bytes"),
    "touch": lambda path, other: pathlib.Path(path).touch(),
    "read": lambda path, other: pathlib.Path(path).read_text(),
    "kind": lambda path, other: (os.path.isdir(path), os.path.isfile(path), os.path.islink(path)),
    "chmod": lambda path, other: os.chmod(path, 0o751),
    "mode": lambda path, other: os.stat(os.fsencode(path)).st_mode,
    "truncate": lambda path, other: os.truncate(path, 2),
    "mkdir": lambda path, other: os.mkdir(path),
    "makedirs": lambda path, other: os.makedirs(path, exist_ok=True),
    "remove": lambda path, other: os.remove(path=path),
    "remove at": lambda path, other: remove_at(path),
    "rmdir": lambda path, other: os.rmdir(path),
    "rmtree": lambda path, other: shutil.rmtree(path),
    "move": move,
    "copy": lambda path, other: shutil.copy2(path, other) and None,
    "copytree": copy_tree,
    "list": lambda path, other: sorted(os.listdir(path)),
    "scan": lambda path, other: scan(path),
    "walk": lambda path, other: tree(path),
    "glob": lambda path, other: sorted(name[len(path) :] for name in glob.glob(path + "/*/*")),
}


def main(seed, *roots):
    choose = random.Random(int(seed))

    def path_in(top):
        parts = [choose.choice(NAMES) for _ in range(choose.randint(1, 3))]
        detour = choose.choice([[], [], ["..", os.path.basename(top)]])
        return os.path.join(top, *detour, *parts)

    for top in sorted(glob.glob(os.path.join(roots[0], "tree*"))):
        for _ in range(40):
            tops = [os.path.join(choose.choice(roots), os.path.basename(top)) for _ in range(2)]
            name = choose.choice(sorted(OPERATIONS))
            path, other = map(path_in, tops)
            try:
                result = OPERATIONS[name](path, other)
            except OSError as error:
                result = type(error).__name__
            print(os.path.basename(top), name, path[len(tops[0]) :], other[len(tops[1]) :], result)
        for root in roots:
            print(tree(os.path.join(root, os.path.basename(top))))


main(*sys.argv[1:])
