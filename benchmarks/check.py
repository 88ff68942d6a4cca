"""How fast and how small `porter check` and `porter fix` are. Exits 1 if a target is missed."""

from __future__ import annotations

import argparse
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measure import HERE, PORTER, Command, Usage, compare, judge, measure, show

MEMORY_LIMIT = 500 << 20
SCRIPT = HERE / "scripts" / "train.py"
CHECK = Command("porter check", [PORTER, "check", "."], statuses=(0, 1))
FIX = Command("porter fix", [PORTER, "fix", "--unsafe-fixes", "."], statuses=(0, 1))
WALK = Command("ast.parse and walk", [sys.executable, HERE / "bare_walk.py"])
PEERS = {
    "ruff": ["check", "--no-cache", "--isolated"],
    "pyupgrade": [],
    "fixit": ["lint"],
}
PEER_FILES = 200
"""The other linters get an even sample of a tree, because Fixit would take hours over all of it."""


def peers_in(folder: Path | None, files: Sequence[Path]) -> list[Command]:
    if folder is None:
        return []
    return [
        Command(name, [folder / name, *arguments, *files], statuses=(0, 1, 2, 3), may_raise=True)
        for name, arguments in PEERS.items()
    ]


def one_script(scratch: Path, peers: Path | None) -> bool:
    script = Path(shutil.copy(SCRIPT, scratch))
    check = CHECK._replace(argv=[PORTER, "check", script.name])
    libcst = Command("import libcst", [sys.executable, "-c", "import libcst"])
    for command in (check, libcst):
        measure(command, scratch)  # Compiles bytecode, as an installer would have.
    title = f"One script of {count_lines(script)} lines"
    others = peers_in(peers, [script])
    return compare(title, check, libcst, target=1, rounds=15, cwd=scratch, others=others)


def many_files(scratch: Path) -> bool:
    commands = []
    for count in (2000, 200):
        for number in range(count):
            folder = scratch / str(count) / f"model_{number}"
            folder.mkdir(parents=True)
            (folder / "train.py").write_text(f"{SCRIPT.read_text()}\nprint({number})\n")
        argv: list[str | Path] = [PORTER, "check", str(count)]
        commands.append(CHECK._replace(label=f"{count:,} scripts", argv=argv))
    more, fewer = commands
    return compare("Ten times the files", more, fewer, target=12, rounds=3, cwd=scratch)


def long_file(scratch: Path) -> bool:
    """Each copy of the script's body trains, so findings and fixes grow with the length."""
    met = True
    for verb in (["check"], ["fix", "--unsafe-fixes", "--diff"]):
        commands = []
        for copies in (100, 10):
            script = scratch / f"train_{copies}.py"
            script.write_text(SCRIPT.read_text() * copies)
            label = f"{count_lines(script):,} lines"
            commands.append(CHECK._replace(label=label, argv=[PORTER, *verb, script.name]))
        longer, shorter = commands
        title = f"`{verb[0]}` on a file ten times as long"
        met &= compare(title, longer, shorter, target=12, rounds=3, cwd=scratch)
    return met


def large_tree(tree: Path, scratch: Path, peers: Path | None) -> bool:
    files = sorted(path.relative_to(tree) for path in tree.rglob("*.py") if path.is_file())
    if not files:
        sys.exit(f"{tree} holds no Python files")
    whole = copy(files, tree, scratch / "whole")
    lines = sum(count_lines(whole / path) for path in files)
    print(f"A tree of {len(files):,} files and {lines:,} lines, once", flush=True)
    # A walk on each side of a long run evens out a machine whose speed drifts.
    walks = [measure(WALK, whole)]
    show(WALK, walks)
    met = True
    for command, target in ((CHECK, 4), (FIX, 12)):
        usage = measure(command, whole)
        walks.append(measure(WALK, whole))
        show(command, [usage])
        met &= judge([2 * usage.cpu_seconds / sum(w.cpu_seconds for w in walks[-2:])], target)
        met &= stays_small(usage)
    if peers:
        sample = files[:: max(1, len(files) // PEER_FILES)]
        folder = copy(sample, tree, scratch / "sample")
        print(f"Other linters on {len(sample)} of those files, once", flush=True)
        walk = measure(WALK, folder)
        show(WALK, [walk])
        for command in peers_in(peers, sample):
            show(command, [measure(command, copy(sample, tree, folder))], against=[walk])
    return met


def stays_small(usage: Usage) -> bool:
    met = usage.peak_bytes < MEMORY_LIMIT
    print(f"  Memory target {MEMORY_LIMIT >> 20} MiB: {'met' if met else 'MISSED'}", flush=True)
    return met


def copy(files: Sequence[Path], tree: Path, folder: Path) -> Path:
    """Only the Python files, so that no setting or .gitignore spares porter any of them."""
    for path in files:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(tree / path, folder / path)
    return folder


def count_lines(path: Path) -> int:
    return path.read_bytes().count(b"\n")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.check", description=__doc__)
    parser.add_argument("tree", nargs="?", type=Path, help="a folder of Python code")
    parser.add_argument("--peers", type=Path, help=f"a folder that holds {', '.join(PEERS)}")
    parser.add_argument("--only", action="append", choices=["script", "files", "length", "tree"])
    options = parser.parse_args()
    tree, peers = options.tree, options.peers and options.peers.absolute()
    if tree and not tree.is_dir():
        parser.error(f"{tree} is not a folder")
    if peers and (missing := [name for name in PEERS if not (peers / name).is_file()]):
        parser.error(f"{peers} lacks {', '.join(missing)}")

    met = True
    for name in options.only or ["script", "files", "length", "tree"]:
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            if name == "script":
                met &= one_script(scratch, peers)
            elif name == "files":
                met &= many_files(scratch)
            elif name == "length":
                met &= long_file(scratch)
            elif tree:
                met &= large_tree(tree, scratch, peers)
            else:
                print("No tree was measured. Name one with `make bench TREE=folder`.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
